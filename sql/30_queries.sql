-- Reading the rows to be answered: columns are found by name and converted to their training types, or refused.

CREATE OR REPLACE MACRO _knn_is_zoned(type_name) AS regexp_matches(type_name, '^TIMESTAMP(TZ| WITH)');

-- One row: how to read `data` for the `features` in the one-row table `wanted_name`, which also has the model's `rows`.
CREATE OR REPLACE MACRO _knn_query_plan(data, wanted_name) AS TABLE
    WITH
        _knn_found AS (
            SELECT schema.names, schema.types, list_transform(wanted.features, lambda _knn_f: {
                name: _knn_f.name, type: _knn_f.type, kind: _knn_f.kind, width: _knn_f.width,
                -- As bytes, so that no collation changes their order.
                spellings: list_sort(
                    list_transform(_knn_f.spellings, lambda _knn_s: {value: encode(_knn_s.value), level: _knn_s.level}),
                    'ASC'
                ),
                family: _knn_family(_knn_f.type),
                is_yes_no: _knn_f.levels = 2
                    AND list_sort(_knn_field(_knn_f.spellings, 'value'), 'ASC') = ['false', 'true'],
                -- A column that was all NULL in training has no real type, and adds nothing.
                lenient: _knn_f.missing = wanted.rows AND _knn_f.kind <> 'group',
                position: coalesce(list_position(schema.lowered, lower(_knn_f.name)), _knn_fail(format(
                    'the data has no column "{}", which the model needs; its columns are {:.300}',
                    _knn_f.name, schema.names::VARCHAR
                )))
            }) AS features
            FROM
                query_table(wanted_name) AS wanted,
                (SELECT *, _knn_lowered(names) AS lowered FROM _knn_schema(data, keeps_ours := true)) AS schema
        ),
        _knn_compared AS (
            SELECT found.names, found.types, list_transform(found.features, lambda _knn_f: struct_insert(
                _knn_f,
                found_type := found.types[_knn_f.position],
                converts := _knn_f.is_yes_no IS true
                    OR (_knn_f.type = 'FLOAT' AND _knn_f.kind <> 'numeric')
                    OR _knn_is_zoned(_knn_f.type) <> _knn_is_zoned(found.types[_knn_f.position])
                    OR _knn_alike(_knn_f.family, _knn_family(found.types[_knn_f.position])) IS NOT true,
                -- 0.1 as a DOUBLE is not the 0.1 of a FLOAT column until it is rounded to one.
                rounds := _knn_f.type = 'FLOAT' AND found.types[_knn_f.position] <> 'FLOAT'
            )) AS features
            FROM _knn_found AS found
        ),
        _knn_sorted AS (
            SELECT
                compared.names,
                compared.types,
                _knn_of_kind(compared.features, ['numeric']) AS numeric,
                _knn_of_kind(compared.features, ['embedding']) AS embedded,
                _knn_of_kind(compared.features, ['nominal', 'group']) AS nominal,
                list_filter(
                    compared.features, lambda _knn_f: _knn_f.converts AND _knn_f.kind IN ('numeric', 'embedding')
                ) AS parsed,
                list_any_value(
                    list_filter(compared.features, lambda _knn_f: _knn_f.converts OR _knn_f.rounds)
                ) IS NOT NULL AS converts
            FROM _knn_compared AS compared
        ),
        _knn_positioned AS (
            SELECT
                sorted.*,
                sorted.nominal || sorted.parsed AS textual,
                _knn_positions(sorted.numeric) AS number_positions,
                _knn_positions(sorted.nominal || sorted.parsed) AS text_positions
            FROM _knn_sorted AS sorted
        )
    SELECT
        placed.numeric, placed.embedded, placed.textual, placed.text_positions, placed.converts,
        len(placed.nominal) AS category_count,
        _knn_field(placed.embedded, 'width') AS widths,
        _knn_reading_plan(
            placed.names, placed.types, placed.number_positions, _knn_positions(placed.embedded), placed.text_positions
        ) AS _knn_plan
    FROM _knn_positioned AS placed;

-- The training level that a number or boolean stands for in a column that was text in training.
-- There may be a spelling for each of thousands of postal codes, so it is found by bisection.
CREATE OR REPLACE MACRO _knn_respelled(feature, text) AS invoke(
    lambda _knn_value, _knn_spellings: invoke(
        lambda _knn_at: CASE
            WHEN _knn_spellings[_knn_at].value IS DISTINCT FROM _knn_value THEN text
            WHEN _knn_spellings[_knn_at + 1].value = _knn_value THEN _knn_fail(format(
                'column "{}" has the {} value {}, which could be ''{}'' or ''{}'' in training; read it as text',
                feature.name, feature.found_type, text, _knn_spellings[_knn_at].level, _knn_spellings[_knn_at + 1].level
            ))
            ELSE _knn_spellings[_knn_at].level
        END,
        1 + _knn_count_up_to(_knn_spellings, {value: _knn_value, level: ''})
    ),
    encode(coalesce(CASE WHEN feature.is_yes_no THEN _knn_parsed_boolean(text) END, text)),
    feature.spellings
);

