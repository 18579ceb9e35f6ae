-- knn_one_hot. The levels are an argument because they decide the columns, which DuckDB must know
-- before it reads a row.

CREATE OR REPLACE MACRO _knn_max_levels() AS 2000;

-- The family of the values in the list `levels`.
CREATE OR REPLACE MACRO _knn_level_family(levels) AS _knn_family(regexp_replace(typeof(levels), '\[\d*\]$', ''));

-- The levels as text, each once and in the order given. NULL is no level.
CREATE OR REPLACE MACRO _knn_level_texts(levels) AS
    invoke(
        lambda _knn_texts: list_filter(_knn_texts, lambda _knn_text, _knn_i:
            _knn_text IS NOT NULL AND list_position(_knn_texts, _knn_text) = _knn_i
        ),
        list_transform(try_cast(levels AS VARCHAR[]), lambda _knn_given:
            CASE WHEN regexp_matches(typeof(levels), '^(DOUBLE|FLOAT|DECIMAL)')
                THEN _knn_float_level(_knn_given::DOUBLE) ELSE _knn_given END
        )
    );

-- `names`, with _2, _3 and so on after any that DuckDB would confuse with an earlier one, since it ignores case.
CREATE OR REPLACE MACRO _knn_distinct_names(names) AS
    invoke(lambda _knn_both: CASE
        WHEN list_unique(_knn_both[2]) = len(_knn_both[2]) THEN _knn_both[1]
        ELSE list_transform(_knn_both[1], lambda _knn_n, _knn_i: CASE
            WHEN list_position(_knn_both[2], lower(_knn_n)) = _knn_i THEN _knn_n
            -- The j-th repeat of a name takes the j-th suffix that no other name has. One offer per rival is enough.
            ELSE list_filter(
                list_transform(
                    list_filter(_knn_both[2], lambda _knn_rival: starts_with(_knn_rival, lower(_knn_n))),
                    lambda _knn_rival, _knn_nth: _knn_n || '_' || (_knn_nth + 1)
                ),
                lambda _knn_offer: NOT list_contains(_knn_both[2], lower(_knn_offer))
            )[len(list_filter(_knn_both[2][:_knn_i - 1], lambda _knn_earlier: _knn_earlier = lower(_knn_n)))]
        END)
    END, [names, list_transform(names, lambda _knn_n: lower(_knn_n))]);

-- The SELECT list that turns `_knn_code`, the position of a row's level, into a column for each of `names`.
CREATE OR REPLACE MACRO _knn_flag_columns(names) AS
    coalesce(array_to_string(list_transform(
        invoke(lambda _knn_wanted: _knn_distinct_names(_knn_wanted), names),
        lambda _knn_column, _knn_nth:
            '(_knn_code = ' || _knn_nth || ')::TINYINT AS ' || _knn_quoted(replace(_knn_column, chr(0), ' '))
    ), ', '), '');

-- A level's text in the type of the column `x`, or NULL if no value of that type equals it.
CREATE OR REPLACE MACRO _knn_level_like(text, x, family) AS
    CASE WHEN family NOT IN ('integer', 'float') THEN try(cast_to_type(text, x)) ELSE invoke(
        -- A cast rounds, and 1.5 must not match 2.
        lambda _knn_exact: CASE WHEN _knn_level(try(cast_to_type(_knn_exact, x))) = _knn_exact
            THEN try(cast_to_type(_knn_exact, x))
        END,
        _knn_parsed_level(text, 'float')
    ) END;

-- Each row of `table_name` as `_knn_input`, with the value of the column `feature` as `_knn_value`.
-- A spare column stands in for one that is absent, so that the query binds and the caller can name the mistake.
CREATE OR REPLACE MACRO _knn_with_value(table_name, feature) AS TABLE
    SELECT
        struct_pack(UNPACK(COLUMNS(lambda c: c <> 'knnsql spare'))) AS _knn_input,
        struct_extract_at(
            row(UNPACK(COLUMNS(lambda c: c = 'knnsql spare' OR lower(c) = lower(feature::VARCHAR)))), 1
        ) AS _knn_value
    FROM (SELECT *, NULL::VARCHAR AS "knnsql spare" FROM query_table(table_name));

-- The problem with encoding the column `feature` of a _knn_schema, or NULL.
CREATE OR REPLACE MACRO _knn_encodable_problem(argument, feature, schema) AS coalesce(
    _knn_unknown_problem(argument, [feature], schema.names),
    invoke(lambda _knn_type:
        CASE WHEN coalesce(_knn_family(_knn_type), 'embedding') = 'embedding' THEN
            'column ' || _knn_quoted(feature) || ' is ' || _knn_type || ', which has no levels; cast it to text'
        END, schema.types[list_position(_knn_lowered(schema.names), lower(feature))]
    )
);

