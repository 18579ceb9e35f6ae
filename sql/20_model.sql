-- The model table, whose layout docs/model-format.md describes.

CREATE OR REPLACE MACRO _knn_format_version() AS 1;

-- A header, or any part of one, as the full struct. Fields that it lacks are NULL.
CREATE OR REPLACE MACRO _knn_header_from_json(text) AS from_json(text, '{
    "target": "VARCHAR", "target_type": "VARCHAR", "key": "VARCHAR", "task": "VARCHAR",
    "rows": "BIGINT", "unlabelled_rows": "BIGINT",
    "k": "BIGINT", "metric": "VARCHAR", "p": "DOUBLE", "scale": "VARCHAR", "vote": "VARCHAR", "balanced": "BOOLEAN",
    "feature_weights": "VARCHAR", "min_support": "DOUBLE", "min_confidence": "DOUBLE",
    "learned": "BOOLEAN", "note": "VARCHAR",
    "classes": [{"label": "VARCHAR", "rows": "BIGINT"}],
    "features": [{
        "name": "VARCHAR", "type": "VARCHAR", "kind": "VARCHAR", "slot": "BIGINT", "width": "BIGINT",
        "weight": "DOUBLE", "missing": "BIGINT", "constant": "BOOLEAN", "low": "DOUBLE", "high": "DOUBLE",
        "means": ["DOUBLE"], "levels": "BIGINT", "spellings": [{"value": "VARCHAR", "level": "VARCHAR"}],
        "cuts": ["DOUBLE"], "items": "BIGINT"
    }],
    "axes": [{
        "feature": "VARCHAR", "kind": "VARCHAR", "slot": "BIGINT", "weight": "DOUBLE",
        "fill": "DOUBLE", "origin": "DOUBLE", "radius": "DOUBLE",
        "knots": ["DOUBLE"], "levels": ["VARCHAR"], "heights": ["DOUBLE"], "loadings": ["DOUBLE"]
    }]
}');

-- A `task` column holds only NULLs. Its type tells the binder which columns a prediction has.
CREATE OR REPLACE MACRO _knn_task_marker(task) AS
    struct_extract({classify: NULL::VARCHAR, regress: NULL::DOUBLE, none: NULL::BOOLEAN}, task);

-- So does an `extras` column. Its type tells the binder which steps a model can do without.
CREATE OR REPLACE MACRO _knn_extras_marker(needs) AS
    struct_extract({none: NULL::TINYINT, derived: NULL::SMALLINT, every: NULL::BOOLEAN}, needs);

-- A model as it is stored, from a one-row table with a `header` struct and a table of training rows.
-- `derives` says whether it may have derived axes, and `vote` is the option as it was given.
CREATE OR REPLACE MACRO _knn_stored(header_name, rows_name, derives, vote) AS TABLE
    SELECT
        NULL::INTEGER AS format_version, NULL::VARCHAR AS header, *,
        _knn_extras_marker(CASE WHEN vote::VARCHAR = 'bayes' THEN 'every' WHEN derives THEN 'derived' ELSE 'none' END)
            AS extras
    FROM query_table(rows_name)
    -- The header comes last, so that the rows need not wait for it.
    UNION ALL BY NAME
    SELECT _knn_format_version() AS format_version, to_json(fitted.header)::VARCHAR AS header, 0::BIGINT AS row_id
    FROM query_table(header_name) AS fitted;

-- Any table, with the model's columns that it lacks added as NULLs. A query over something that is not a model
-- then still binds, and _knn_header gets to say what is wrong.
CREATE OR REPLACE MACRO _knn_model_table(model) AS TABLE
    FROM query_table(_knn_unless(CASE WHEN model IS NULL THEN 'model is NULL; name a table made by knn_fit' END, model))
    UNION ALL BY NAME
    SELECT
        NULL::INTEGER AS format_version, NULL::VARCHAR AS header, NULL::BIGINT AS row_id, NULL AS task, NULL AS key,
        NULL AS target, NULL::DOUBLE[] AS numbers, NULL::VARCHAR[] AS categories, NULL::BOOLEAN AS extras
    WHERE false;

