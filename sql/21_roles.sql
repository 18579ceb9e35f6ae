-- The first step of a fit: decide from names and types what each column is for.

CREATE OR REPLACE MACRO _knn_max_dimensions() AS 16384;

-- customer_id, customerId, CustomerID, id_cliente and the like, but not paid or grid.
CREATE OR REPLACE MACRO _knn_named_like_an_id(name) AS
    regexp_matches(name, '(?i:(^|[^\pL])id($|[^\pL]))|\p{Ll}I[dD]$|^id\p{Lu}');

CREATE OR REPLACE MACRO _knn_key_name(target, key) AS lower(coalesce(key::VARCHAR, nullif('id', lower(target::VARCHAR))));

-- Whether a column is read at all: it is a feature, or one of `match_on`.
CREATE OR REPLACE MACRO _knn_is_read(name, target, key, features, exclude, match_on) AS
    _knn_among(name, match_on) OR (
        lower(name) IS DISTINCT FROM lower(target::VARCHAR)
        AND NOT _knn_among(name, exclude)
        AND CASE WHEN features IS NULL THEN lower(name) IS DISTINCT FROM _knn_key_name(target, key) ELSE _knn_among(name, features) END
    );

-- `data` cut down to the columns that a fit reads, then _knn_key and _knn_target.
-- A spare column stands in for whatever is absent, so that the query binds and _knn_roles can name the mistake.
CREATE OR REPLACE MACRO _knn_relevant(data, target, key, features, exclude, match_on) AS TABLE
    SELECT
        COLUMNS(list_transform(
            [list_filter(*, lambda c: c = 'knnsql spare' OR _knn_is_read(c, target, key, features, exclude, match_on))],
            lambda found: found[:greatest(len(found) - 1, 1)]
        )[1]),
        COLUMNS(list_filter(*, lambda c: c = 'knnsql spare' OR lower(c) = _knn_key_name(target, key))[:1]) AS _knn_key,
        COLUMNS(list_filter(*, lambda c: c = 'knnsql spare' OR lower(c) = lower(target::VARCHAR))[:1]) AS _knn_target
    FROM (SELECT *, NULL::BIT AS "knnsql spare" FROM query_table(data));

-- A row's key, or its position if the key is the spare column.
CREATE OR REPLACE MACRO _knn_key_or_position(key BIT, nth) AS nth, (key, nth) AS key;

-- A row's target. NaN is missing, and the spare column becomes a type that every file format has.
CREATE OR REPLACE MACRO _knn_target
    (x DOUBLE, typed) AS CASE WHEN NOT isnan(x) THEN typed END,
    (x BIT, typed) AS NULL::BOOLEAN,
    (x, typed) AS typed;

-- The first problem with the columns that the options name, or NULL. `asked` is a row of _knn_asked in _knn_roles.
CREATE OR REPLACE MACRO _knn_naming_problem(asked) AS coalesce(
    flatten(list_transform(asked.arguments, lambda _knn_argument: list_transform(
        list_filter(_knn_argument.names, lambda _knn_name: list_contains(asked.lowered, lower(_knn_name)) IS NOT true),
        lambda _knn_name: concat(
            _knn_argument.option, ' names "', _knn_name, '", which is not among the columns ', left(asked.names::VARCHAR, 300)
        )
    )))[1],
    CASE
        WHEN list_unique(asked.lowered) < len(asked.names) THEN 'two columns have names that differ only in case; rename one of them'
        WHEN list_has_any(asked.target, asked.features || asked.match_on) THEN
            format('the target "{}" cannot also be in features or match_on; take it out', asked.target[1])
        WHEN list_has_any(asked.key, asked.features) THEN
            format('the key "{}" cannot also be in features; take it out', asked.key[1])
    END
);

-- One row: `columns`, a list of {name, type, family, kind, position, declared, watched} for those of `cut_name`,
-- which _knn_relevant cut from `data`, and the target and key as the table spells them. A declared column is
-- in `categorical` or `match_on`. A watched one may yet prove to be an identifier.
CREATE OR REPLACE MACRO _knn_roles(data, cut_name, target, key, features, exclude, categorical, match_on) AS TABLE
    WITH
        _knn_arguments AS (
            SELECT schema.names, schema.types, [
                {option: 'target', names: _knn_names(target)}, {option: 'key', names: _knn_names(key)},
                {option: 'features', names: _knn_names(features)}, {option: 'exclude', names: _knn_names(exclude)},
                {option: 'categorical', names: _knn_names(categorical)}, {option: 'match_on', names: _knn_names(match_on)}
            ] AS arguments
            FROM _knn_schema(data) AS schema
        ),
        _knn_asked AS (
            SELECT
                given.*,
                list_transform(given.names, lambda _knn_name: lower(_knn_name)) AS lowered,
                given.named[1] AS "target", given.named[2] AS "key", given.named[3] AS "features",
                given.named[5] AS "categorical", given.named[6] AS "match_on"
            FROM (
                SELECT listed.*, list_transform(listed.arguments, lambda _knn_argument: list_transform(
                    coalesce(_knn_argument.names, []), lambda _knn_name: lower(_knn_name)
                )) AS named
                FROM _knn_arguments AS listed
            ) AS given
        ),
        _knn_typed AS (
            SELECT
                asked.names[list_position(asked.lowered, lower(target::VARCHAR))] AS target_name,
                asked.types[list_position(asked.lowered, lower(target::VARCHAR))] AS target_type,
                asked.names[list_position(asked.lowered, _knn_key_name(target, key))] AS key_name,
                _knn_unless(_knn_naming_problem(asked), list_transform(
                    list_filter(cut.names, lambda _knn_name: _knn_name <> 'knnsql spare'),
                    lambda _knn_name, _knn_i: {
                        name: _knn_name, type: cut.types[_knn_i], family: _knn_family(cut.types[_knn_i]), position: _knn_i,
                        is_group: list_contains(asked.match_on, lower(_knn_name)),
                        declared: list_contains(asked.categorical || asked.match_on, lower(_knn_name))
                    }
                )) AS typed
            FROM _knn_asked AS asked, _knn_schema(cut_name) AS cut
        )
    SELECT
        found.key_name,
        found.target_name,
        found.target_type,
        CASE WHEN found.target_type IS NOT NULL THEN coalesce(nullif(_knn_family(found.target_type), 'embedding'), _knn_fail(format(
            'the target "{}" has the unsupported type {}; cast it to text or a number', found.target_name, found.target_type
        ))) END AS target_family,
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
                _knn_c.family IN ('text', 'enum', 'uuid') OR (_knn_c.family = 'integer' AND _knn_named_like_an_id(_knn_c.name))
            )
        )) AS columns
    FROM _knn_typed AS found;

CREATE OR REPLACE MACRO _knn_positions(columns) AS list_transform(columns, lambda _knn_c: _knn_c.position);

-- The roles, with the columns sorted by how they are read and the plan that reads them. An integer that may be
-- an identifier is also read as text, since a DOUBLE cannot tell long identifiers apart.
CREATE OR REPLACE MACRO _knn_planned(roles_name) AS TABLE
    SELECT sorted.*, _knn_reading_plan(
        list_transform(sorted.columns, lambda _knn_c: _knn_c.name),
        list_transform(sorted.columns, lambda _knn_c: _knn_c.type),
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
