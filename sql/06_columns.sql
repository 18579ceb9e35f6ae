-- Finding columns by name, and reading a table of any shape as lists.

-- An argument that names one column or a list of them, as a list.
CREATE OR REPLACE MACRO _knn_names(names) AS
    CASE WHEN typeof(names) LIKE '%]' OR names IS NULL THEN try_cast(names AS VARCHAR[]) ELSE [names::VARCHAR] END;

CREATE OR REPLACE MACRO _knn_lowered(names) AS list_transform(_knn_names(names), lambda _knn_name: lower(_knn_name));

-- The refusal of a column that holds infinity.
CREATE OR REPLACE MACRO _knn_infinite(name) AS
    _knn_fail(format('column "{}" contains infinity; replace it with NULL or a finite number', name));

-- Whether `name` is among `names`, ignoring case.
CREATE OR REPLACE MACRO _knn_among(name, names) AS coalesce(list_contains(_knn_lowered(names), lower(name)), false);

-- The problem with an argument that names columns outside `known`, or NULL.
CREATE OR REPLACE MACRO _knn_unknown_problem(argument, names, known) AS
    invoke(lambda _knn_known: list_transform(
        list_filter(_knn_names(names), lambda _knn_wanted: list_contains(_knn_known, lower(_knn_wanted)) IS NOT true),
        lambda _knn_wanted: concat(
            argument, ' names ', coalesce(_knn_quoted(_knn_wanted), 'NULL'), ', which is not among the columns ',
            left(array_to_string(known, ', '), 300)
        )
    )[1], list_transform(known, lambda _knn_name: lower(_knn_name)));

-- One row with a table's column `names` and `types`, in order. Columns named _knn_... are our own.
CREATE OR REPLACE MACRO _knn_schema(table_name, keeps_ours := false) AS TABLE
    SELECT list(described.column_name) AS names, list(described.column_type) AS types
    FROM (DESCRIBE FROM query_table(table_name)) AS described
    WHERE keeps_ours OR NOT starts_with(described.column_name, '_knn_');

-- What _knn_read takes from a table with this _knn_schema: the positions of three lists of columns.
CREATE OR REPLACE MACRO _knn_reading_plan(names, types, number_positions, vector_positions, text_positions) AS {
    numbers: number_positions,
    reads_every_number: number_positions = range(1, len(names) + 1),
    vectors: vector_positions,
    texts: text_positions,
    text_names: list_select(names, text_positions),
    text_types: list_select(types, text_positions),
    reads_codes: len(
        list_filter(
            list_select(types, text_positions),
            lambda _knn_t: regexp_matches(_knn_t, '^(U?\w*INT|FLOAT|DOUBLE|DECIMAL)')
        )
    ) > 0
};

-- A column as categories, where that is cheap. Printing numbers is slow and so is binding a test for each of
-- hundreds of columns, so numbers that a DOUBLE holds are left to _knn_read.
CREATE OR REPLACE MACRO _knn_cheap_level
    (x VARCHAR, name, wanted) AS x,
    (x DOUBLE, name, wanted) AS NULL,
    (x INTEGER, name, wanted) AS NULL,
    (x BIGINT, name, wanted) AS CASE WHEN x NOT BETWEEN -9e15 AND 9e15 THEN x::VARCHAR END,
    (x DECIMAL(38, 0), name, wanted) AS CASE WHEN x NOT BETWEEN -9e15 AND 9e15 THEN x::VARCHAR END,
    (x HUGEINT, name, wanted) AS x::VARCHAR,
    (x UHUGEINT, name, wanted) AS x::VARCHAR,
    (x VARIANT, name, wanted) AS CASE WHEN list_contains(wanted, name) THEN x::VARCHAR END,
    (x, name, wanted) AS CASE WHEN list_contains(wanted, name) THEN _knn_level(x) END;

-- The columns that _knn_read would read, as the struct `fields`. Only its type is of use.
CREATE OR REPLACE MACRO _knn_shape(table_name) AS TABLE
    SELECT struct_pack(UNPACK(COLUMNS(* EXCLUDE (_knn_carried)))) AS fields FROM query_table(table_name);

