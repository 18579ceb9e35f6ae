-- The rules of a model's vote, and the rows that may cast one.

-- What is not a model has an untyped NULL for a target, and must still bind to be refused.
CREATE OR REPLACE MACRO _knn_with_a_type(x BIT) AS '', (x) AS x;

-- A model's classes in the type of its target.
CREATE OR REPLACE MACRO _knn_typed_classes(header, target) AS
    list_transform(header.classes, lambda _knn_c: cast_to_type(_knn_c.label, _knn_with_a_type(target)));

-- One row: what a vote needs of the model. `task` is the typed marker, and `classes` are in the target's type.
CREATE OR REPLACE MACRO _knn_ballot(model, header_name) AS TABLE
    SELECT
        marker.task,
        fitted.switches.bayes AS may_be_bayes,
        _knn_typed_classes(fitted.header, marker.target) AS classes,
        range(1, len(fitted.header.classes) + 1)::DOUBLE[] AS class_numbers,
        _knn_field(fitted.header.classes, 'rows') AS class_rows,
        CASE WHEN fitted.header.task = 'none'
            THEN _knn_fail(
                'the model has no target, so it finds only neighbours and outliers; fit it with target := ''<column>'''
            )
            ELSE fitted.header.vote
        END AS vote,
        fitted.header.balanced,
        CASE WHEN fitted.header.metric = 'cosine' THEN 1 ELSE coalesce(fitted.header.p, 1) END AS p,
        fitted.header.k,
        CASE
            WHEN fitted.header.vote = 'bayes' THEN 'alike'
            WHEN fitted.header.task = 'regress' THEN 'amounts'
            ELSE 'classes'
        END AS mode,
        list_filter(_knn_itemised(fitted.header), lambda _knn_f: _knn_f.weight > 0 AND NOT _knn_f.constant) AS evidence
    FROM query_table(header_name) AS fitted, (
        SELECT any_value(stored.task) AS task, any_value(stored.target) AS target
        FROM _knn_model_table(model) AS stored
        WHERE false
    ) AS marker;

-- A row's label in the search. For the bayes vote a fraction is added, which tells apart rows that lie at one point
-- but differ in their evidence, as a missing number and the mean do. Only the others may then be counted as one.
CREATE OR REPLACE MACRO _knn_label(bayes TINYINT, outcome, numbers, categories, ballot) AS outcome,
(bayes BOOLEAN, outcome, numbers, categories, ballot) AS
    CASE WHEN ballot.vote <> 'bayes' THEN outcome ELSE outcome + (hash(
        hash(list_select(numbers, _knn_slots_by_name(ballot.evidence, ['numeric']))),
        hash(list_select(categories, _knn_slots_by_name(ballot.evidence, ['nominal'])))
    ) >> 26) * pow(2, -38) END;

-- The training rows with their `label` and the `outcome` that they vote for: the number of a class, or an amount.
CREATE OR REPLACE MACRO _knn_electorate(model, ballot_name) AS TABLE
    SELECT
        training.row_id,
        CASE WHEN len(ballot.classes) = 0
            THEN _knn_number(training.target)
            ELSE list_position(ballot.classes, training.target)
        END AS outcome,
        _knn_label(ballot.may_be_bayes, outcome, training.numbers, training.categories, ballot) AS label,
        training.numbers,
        training.categories
    FROM _knn_training_rows(model) AS training, query_table(ballot_name) AS ballot;

-- The sum of `weights` over the voters of each class. Most of many classes have none, which is quick to see.
CREATE OR REPLACE MACRO _knn_by_class(weights, labels, ballot) AS
    list_transform(ballot.class_numbers, lambda _knn_class: CASE WHEN list_contains(labels, _knn_class)
        THEN list_dot_product(weights, list_transform(labels, lambda _knn_label: (_knn_label = _knn_class)::DOUBLE))
        ELSE 0
    END);
