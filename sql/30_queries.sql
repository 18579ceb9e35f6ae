-- Reading the rows to be answered: columns are found by name and converted to their training types, or refused.

-- Whether values of one family are read as those of another with no conversion.
CREATE OR REPLACE MACRO _knn_alike(a, b) AS
    a = b OR (a IN ('integer', 'float') AND b IN ('integer', 'float')) OR (a IN ('text', 'enum') AND b IN ('text', 'enum'));

-- 0.1 as a DOUBLE is not the 0.1 of a FLOAT column until it is rounded to one.
CREATE OR REPLACE MACRO _knn_rounds(feature) AS feature.type = 'FLOAT' AND feature.found_type <> 'FLOAT';

-- One row: how to read `data` for the `features` in the one-row table `wanted_name`.
CREATE OR REPLACE MACRO _knn_query_plan(data, wanted_name) AS TABLE
    WITH
        _knn_found AS (
            SELECT schema.names, list_transform(wanted.features, lambda _knn_f: {
                name: _knn_f.name, type: _knn_f.type, kind: _knn_f.kind, width: _knn_f.width, spellings: _knn_f.spellings,
                family: _knn_family(_knn_f.type),
                is_yes_no: coalesce(
                    _knn_f.levels = 2 AND list_sort(list_transform(_knn_f.spellings, lambda _knn_s: _knn_s.value)) = ['false', 'true'],
                    false
                ),
                -- A column that was all NULL in training has no real type, and adds nothing.
                lenient: _knn_f.missing = wanted.rows,
                position: coalesce(list_position(schema.lowered, lower(_knn_f.name)), _knn_fail(
                    'the data has no column ' || _knn_quoted(_knn_f.name) || ', which the model needs; its columns are '
                    || left(array_to_string(schema.names, ', '), 300)
                ))
            }) AS features, schema.types
            FROM query_table(wanted_name) AS wanted, (SELECT *, _knn_lowered(names) AS lowered FROM _knn_schema(data)) AS schema
        ),
        _knn_compared AS (
            SELECT found.names, list_transform(found.features, lambda _knn_f: struct_insert(
                _knn_f,
                found_type := found.types[_knn_f.position],
                converts := _knn_f.is_yes_no
                    OR NOT coalesce(_knn_alike(_knn_f.family, _knn_family(found.types[_knn_f.position])), false)
            )) AS features
            FROM _knn_found AS found
        ),
        _knn_sorted AS (
            SELECT
                compared.names,
                _knn_of_kind(compared.features, ['numeric']) AS numeric,
                _knn_of_kind(compared.features, ['embedding']) AS embedded,
                _knn_of_kind(compared.features, ['nominal', 'group']) AS nominal,
                _knn_positions(_knn_of_kind(compared.features, ['nominal', 'group']) || list_filter(
                    compared.features, lambda _knn_f: _knn_f.converts AND _knn_f.kind IN ('numeric', 'embedding')
                )) AS text_positions
            FROM _knn_compared AS compared
        )
    SELECT
        sorted.* EXCLUDE (names),
        list_transform(sorted.embedded, lambda _knn_f: _knn_f.width) AS widths,
        len(list_filter(sorted.numeric, lambda _knn_f: _knn_f.converts OR _knn_rounds(_knn_f))) > 0 AS converts_numbers,
        len(sorted.text_positions) > len(list_filter(sorted.nominal, lambda _knn_f: NOT _knn_f.converts)) AS converts_texts,
        _knn_reading_plan(sorted.names, _knn_positions(sorted.numeric), _knn_positions(sorted.embedded), sorted.text_positions) AS _knn_plan
    FROM _knn_sorted AS sorted;

-- `converted`, unless converting `text` lost it.
CREATE OR REPLACE MACRO _knn_converted(feature, text, converted) AS
    coalesce(converted, CASE WHEN NOT _knn_spells_nothing(text) AND NOT feature.lenient THEN _knn_fail(
        'column ' || _knn_quoted(feature.name) || ' was ' || feature.type || ' in training, but the data has the '
        || feature.found_type || ' value ' || _knn_shown(text) || '; correct or cast it'
    ) END);

-- The training level that a number or boolean stands for in a column that was text in training.
CREATE OR REPLACE MACRO _knn_respelled(feature, text) AS
    list_transform([list_filter(feature.spellings, lambda _knn_s: _knn_s.value = coalesce(
        CASE WHEN feature.is_yes_no THEN _knn_parsed_level(text, 'boolean') END, text
    ))], lambda _knn_found: CASE
        WHEN len(_knn_found) > 1 THEN _knn_fail(
            'column ' || _knn_quoted(feature.name) || ' has the ' || feature.found_type || ' value ' || text
            || ', which could be ' || _knn_shown(_knn_found[1].level) || ' or ' || _knn_shown(_knn_found[2].level)
            || ' in training; read it as text'
        )
        ELSE coalesce(_knn_found[1].level, text)
    END)[1];

