-- The "input +" shape of a result: every column of the input, then the added ones.

-- The problem with adding columns named `added` to those named `own`, or NULL. DuckDB would silently rename one.
CREATE OR REPLACE MACRO _knn_clash_problem(own, added) AS
    'the data already has a column '
    || _knn_quoted(invoke(
        lambda _knn_added: list_filter(own, lambda _knn_own: list_contains(_knn_added, lower(_knn_own)))[1],
        list_transform(added, lambda _knn_name: lower(_knn_name))
    ))
    || '; rename the added columns with, say, prefix := ''knn_''';

CREATE OR REPLACE MACRO _knn_pair_problem(pair) AS
    _knn_clash_problem(_knn_field_names(pair.input), _knn_field_names(pair.added));

-- The fields of the struct `_knn_input` of the table `step`, then its other columns with `prefix` before each name.
-- Those stay columns throughout, so that the optimiser drops the work for any that the caller does not select.
CREATE OR REPLACE MACRO _knn_input_plus(step, prefix) AS TABLE
    WITH
        _knn_unnamed AS NOT MATERIALIZED (FROM query_table(step)),
        _knn_renamed AS NOT MATERIALIZED (FROM query(
            -- In this alias \1 stands for the column's name, and \\ for one backslash.
            'SELECT _knn_input, COLUMNS(''^([^_].*)$'') AS ' || _knn_quoted(replace(prefix, '\', '\\') || '\1')
            || ' FROM _knn_unnamed'
        )),
        _knn_joined AS NOT MATERIALIZED (
            FROM query_table(CASE WHEN prefix <> '' THEN '_knn_renamed' ELSE '_knn_unnamed' END)
        ),
        _knn_pairs AS NOT MATERIALIZED (
            SELECT _knn_input AS input, struct_pack(UNPACK(COLUMNS(* EXCLUDE (_knn_input)))) AS added FROM _knn_joined
        ),
        _knn_refused AS (
            SELECT joined.* FROM _knn_joined AS joined, (
                FROM (SELECT any_value(input) AS input, any_value(added) AS added FROM _knn_pairs WHERE false) AS blank
                WHERE _knn_unless(_knn_pair_problem(blank), true)
            )
        )
    -- struct_concat stops the optimiser from splitting the struct in every step before, which is slow.
    SELECT unnest(struct_concat(joined._knn_input)), joined.* EXCLUDE (_knn_input)
    FROM _knn_either(
        (SELECT _knn_switch(_knn_pair_problem(pair) IS NULL) FROM _knn_pairs AS pair), '_knn_joined', '_knn_refused'
    ) AS joined;
