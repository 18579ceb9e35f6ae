-- The first step of a fit: decide from names and types what each column is for.

CREATE OR REPLACE MACRO _knn_max_dimensions() AS 16384;

-- customer_id, customerId, CustomerID, id_cliente and the like, but not paid or grid.
CREATE OR REPLACE MACRO _knn_named_like_an_id(name) AS
    regexp_matches(name, format('(^|[^{0}])[iI][dD]($|[^{0}])', _knn_letters()))
    OR (name[-2:] IN ('Id', 'ID') AND name[-3] = lower(name[-3]))
    OR (starts_with(name, 'id') AND name[3] <> lower(name[3]));

-- The key column in lower case: `key`, or else id unless that is the target.
CREATE OR REPLACE MACRO _knn_key_name(target, key) AS
    lower(coalesce(key::VARCHAR, nullif('id', lower(target::VARCHAR))));

-- Whether a column is read at all: it is a feature, or one of `match_on`.
CREATE OR REPLACE MACRO _knn_is_read(name, target, key, features, exclude, match_on) AS
    _knn_among(name, match_on) OR (
        lower(name) IS DISTINCT FROM lower(target::VARCHAR)
        AND NOT _knn_among(name, exclude) AND NOT starts_with(name, '_knn_')
        AND CASE WHEN features IS NULL
            THEN lower(name) IS DISTINCT FROM _knn_key_name(target, key)
            ELSE _knn_among(name, features)
        END
    );

-- One row: the _knn_schema of `data`, and the first `problem` with the columns that the options name, or NULL.
CREATE OR REPLACE MACRO _knn_named(
    data, target := NULL, key := NULL, features := NULL, exclude := NULL, categorical := NULL, match_on := NULL
) AS TABLE
    SELECT schema.names, schema.types, coalesce(
        list_any_value(list_transform(
            [
                ('target', _knn_names(target)), ('key', _knn_names(key)), ('features', _knn_names(features)),
                ('exclude', _knn_names(exclude)), ('categorical', _knn_names(categorical)),
                ('match_on', _knn_names(match_on))
            ],
            lambda _knn_argument: _knn_unknown_problem(_knn_argument[1], _knn_argument[2], schema.names)
        )),
        CASE
            WHEN list_unique(list_transform(schema.names, lambda _knn_name: lower(_knn_name))) < len(schema.names) THEN
                'two columns have names that differ only in case; rename one of them'
            WHEN _knn_among(target::VARCHAR, features) OR _knn_among(target::VARCHAR, match_on) THEN
                format('the target "{}" cannot also be in features or match_on; take it out', target)
            WHEN _knn_among(key::VARCHAR, features) THEN
                format('the key "{}" cannot also be in features; take it out', key)
        END
    ) AS problem
    FROM _knn_schema(data) AS schema;

-- `data` cut down to the columns that a fit reads, then _knn_key and _knn_target.
-- A spare column stands in for whatever is absent, so that the query binds and _knn_roles can name the mistake.
CREATE OR REPLACE MACRO _knn_relevant(data, target, key, features, exclude, match_on) AS TABLE
    SELECT
        COLUMNS(invoke(
            lambda found: found[:greatest(len(found) - 1, 1)],
            list_filter(*, lambda c: c = 'knnsql spare' OR _knn_is_read(c, target, key, features, exclude, match_on))
        )),
        COLUMNS(list_filter(*, lambda c: c = 'knnsql spare' OR lower(c) = _knn_key_name(target, key))[:1]) AS _knn_key,
        COLUMNS(list_filter(*, lambda c: c = 'knnsql spare' OR lower(c) = lower(target::VARCHAR))[:1]) AS _knn_target
    FROM (SELECT *, NULL::BOOLEAN AS "knnsql spare" FROM query_table(data));

-- A row's key, or its position if the key is the spare column. No real key is a BOOLEAN.
CREATE OR REPLACE MACRO _knn_key_or_position(key BOOLEAN, nth) AS nth, (key, nth) AS key;

-- A row's target. NaN is missing.
CREATE OR REPLACE MACRO _knn_target
    (x DOUBLE, typed) AS CASE WHEN NOT isnan(x) THEN typed END,
    (x, typed) AS typed;