-- Each row of `data` as `input`, a struct, with its `numbers` and `categories` laid out as in training.
CREATE OR REPLACE MACRO _knn_encoded(data, wanted_name) AS TABLE
    WITH
        _knn_steps AS MATERIALIZED (FROM _knn_query_plan(data, wanted_name)),
        _knn_conformed AS (
            SELECT
                read.input,
                CASE WHEN NOT steps.converts_numbers THEN read.numbers ELSE list_transform(steps.numeric, lambda _knn_f, _knn_i: CASE
                    WHEN _knn_f.converts THEN list_transform(
                        [read.texts[list_position(steps.text_positions, _knn_f.position)]],
                        lambda _knn_text: _knn_number(_knn_converted(_knn_f, _knn_text, _knn_parsed_number(_knn_text, _knn_f.family)))
                    )[1]
                    WHEN _knn_rounds(_knn_f) THEN coalesce(try_cast(read.numbers[_knn_i] AS FLOAT), read.numbers[_knn_i])
                    ELSE read.numbers[_knn_i]
                END) END AS numbers,
                CASE
                    WHEN NOT steps.converts_texts AND list_transform(read.vectors, lambda _knn_v: len(_knn_v)) = steps.widths
                    THEN read.vectors
                    ELSE list_transform(steps.embedded, lambda _knn_f, _knn_i: CASE
                        WHEN len(read.vectors[_knn_i]) <> _knn_f.width AND NOT _knn_f.lenient THEN _knn_fail(
                            'column ' || _knn_quoted(_knn_f.name) || ' had lists of ' || _knn_f.width
                            || ' numbers in training, but the data has one of ' || len(read.vectors[_knn_i])
                        )
                        ELSE _knn_converted(_knn_f, read.texts[list_position(steps.text_positions, _knn_f.position)], read.vectors[_knn_i])
                    END)
                END AS vectors,
                CASE WHEN NOT steps.converts_texts THEN read.texts ELSE list_transform(
                    list_zip(steps.nominal, read.texts, true),
                    lambda _knn_pair: CASE
                        WHEN NOT _knn_pair[1].converts THEN _knn_pair[2]
                        WHEN _knn_family(_knn_pair[1].found_type) IS NULL OR _knn_pair[1].found_type LIKE '%]'
                            THEN _knn_converted(_knn_pair[1], _knn_pair[2], NULL)
                        WHEN _knn_pair[1].family IN ('text', 'enum') THEN _knn_respelled(_knn_pair[1], _knn_pair[2])
                        ELSE _knn_converted(_knn_pair[1], _knn_pair[2], _knn_parsed_level(_knn_pair[2], _knn_pair[1].family))
                    END
                ) END AS categories
            FROM _knn_read(data, '_knn_steps') AS read, _knn_steps AS steps
        ),
        _knn_flat AS (
            SELECT conformed.input, _knn_flattened(conformed.numbers, conformed.vectors, steps.widths) AS numbers, conformed.categories,
                steps.numeric, steps.embedded
            FROM _knn_conformed AS conformed, _knn_steps AS steps
        )
    SELECT
        flat.input,
        CASE WHEN list_contains(flat.numbers, 'infinity') OR list_contains(flat.numbers, '-infinity') THEN _knn_fail(
            'column ' || _knn_quoted(flatten(list_transform(
                flat.numeric || flat.embedded, lambda _knn_f: list_resize([]::VARCHAR[], _knn_f.width, _knn_f.name)
            ))[coalesce(list_position(flat.numbers, 'infinity'), list_position(flat.numbers, '-infinity'))])
            || ' contains infinity; replace it with NULL or a finite number'
        ) ELSE flat.numbers END AS numbers,
        flat.categories
    FROM _knn_flat AS flat;

-- The rows of `data` as queries: `input`, `own` (0: none is a training row), `numbers` and `categories`.
CREATE OR REPLACE MACRO _knn_new_queries(data, header_name) AS TABLE
    WITH _knn_wanted AS (
        SELECT list_filter(fitted.header.features, lambda _knn_f: _knn_f.kind <> 'identifier') AS features, fitted.header.rows
        FROM query_table(header_name) AS fitted
    )
    SELECT encoded.input, 0::BIGINT AS own, encoded.numbers, encoded.categories
    FROM _knn_encoded(data, '_knn_wanted') AS encoded;

-- The training rows as queries, each named by its key and marked by `own` so that it is not its own neighbour.
CREATE OR REPLACE MACRO _knn_own_queries(model) AS TABLE
    SELECT {key: training.key} AS input, training.row_id AS own, training.numbers, training.categories
    FROM _knn_training_rows(model) AS training;

-- The rows of `data`, or with no data the training rows.
CREATE OR REPLACE MACRO _knn_queries(model, data, header_name) AS TABLE
    WITH
        _knn_asked AS NOT MATERIALIZED (FROM query_table(coalesce(data, model))),
        _knn_new AS (FROM _knn_new_queries('_knn_asked', header_name)),
        _knn_own AS (FROM _knn_own_queries(model))
    FROM query_table(CASE WHEN data IS NULL THEN '_knn_own' ELSE '_knn_new' END);
