-- The first step of a fit: decide from names and types what each column is for.

CREATE OR REPLACE MACRO _knn_max_dimensions() AS 16384;

-- customer_id, customerId, CustomerID, id_cliente and the like, but not paid or grid.
CREATE OR REPLACE MACRO _knn_named_like_an_id(name) AS
    regexp_matches(name, '(?i:(^|[^\pL])id($|[^\pL]))|\p{Ll}I[dD]$|^id\p{Lu}');

-- Whether a column is read at all: it is a feature, or one of `match_on`.
CREATE OR REPLACE MACRO _knn_is_read(name, target, key, features, exclude, match_on) AS
    _knn_among(name, match_on) OR (
        NOT _knn_among(name, [target, coalesce(key, CASE WHEN NOT _knn_among('id', features) THEN 'id' END)])
        AND NOT _knn_among(name, exclude)
        AND (features IS NULL OR _knn_among(name, features))
    );

-- `data` cut down to the columns that a fit reads, then _knn_key and _knn_target.
-- Spare columns stand in for those that are absent, so that the query binds and _knn_roles can name the mistake.
CREATE OR REPLACE MACRO _knn_relevant(data, target, key, features, exclude, match_on) AS TABLE
    SELECT
        COLUMNS(lambda c: c = 'knnsql spare' OR (
            c <> '_knn_position' AND _knn_is_read(c, target, key, features, exclude, match_on)
        )),
        struct_extract_at(row(UNPACK(COLUMNS(lambda c: c = '_knn_position' OR (
            lower(c) = lower(coalesce(key, 'id')) AND (key IS NOT NULL OR NOT _knn_among(c, [target]))
        )))), 1) AS _knn_key,
        struct_extract_at(row(UNPACK(COLUMNS(lambda c: c = 'knnsql spare' OR _knn_among(c, [target])))), 1) AS _knn_target
    FROM (SELECT *, NULL::BOOLEAN AS "knnsql spare", row_number() OVER () AS _knn_position FROM query_table(data));

-- One row: `columns`, a list of {name, type, family, kind, position, declared, watched} for those that are read,
-- and the target and key as the table spells them. A watched column may yet prove to be an identifier.
CREATE OR REPLACE MACRO _knn_roles(data, target, key, features, exclude, categorical, match_on) AS TABLE
    WITH _knn_typed AS (
        SELECT
            schema.names,
            schema.types,
            list_position(_knn_lowered(schema.names), lower(target)) AS target_at,
            list_transform(
                list_filter(
                    list_zip(schema.names, schema.types),
                    lambda _knn_c: _knn_is_read(_knn_c[1], target, key, features, exclude, match_on)
                ),
                lambda _knn_c, _knn_i: {name: _knn_c[1], type: _knn_c[2], family: _knn_family(_knn_c[2]), position: _knn_i}
            ) AS typed
        FROM _knn_schema(data) AS schema
    )
    SELECT
        _knn_unless(
            coalesce(
                list_transform(
                    [
                        ('target', _knn_names(target)), ('key', _knn_names(key)), ('features', _knn_names(features)),
                        ('exclude', _knn_names(exclude)), ('categorical', _knn_names(categorical)),
                        ('match_on', _knn_names(match_on))
                    ],
                    lambda _knn_argument: _knn_unknown_problem(_knn_argument[1], _knn_argument[2], found.names)
                ).list_any_value(),
                CASE
                    WHEN list_unique(_knn_lowered(found.names)) < len(found.names) THEN
                        'two columns have names that differ only in case; rename one of them'
                    WHEN _knn_among(target, features) OR _knn_among(target, match_on) THEN
                        'the target ' || _knn_quoted(target) || ' cannot also be in features or match_on; take it out'
                    WHEN _knn_among(key, features) THEN
                        'the key ' || _knn_quoted(key) || ' cannot also be in features; take it out'
                    WHEN coalesce(_knn_kind(_knn_family(found.types[found.target_at])), 'embedding') = 'embedding'
                        AND target IS NOT NULL THEN 'the target ' || _knn_quoted(target) || ' has the unsupported type '
                        || found.types[found.target_at] || '; cast it to text or a number'
                END,
                list_transform(found.typed, lambda _knn_c: CASE
                    WHEN _knn_c.family IS NULL THEN 'column ' || _knn_quoted(_knn_c.name) || ' has the unsupported type '
                        || _knn_c.type || '; cast it, or list it in exclude'
                    WHEN _knn_c.family = 'embedding'
                        AND (_knn_among(_knn_c.name, categorical) OR _knn_among(_knn_c.name, match_on)) THEN
                        'column ' || _knn_quoted(_knn_c.name) || ' is a list; take it out of categorical and match_on'
                END).list_any_value()
            ),
            list_transform(found.typed, lambda _knn_c: struct_insert(
                _knn_c,
                kind := CASE
                    WHEN _knn_among(_knn_c.name, match_on) THEN 'group'
                    WHEN _knn_among(_knn_c.name, categorical) THEN 'nominal'
                    ELSE _knn_kind(_knn_c.family)
                END,
                declared := _knn_among(_knn_c.name, categorical) OR _knn_among(_knn_c.name, match_on),
                watched := features IS NULL AND NOT _knn_among(_knn_c.name, match_on) AND (
                    _knn_c.family IN ('text', 'enum', 'uuid')
                    OR (_knn_c.family = 'integer' AND _knn_named_like_an_id(_knn_c.name))
                )
            ))
        ) AS columns,
        found.names[found.target_at] AS target_name,
        found.types[found.target_at] AS target_type,
        list_filter(found.names, lambda _knn_c: lower(_knn_c) = lower(coalesce(key, 'id')))[1] AS key_name
    FROM _knn_typed AS found;

CREATE OR REPLACE MACRO _knn_positions(columns) AS list_transform(columns, lambda _knn_c: _knn_c.position);

-- The roles, with the columns sorted by how they are read and the plan that reads them. An integer that may be
-- an identifier is also read as text, since a DOUBLE cannot tell long identifiers apart.
CREATE OR REPLACE MACRO _knn_planned(roles_name) AS TABLE
    SELECT sorted.*, _knn_reading_plan(
        list_transform(sorted.columns, lambda _knn_c: _knn_c.name),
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