-- One row: `columns`, a list of {name, type, family, kind, position, declared, watched, ...} for those of
-- `cut_name`, which _knn_relevant cut from `data`, and the target and key as the table spells them. A declared column
-- is in `categorical` or `match_on`. A watched one may yet prove to be an identifier.
CREATE OR REPLACE MACRO _knn_roles(data, cut_name, target, key, features, exclude, categorical, match_on) AS TABLE
    WITH _knn_typed AS (
        SELECT
            whole.names[list_position(whole.lowered, lower(target::VARCHAR))] AS target_name,
            whole.types[list_position(whole.lowered, lower(target::VARCHAR))] AS target_type,
            whole.names[list_position(whole.lowered, _knn_key_name(target, key))] AS key_name,
            list_transform(list_filter(cut.names, lambda _knn_c: _knn_c <> 'knnsql spare'), lambda _knn_c, _knn_i: {
                name: _knn_c, type: cut.types[_knn_i], family: _knn_family(cut.types[_knn_i]), position: _knn_i,
                is_group: _knn_among(_knn_c, match_on), named_like_an_id: _knn_named_like_an_id(_knn_c),
                declared: _knn_among(_knn_c, match_on) OR _knn_among(_knn_c, categorical)
            }) AS typed
        FROM _knn_schema(cut_name) AS cut, (
            SELECT named.names, named.types, _knn_unless(named.problem, _knn_lowered(named.names)) AS lowered
            FROM _knn_named(data, target, key, features, exclude, categorical, match_on) AS named
        ) AS whole
    )
    SELECT
        found.key_name,
        found.target_name,
        found.target_type,
        CASE WHEN found.target_type IS NOT NULL THEN coalesce(
            nullif(_knn_family(found.target_type), 'embedding'),
            _knn_fail(format(
                'the target "{}" has the unsupported type {}; cast it to text or a number',
                found.target_name, found.target_type
            ))
        ) END AS target_family,
        list_transform(found.typed, lambda _knn_c: struct_insert(
            _knn_c,
            kind := CASE
                WHEN _knn_c.family IS NULL THEN _knn_fail(format(
                    'column "{}" has the unsupported type {}; cast it, or list it in exclude', _knn_c.name, _knn_c.type
                ))
                WHEN NOT _knn_c.declared THEN _knn_kind(_knn_c.family)
                WHEN _knn_c.family = 'embedding' THEN _knn_fail(format(
                    'column "{}" is a list; take it out of categorical and match_on', _knn_c.name
                ))
                WHEN _knn_c.is_group THEN 'group'
                ELSE 'nominal'
            END,
            watched := features IS NULL AND NOT _knn_c.is_group AND (
                _knn_c.family IN ('text', 'enum', 'uuid') OR (_knn_c.family = 'integer' AND _knn_c.named_like_an_id)
            )
        )) AS columns
    FROM _knn_typed AS found;

CREATE OR REPLACE MACRO _knn_positions(columns) AS _knn_field(columns, 'position');

-- The roles, with the columns sorted by how they are read and the plan that reads them. An integer that may be
-- an identifier is also read as text, since a DOUBLE cannot tell long identifiers apart.
CREATE OR REPLACE MACRO _knn_planned(roles_name) AS TABLE
    SELECT sorted.*, _knn_reading_plan(
        _knn_field(sorted.columns, 'name'),
        _knn_field(sorted.columns, 'type'),
        _knn_positions(sorted.numeric), _knn_positions(sorted.embedded), _knn_positions(sorted.textual)
    ) AS _knn_plan
    FROM (
        SELECT
            roles.*,
            _knn_of_kind(roles.columns, ['numeric']) AS numeric,
            _knn_of_kind(roles.columns, ['embedding']) AS embedded,
            list_filter(roles.columns, lambda _knn_c: _knn_c.kind IN ('nominal', 'group') OR _knn_c.watched) AS textual
        FROM query_table(roles_name) AS roles
    ) AS sorted;

-- One row of switches for the steps that not every fit takes. Each errs on the side of taking the step.
CREATE OR REPLACE MACRO _knn_fit_switches(cut_name, features, categorical, match_on) AS TABLE
    SELECT
        _knn_switch(_knn_has_some(shape.fields, '\]')) AS has_lists,
        _knn_switch(
            categorical IS NOT NULL OR match_on IS NOT NULL OR _knn_has_some(shape.fields, 'VARCHAR|ENUM|BOOLEAN|UUID')
            OR len(list_filter(_knn_field_names(shape.fields), lambda _knn_c: _knn_named_like_an_id(_knn_c))) > 0
        ) AS has_categories,
        _knn_switch(features IS NULL AND _knn_has_some(shape.fields, 'INT|BIGNUM')) AS may_count_rows,
        _knn_switch(
            _knn_has_only(shape.fields, 'FLOAT(\[\d*\])?|VARCHAR|BOOLEAN|UUID') AND _knn_has_some(shape.fields, 'FLOAT')
        ) AS fits_in_floats
    FROM _knn_shape(cut_name) AS shape;