-- One row: the `levels` of a column in order, as a JSON list, for db.one_hot.
CREATE OR REPLACE MACRO _knn_levels_of(data, feature) AS TABLE
    WITH _knn_level_data AS NOT MATERIALIZED (FROM query_table(data))
    SELECT _knn_unless(
        coalesce(
            _knn_encodable_problem('features', feature, schema),
            CASE
                WHEN found.count = 0 THEN
                    'column ' || _knn_quoted(feature) || ' has no values to make columns of; leave it out'
                WHEN found.count > _knn_max_levels() THEN 'column ' || _knn_quoted(feature) || ' has ' || found.count
                    || ' levels, past the limit of ' || _knn_max_levels() || '; group the rare ones, or leave it out'
            END
        ),
        -- JSON would print a FLOAT with the digits of a DOUBLE.
        CASE WHEN typeof(found.levels) = 'FLOAT[]' THEN to_json(found.levels::VARCHAR[]::DOUBLE[])
            ELSE to_json(found.levels) END::VARCHAR
    ) AS levels
    FROM _knn_schema('_knn_level_data') AS schema, (
        SELECT count(*) AS count, min(seen._knn_value, _knn_max_levels()) AS levels
        FROM (SELECT DISTINCT _knn_value FROM _knn_with_value('_knn_level_data', feature)) AS seen
        WHERE _knn_level(seen._knn_value) IS NOT NULL
    ) AS found;

-- Every column of `data`, plus a 0/1 column <feature>_<level> for each of `levels`. NULL and other values give all 0.
--   FROM knn_one_hot('customers', 'plan', ['basic', 'standard', 'premium'])
CREATE OR REPLACE MACRO knn_one_hot(data, feature, levels, prefix := '') AS TABLE
    WITH
        _knn_uncoded AS NOT MATERIALIZED (FROM query_table(_knn_unless(
            CASE
                WHEN data IS NULL THEN 'data is NULL; name a table, view or file'
                WHEN typeof(feature) <> 'VARCHAR' OR feature IS NULL THEN
                    'feature is ' || _knn_shown(feature) || '; name one column'
                WHEN typeof(levels) NOT LIKE '%]'
                    OR coalesce(list_count(try_cast(levels AS VARCHAR[])), 0) NOT BETWEEN 1 AND _knn_max_levels() THEN
                    'levels is ' || _knn_shown(levels) || '; give a list of 1 to ' || _knn_max_levels()
                    || ' values, or getvariable() of one'
            END,
            data
        ))),
        _knn_valued AS NOT MATERIALIZED (FROM _knn_with_value('_knn_uncoded', feature)),
        _knn_codebook AS MATERIALIZED (
            SELECT
                given.texts AS _knn_texts,
                list_transform(given.texts, lambda _knn_text:
                    _knn_level_like(_knn_text, marker.x, marker.family)
                ) AS _knn_levels,
                given.family AS _knn_given_family,
                -- Text is read as the levels' type: 'yes' is true, and '007' is 7.
                marker.family IN ('text', 'enum') AND given.family NOT IN ('text', 'enum') AS _knn_parses
            FROM
                (SELECT _knn_level_texts(levels) AS texts, _knn_level_family(levels) AS family) AS given,
                (
                    SELECT any_value(_knn_value) AS x, _knn_family(typeof(any_value(_knn_value))) AS family
                    FROM _knn_valued WHERE false
                ) AS marker
        ),
        _knn_coded AS NOT MATERIALIZED (
            SELECT _knn_input, coalesce(CASE
                WHEN _knn_value IS NULL THEN NULL
                WHEN _knn_parses THEN
                    list_position(_knn_texts, _knn_parsed_level(_knn_value::VARCHAR, _knn_given_family))
                ELSE list_position(_knn_levels, _knn_value)
            END, 0) AS _knn_code
            FROM _knn_valued, _knn_codebook
        ),
        _knn_flags AS NOT MATERIALIZED (FROM query(
            'SELECT _knn_input, ' || _knn_flag_columns(list_transform(
                _knn_level_texts(levels),
                lambda _knn_level: coalesce(prefix, '') || coalesce(feature::VARCHAR, '') || '_' || _knn_level
            )) || ' FROM _knn_coded'
        ))
    SELECT unnest(flags._knn_input), flags.* EXCLUDE (_knn_input)
    FROM _knn_flags AS flags, (
        SELECT true
        FROM _knn_schema('_knn_uncoded') AS own, _knn_schema('_knn_flags') AS added
        WHERE _knn_unless(
            coalesce(
                _knn_encodable_problem('feature', feature::VARCHAR, own),
                _knn_clash_problem(own.names, added.names)
            ),
            true
        )
    ) AS checked;
COMMENT ON MACRO TABLE knn_one_hot IS
    'Every column of data plus a 0/1 column <feature>_<level> for each of levels, which is a list or getvariable() of '
    'one. NULL and other values give all 0.';