-- The features, columns or axes whose `kind` is among `kinds`.
CREATE OR REPLACE MACRO _knn_of_kind(features, kinds) AS
    list_filter(features, lambda _knn_f: list_contains(kinds, _knn_f.kind));

-- One field of each struct in a list.
CREATE OR REPLACE MACRO _knn_field(structs, field) AS
    list_transform(structs, lambda _knn_struct: struct_extract(_knn_struct, field));

-- The slots of the features of some kinds, in order of name.
CREATE OR REPLACE MACRO _knn_slots_by_name(features, kinds) AS
    flatten(list_transform(
        list_sort(list_transform(
            _knn_of_kind(features, kinds),
            lambda _knn_f: {name: lower(_knn_f.name), slots: range(_knn_f.slot, _knn_f.slot + _knn_f.width)}
        ), 'ASC'),
        lambda _knn_f: _knn_f.slots
    ));

-- The length of each training row's `numbers` (kinds numeric and embedding) or `categories` (nominal and group).
CREATE OR REPLACE MACRO _knn_width(header, kinds) AS
    coalesce(list_sum(list_transform(
        header.features, lambda _knn_f: CASE WHEN list_contains(kinds, _knn_f.kind) THEN _knn_f.width END
    )), 0)::BIGINT;

CREATE OR REPLACE MACRO _knn_damaged(detail) AS
    _knn_fail('the model is damaged: ' || detail || '; fit it again or restore a copy');

-- Whether an axis has a known kind, a usable weight and radius, and a slot that the rows have.
CREATE OR REPLACE MACRO _knn_is_sound(axis, number_count, category_count, derives) AS
    (axis.weight >= 0 OR axis.kind = 'group') AND axis.radius > 0
    AND (derives OR axis.kind IN ('number', 'mismatch', 'group')) AND CASE
        WHEN axis.kind IN ('number', 'curve', 'code', 'input') THEN axis.slot BETWEEN 1 AND number_count
        WHEN axis.kind IN ('mismatch', 'group', 'lookup') THEN axis.slot BETWEEN 1 AND category_count
        ELSE axis.kind = 'blend'
    END;

-- One row: the `header` of a model as a struct, and the `switches` {derives, bayes} for what it may need.
-- Refuses whatever is not a whole model of a known format.
CREATE OR REPLACE MACRO _knn_header(model) AS TABLE
    SELECT CASE
        WHEN found.version > _knn_format_version() THEN _knn_fail(
            'the model ' || _knn_shown(model) || ' has format version ' || found.version
            || ' and this knnsql reads up to ' || _knn_format_version() || '; upgrade knnsql'
        )
        WHEN NOT list_contains(found.names, 'format_version') THEN _knn_fail(
            _knn_shown(model) || ' is not a model: it has no format_version column; make one with knn_fit'
        )
        WHEN NOT list_has_all(found.names, ['header', 'row_id', 'task', 'key', 'target', 'numbers', 'categories'])
            THEN _knn_damaged('it has lost a column')
        WHEN found.headers <> 1 THEN _knn_damaged('it has ' || found.headers || ' header rows instead of one')
        WHEN found.version IS DISTINCT FROM _knn_format_version() THEN _knn_damaged('its format_version is unknown')
        WHEN NOT coalesce(
            found.header.k BETWEEN 1 AND found.header.rows AND len(found.header.features) > 0
            AND found.header.axes IS NOT NULL AND found.header.classes IS NOT NULL AND found.header.metric IS NOT NULL
            AND coalesce(found.header.p, 1) >= 1 AND (
                found.header.vote IN ('uniform', 'distance', 'softmax')
                OR (found.header.vote = 'bayes' AND _knn_is_on(found.switches.bayes))
            )
            AND len(list_filter(found.header.axes, lambda _knn_a:
                _knn_is_sound(_knn_a, found.number_count, found.category_count, _knn_is_on(found.switches.derives))
                    IS NOT true
            )) = 0,
            false
        ) THEN _knn_damaged('its header cannot be read')
        ELSE found.header
    END AS header, found.switches
    FROM (
        SELECT
            first.*,
            _knn_width(first.header, ['numeric', 'embedding']) AS number_count,
            _knn_width(first.header, ['nominal', 'group']) AS category_count,
            (SELECT schema.names FROM _knn_schema(model) AS schema) AS names
        FROM (
            SELECT
                count(*) AS headers,
                max(try_cast(stored.format_version AS BIGINT)) AS version,
                _knn_header_from_json(try_cast(any_value(stored.header) AS JSON)) AS header,
                {
                    derives: _knn_switch(typeof(any_value(stored.extras)) <> 'TINYINT'),
                    bayes: _knn_switch(typeof(any_value(stored.extras)) NOT IN ('TINYINT', 'SMALLINT'))
                } AS switches
            FROM _knn_model_table(model) AS stored
            -- A later format need not have row_id.
            WHERE stored.row_id = 0 OR stored.row_id IS NULL
        ) AS first
    ) AS found;