-- A value that was read as text from a column of another type, as the text of its training value.
CREATE OR REPLACE MACRO _knn_converted(feature, text) AS coalesce(
    CASE
        WHEN feature.kind = 'embedding' OR regexp_matches(feature.found_type, '\]$|^(STRUCT|MAP|UNION|BLOB|BIT)')
            THEN NULL
        WHEN feature.found_type = 'BOOLEAN' AND feature.family IN ('integer', 'float')
            THEN text::BOOLEAN::INTEGER::VARCHAR
        -- Between zoned and plain times, the connection's time zone decides, as it does in a cast.
        WHEN feature.kind = 'numeric' AND _knn_is_zoned(feature.type)
            THEN _knn_seconds(try_cast(text AS TIMESTAMPTZ))::VARCHAR
        WHEN feature.kind = 'numeric' AND feature.family = 'timestamp' AND _knn_is_zoned(feature.found_type)
            THEN epoch(try_cast(text || '+00' AS TIMESTAMPTZ)::TIMESTAMP)::VARCHAR
        WHEN feature.kind = 'numeric' THEN _knn_parsed_number(text, feature.family)::VARCHAR
        WHEN feature.type = 'FLOAT' THEN _knn_level(try_cast(text AS FLOAT))
        WHEN feature.family IN ('text', 'enum') AND feature.found_type = 'DATE' THEN replace(text, ' 00:00:00', '')
        WHEN feature.family IN ('text', 'enum') THEN _knn_respelled(feature, text)
        ELSE _knn_parsed_level(text, feature.family)
    END,
    CASE WHEN NOT (_knn_spells_nothing(text) OR feature.lenient) THEN _knn_fail(format(
        'column "{}" was {} in training, but the data has the {} value ''{:.60}''; correct or cast it',
        feature.name, feature.type, feature.found_type, text
    )) END
);

-- Each row of `data` as `input`, a struct, with its `numbers` and `categories` laid out as in training.
CREATE OR REPLACE MACRO _knn_encoded(data, wanted_name) AS TABLE
    WITH
        _knn_steps AS MATERIALIZED (FROM _knn_query_plan(data, wanted_name)),
        _knn_carrying AS NOT MATERIALIZED (
            SELECT _knn_row.*, _knn_row AS _knn_carried FROM query_table(data) AS _knn_row
        ),
        _knn_parsed AS (
            SELECT
                read.carried, read.numbers, read.vectors, steps,
                CASE WHEN NOT steps.converts THEN read.texts ELSE list_transform(
                    steps.textual,
                    lambda _knn_f, _knn_i: CASE
                        WHEN _knn_f.converts
                            THEN invoke(lambda _knn_text: _knn_converted(_knn_f, _knn_text), read.texts[_knn_i])
                        ELSE read.texts[_knn_i]
                    END
                ) END AS texts
            FROM _knn_read('_knn_carrying', '_knn_steps') AS read, _knn_steps AS steps
        ),
        _knn_conformed AS (
            SELECT
                parsed.carried,
                parsed.steps,
                CASE WHEN NOT parsed.steps.converts THEN parsed.numbers ELSE list_transform(
                    parsed.steps.numeric,
                    lambda _knn_f, _knn_i: CASE
                        WHEN _knn_f.converts THEN nullif(
                            parsed.texts[list_position(parsed.steps.text_positions, _knn_f.position)], 'nan'
                        )::DOUBLE
                        ELSE coalesce(
                            CASE WHEN _knn_f.rounds THEN try_cast(parsed.numbers[_knn_i] AS FLOAT) END,
                            parsed.numbers[_knn_i]
                        )
                    END
                ) END AS numbers,
                CASE
                    WHEN len(list_filter(parsed.vectors, lambda _knn_v, _knn_i:
                        len(_knn_v) <> parsed.steps.widths[_knn_i]
                    )) = 0 THEN parsed.vectors
                    ELSE list_transform(parsed.steps.embedded, lambda _knn_f, _knn_i: CASE
                        WHEN len(parsed.vectors[_knn_i]) <> _knn_f.width AND NOT _knn_f.lenient THEN _knn_fail(format(
                            'column "{}" had lists of {} numbers in training, but the data has one of {}',
                            _knn_f.name, _knn_f.width, len(parsed.vectors[_knn_i])
                        ))
                        WHEN NOT _knn_f.lenient THEN parsed.vectors[_knn_i]
                    END)
                END AS vectors,
                CASE WHEN parsed.steps.converts
                    THEN parsed.texts[:parsed.steps.category_count]
                    ELSE parsed.texts
                END AS categories
            FROM _knn_parsed AS parsed
        ),
        _knn_flat AS (
            SELECT
                found.carried, found.steps, _knn_flattened(found.numbers, found.vectors, found.steps.widths) AS numbers,
                found.categories
            FROM _knn_conformed AS found
        )
    SELECT
        flat.carried AS input,
        CASE
            WHEN list_contains(flat.numbers, 'infinity') OR list_contains(flat.numbers, '-infinity') THEN _knn_infinite(
                flatten(list_transform(
                    flat.steps.numeric || flat.steps.embedded,
                    lambda _knn_f: list_resize([]::VARCHAR[], _knn_f.width, _knn_f.name)
                ))[coalesce(list_position(flat.numbers, 'infinity'), list_position(flat.numbers, '-infinity'))]
            )
            ELSE flat.numbers
        END AS numbers,
        flat.categories
    FROM _knn_flat AS flat;

-- The rows of `data` as queries: `input`, `own` (0: none is a training row), `numbers` and `categories`.
CREATE OR REPLACE MACRO _knn_new_queries(data, header_name) AS TABLE
    WITH _knn_wanted AS (
        SELECT
            list_filter(fitted.header.features, lambda _knn_f: _knn_f.kind <> 'identifier') AS features,
            fitted.header.rows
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
