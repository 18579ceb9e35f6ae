-- The "input +" shape of a result: every column of the input, then the added ones.

-- The columns of the structs `input` and `added` of the table `step`, with `prefix` before each added name.
-- A name that both have is refused, since DuckDB would silently rename one of them.
CREATE OR REPLACE MACRO _knn_input_plus(step, prefix) AS TABLE
    WITH
        _knn_pairs AS NOT MATERIALIZED (FROM query_table(step)),
        _knn_renamed AS NOT MATERIALIZED (
            FROM query(
                'SELECT _knn_input, COLUMNS(''^([^_].*)$'') AS '
                -- In this alias \1 stands for the column's name, and \\ for one backslash.
                || _knn_quoted(replace(coalesce(prefix, ''), '\', '\\') || '\1')
                -- struct_concat stops the optimiser from splitting the struct in every step before, which is slow.
                || ' FROM (SELECT struct_concat(input) AS _knn_input, unnest(added) FROM _knn_pairs)'
            )
        ),
        _knn_clash AS (
            SELECT CASE WHEN count(*) = 0 THEN true ELSE _knn_fail(
                'the data already has a column ' || _knn_quoted(min(own.column_name))
                || '; rename the added columns with, say, prefix := ''knn_'''
            ) END AS _knn_ok
            FROM (DESCRIBE SELECT unnest(pair.input) FROM _knn_pairs AS pair) AS own
            JOIN (DESCRIBE FROM _knn_renamed) AS added ON lower(own.column_name) = lower(added.column_name)
        )
    SELECT unnest(renamed._knn_input), renamed.* EXCLUDE (_knn_input)
    FROM _knn_renamed AS renamed, (FROM _knn_clash WHERE _knn_ok);