-- A model's training rows, numbered by `row_id` from 1.
CREATE OR REPLACE MACRO _knn_training_rows(model) AS TABLE
    SELECT stored.row_id, stored.task, stored.key, stored.target, stored.numbers, stored.categories
    FROM _knn_model_table(model) AS stored
    WHERE stored.row_id > 0;

-- The problem with a `k` past the training `rows` that can vote, or NULL.
CREATE OR REPLACE MACRO _knn_k_problem(k, rows, leaves_one_out := false) AS
    CASE WHEN k > rows - leaves_one_out::INTEGER THEN concat(
        'k is ', k, ' but there are only ', rows - leaves_one_out::INTEGER,
        CASE WHEN leaves_one_out THEN ' other' END, ' training rows; use a smaller k'
    ) END;

-- `rows`, unless the model holds another number of training rows.
CREATE OR REPLACE MACRO _knn_all_present(rows, found) AS
    CASE WHEN found = rows THEN rows ELSE _knn_damaged('it was fitted on ' || rows || ' rows but holds ' || found) END;

-- One row, or a refusal if `model` is not a whole model.
CREATE OR REPLACE MACRO _knn_check(model) AS TABLE
    SELECT CASE WHEN found.total = found.rows * (_knn_all_present(opened.header.rows, found.rows) + 1) // 2
        THEN true ELSE _knn_damaged('its row_id does not count the rows') END AS is_whole
    FROM _knn_header(model) AS opened, (
        SELECT count(*) AS rows, sum(training.row_id) AS total FROM _knn_training_rows(model) AS training
    ) AS found;

-- One row: the `quoted` name under which to save a table, and whether it is `taken`. A dot in `name` separates
-- only where what precedes it is a schema or database that exists.
CREATE OR REPLACE MACRO _knn_destination(name) AS TABLE
    WITH _knn_place AS (
        SELECT schemas.catalog_name, schemas.schema_name, name[len(prefixes.prefix) + 1:] AS table_name
        FROM information_schema.schemata AS schemas, unnest([
            schemas.catalog_name || '.' || schemas.schema_name || '.',
            CASE WHEN schemas.catalog_name = current_database() THEN schemas.schema_name || '.' END,
            CASE WHEN schemas.schema_name = 'main' THEN schemas.catalog_name || '.' END,
            CASE WHEN schemas.catalog_name = current_database() AND schemas.schema_name = current_schema() THEN '' END
        ]) AS prefixes(prefix)
        WHERE starts_with(lower(name), lower(prefixes.prefix))
        ORDER BY len(prefixes.prefix) DESC
        LIMIT 1
    )
    SELECT
        concat_ws(
            '.', _knn_quoted(place.catalog_name), _knn_quoted(place.schema_name), _knn_quoted(place.table_name)
        ) AS quoted,
        (
            SELECT CASE WHEN bool_or(known.table_catalog = 'temp') AND place.table_name = name
                THEN _knn_fail(format('a temporary table would hide "{}"; drop it or choose another name', name))
                ELSE coalesce(bool_or(known.table_catalog = place.catalog_name), false)
            END
            FROM information_schema.tables AS known
            WHERE (known.table_catalog = 'temp' OR known.table_schema = place.schema_name)
                AND lower(known.table_name) = lower(place.table_name)
        ) AS taken
    FROM _knn_place AS place;
