-- Finding columns by name, and reading a table of any shape as lists.

-- An argument that names one column or a list of them, as a list.
CREATE OR REPLACE MACRO _knn_names(names) AS
    CASE WHEN typeof(names) LIKE '%]' OR names IS NULL THEN try_cast(names AS VARCHAR[]) ELSE [names::VARCHAR] END;

CREATE OR REPLACE MACRO _knn_lowered(names) AS list_transform(_knn_names(names), lambda _knn_name: lower(_knn_name));

-- Whether `name` is among `names`, ignoring case.
CREATE OR REPLACE MACRO _knn_among(name, names) AS coalesce(list_contains(_knn_lowered(names), lower(name)), false);

-- The problem with an argument that names columns outside `known`, or NULL.
CREATE OR REPLACE MACRO _knn_unknown_problem(argument, names, known) AS
    list_transform(
        list_filter(_knn_names(names), lambda _knn_wanted: NOT _knn_among(_knn_wanted, known)),
        lambda _knn_wanted: argument || ' names ' || coalesce(_knn_quoted(_knn_wanted), 'NULL')
            || ', which is not among the columns ' || left(array_to_string(known, ', '), 300)
    )[1];

-- One row with a table's column `names` and `types`, in order. Columns named _knn_... are our own.
CREATE OR REPLACE MACRO _knn_schema(table_name) AS TABLE
    SELECT list(described.column_name) AS names, list(described.column_type) AS types
    FROM (DESCRIBE FROM query_table(table_name)) AS described
    WHERE NOT starts_with(described.column_name, '_knn_');

-- The elements of a list at ascending `positions`. A slice copies nothing, where list_select would.
CREATE OR REPLACE MACRO _knn_picked(elements, positions, is_run) AS
    CASE WHEN is_run THEN elements[positions[1]:positions[-1]] ELSE list_select(elements, positions) END;

CREATE OR REPLACE MACRO _knn_is_run(positions) AS
    coalesce(positions = range(positions[1], positions[1] + len(positions)), false);

-- What _knn_read takes from a table with these column `names`: the positions of three lists of columns.
CREATE OR REPLACE MACRO _knn_reading_plan(names, number_positions, vector_positions, text_positions) AS {
    numbers: number_positions,
    is_run: _knn_is_run(number_positions),
    vectors: vector_positions,
    texts: text_positions,
    text_names: list_select(names, text_positions)
};

-- Each row of `table_name` as `input`, a struct of all its columns, and as the lists `numbers`, `vectors` and
-- `texts`. The table `plan_name` has one row, whose `_knn_plan` is a _knn_reading_plan.
CREATE OR REPLACE MACRO _knn_read(table_name, plan_name) AS TABLE
    SELECT
        _knn_input AS input,
        CASE WHEN len(_knn_plan.numbers) = 0 THEN [] ELSE _knn_picked(
            [UNPACK(_knn_number(COLUMNS(lambda c: NOT starts_with(c, '_knn_'))))],
            _knn_plan.numbers,
            _knn_plan.is_run
        ) END AS numbers,
        CASE WHEN len(_knn_plan.vectors) = 0 THEN [] ELSE _knn_picked(
            [UNPACK(_knn_vector(COLUMNS(lambda c: NOT starts_with(c, '_knn_'))))],
            _knn_plan.vectors,
            len(_knn_plan.vectors) = 1
        ) END AS vectors,
        CASE WHEN len(_knn_plan.texts) = 0 THEN [] ELSE list_select(
            -- Printing a number is slow, so only the wanted columns become text.
            [UNPACK(CASE WHEN list_contains(_knn_plan.text_names, alias(COLUMNS(_knn_input.*)))
                THEN _knn_level(COLUMNS(_knn_input.*)) END)],
            _knn_plan.texts
        ) END AS texts
    FROM query_table(table_name) AS _knn_input, (SELECT _knn_plan FROM query_table(plan_name));

-- A row's numbers followed by its embeddings, with NaN as NULL and a missing embedding as `widths` NULLs.
CREATE OR REPLACE MACRO _knn_flattened(numbers, vectors, widths) AS
    CASE
        WHEN len(widths) = 0 THEN numbers
        WHEN len(widths) = 1 AND len(numbers) = 0 AND NOT list_contains(vectors[1], 'nan'::DOUBLE) THEN vectors[1]
        ELSE numbers || list_transform(
            flatten(list_transform(vectors, lambda _knn_v, _knn_i: list_resize(coalesce(_knn_v, []), widths[_knn_i]))),
            lambda _knn_x: _knn_number(_knn_x)
        )
    END;