-- Each row of `table_name` as its column `_knn_carried`, and its other columns as the lists `numbers`, `vectors`
-- and `texts`. The table `plan_name` has one row, whose `_knn_plan` is a _knn_reading_plan.
CREATE OR REPLACE MACRO _knn_read(table_name, plan_name) AS TABLE
    WITH
        _knn_any_types AS (
            SELECT
                _knn_input._knn_carried,
                _knn_plan AS plan,
                CASE WHEN len(_knn_plan.numbers) = 0 AND _knn_plan.reads_codes = false THEN []
                    ELSE [UNPACK(_knn_double(COLUMNS(_knn_input.* EXCLUDE (_knn_carried))))] END AS numbers,
                CASE WHEN len(_knn_plan.vectors) > 0
                    THEN [UNPACK(_knn_vector(COLUMNS(_knn_input.* EXCLUDE (_knn_carried))))]
                END AS vectors,
                CASE WHEN len(_knn_plan.texts) = 0 THEN [] ELSE list_select(
                    [UNPACK(_knn_cheap_level(
                        COLUMNS(_knn_input.* EXCLUDE (_knn_carried)),
                        alias(COLUMNS(_knn_input.* EXCLUDE (_knn_carried))),
                        _knn_plan.text_names
                    ))]::VARCHAR[],
                    _knn_plan.texts
                ) END AS texts
            FROM query_table(table_name) AS _knn_input, (SELECT _knn_plan FROM query_table(plan_name))
        ),
        -- Hundreds of plain numbers are common, and this binds six times as fast.
        _knn_plain_types AS (
            SELECT
                _knn_input._knn_carried,
                _knn_plan AS plan,
                [UNPACK(COLUMNS(_knn_input.* EXCLUDE (_knn_carried))::DOUBLE)] AS numbers,
                NULL::DOUBLE[][] AS vectors,
                list_resize([]::VARCHAR[], len(_knn_plan.texts)) AS texts
            FROM query_table(table_name) AS _knn_input, (SELECT _knn_plan FROM query_table(plan_name))
        ),
        _knn_listed AS (
            SELECT listed.* REPLACE (_knn_without_nan(listed.numbers) AS numbers)
            FROM _knn_either(
                (
                    SELECT _knn_switch(_knn_has_only(shape.fields, 'DOUBLE|FLOAT|INTEGER|U?SMALLINT|U?TINYINT'))
                    FROM _knn_shape(table_name) AS shape
                ),
                '_knn_plain_types', '_knn_any_types'
            ) AS listed
        )
    SELECT
        listed._knn_carried AS carried,
        CASE WHEN listed.plan.reads_every_number
            THEN listed.numbers
            ELSE list_select(listed.numbers, listed.plan.numbers)
        END AS numbers,
        CASE WHEN len(listed.plan.vectors) = 0 THEN []
            ELSE list_select(listed.vectors, listed.plan.vectors) END AS vectors,
        CASE WHEN NOT listed.plan.reads_codes THEN listed.texts ELSE list_transform(
            listed.texts,
            lambda _knn_text, _knn_i: coalesce(
                _knn_text, _knn_number_level(listed.numbers[listed.plan.texts[_knn_i]], listed.plan.text_types[_knn_i])
            )
        ) END AS texts
    FROM _knn_listed AS listed;

-- A row's numbers followed by its embeddings, with NaN as NULL and a missing embedding as `widths` NULLs.
CREATE OR REPLACE MACRO _knn_flattened(numbers, vectors, widths) AS
    CASE
        WHEN len(widths) = 0 THEN numbers
        WHEN len(widths) = 1 AND len(numbers) = 0 AND NOT list_contains(vectors[1], 'nan') THEN vectors[1]
        ELSE numbers || invoke(
            lambda _knn_flat: _knn_without_nan(_knn_flat),
            flatten(list_transform(vectors, lambda _knn_v, _knn_i: list_resize(coalesce(_knn_v, []), widths[_knn_i])))
        )
    END;
