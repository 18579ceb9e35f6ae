-- Learning, through the UDF.
CREATE OR REPLACE MACRO _knn_choice(request, numbers, categories, labels) AS
    _knn_choose(request, numbers, categories, labels, current_setting('threads'));
