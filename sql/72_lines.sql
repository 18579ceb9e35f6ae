-- Baskets in any of their three forms, read as lines of (basket, item).

-- Whether a value is missing. NaN is, like NULL.
CREATE OR REPLACE MACRO _apriori_is_missing(value) AS
    value IS NULL OR (typeof(value) IN ('FLOAT', 'DOUBLE') AND value::VARCHAR LIKE '%nan');

-- One value or a list of values, as a list. NULL stays NULL.
CREATE OR REPLACE MACRO _apriori_as_list(value) AS
    struct_extract(
        {'one': CASE WHEN value IS NOT NULL THEN [value] END, 'many': value},
        if(typeof(value) LIKE '%]', 'many', 'one')
    );

-- `value`, which comes from `source`, in the type of the item `example`. Refuses it if it has no such form or
-- would be rounded, except that a value outside an ENUM is only an unknown item, NULL.
CREATE OR REPLACE MACRO _apriori_as_item(value, example, source) AS
    CASE
        WHEN typeof(value) = typeof(example) OR value IS NULL THEN cast_to_type(value, example)
        WHEN typeof(example) LIKE 'ENUM%' THEN try(cast_to_type(value::VARCHAR, example))
        WHEN try(cast_to_type(value::VARCHAR, example)) IS NULL
            OR try_cast(value::VARCHAR AS DOUBLE)
                <> try(cast_to_type(value::VARCHAR, example)::VARCHAR::DOUBLE)
        THEN _knn_fail(
            source || ' holds ' || _knn_shown(value) || ', but the items have type ' || typeof(example)
            || '; give values of that type'
        )
        -- The number 7.0 is the code '7'.
        WHEN regexp_matches(typeof(value), '^(FLOAT|DOUBLE|DECIMAL)')
        THEN cast_to_type(_knn_bin_edge(value), example)
        ELSE cast_to_type(value::VARCHAR, example)
    END;

-- The problem with the column that `argument` names, given the `names` of all columns, or NULL.
CREATE OR REPLACE MACRO _apriori_column_problem(argument, name, names) AS
    CASE len(list_filter(names, lambda _apriori_name: lower(_apriori_name) = lower(name)))
        WHEN 1 THEN NULL
        WHEN 0 THEN _knn_unknown_problem(argument, name, names)
        ELSE argument || ' is ' || _knn_shown(name) || ', which names several columns; rename one of them'
    END;

-- The lines of a table whose column `item` holds items, or lists of them.
CREATE OR REPLACE MACRO _apriori_named_lines(data, basket, item) AS TABLE
WITH
    _apriori_problem AS (
        SELECT coalesce(
            _apriori_column_problem('basket', basket, s.names),
            _apriori_column_problem('item', item, s.names),
            CASE WHEN basket IS NULL AND s.item_type NOT LIKE '%]' THEN
                'item column ' || _knn_quoted(item) || ' has type ' || s.item_type || ', not a list; '
                || 'name the column that identifies each basket with basket :='
            END
        ) AS message
        FROM (
            SELECT
                list(c.name ORDER BY c.position ASC) AS names,
                max(c.type) FILTER (lower(c.name) = lower(item)) AS item_type
            FROM _apriori_columns(data) AS c
        ) AS s
    ),
    -- The first column that matches. The row number comes last: it names the baskets when `basket` is NULL,
    -- and stands in for a column that is not found, so that the refusal is ours and not the binder's.
    _apriori_picked AS NOT MATERIALIZED (
        SELECT
            struct_extract(
                row(UNPACK(COLUMNS(lambda _apriori_c: lower(_apriori_c) IN (lower(basket), '_apriori_row')))), 1
            ) AS id,
            struct_extract(
                row(UNPACK(COLUMNS(lambda _apriori_c: lower(_apriori_c) IN (lower(item), '_apriori_row')))), 1
            ) AS held
        FROM (SELECT *, row_number() OVER () AS _apriori_row FROM query_table(data))
    ),
    _apriori_checked AS NOT MATERIALIZED (
        SELECT
            CASE
                WHEN _apriori_is_missing(p.id) THEN _knn_fail(
                    'basket column ' || _knn_quoted(basket)
                    || ' is NULL on some lines; fill it in or leave those lines out'
                )
                ELSE p.id
            END AS id,
            typeof(p.held) LIKE '%]' AS is_list,
            struct_extract({'one': p.held, 'many': NULL}, if(typeof(p.held) LIKE '%]', 'many', 'one')) AS one,
            _apriori_as_list(p.held) AS many
        FROM _apriori_picked AS p
    )
SELECT NULL AS basket, NULL AS item
FROM _apriori_problem AS p
WHERE _apriori_refuse_if(p.message)
UNION ALL
SELECT c.id, c.one FROM _apriori_checked AS c WHERE NOT c.is_list
UNION ALL
SELECT c.id, unnest(CASE WHEN len(c.many) > 0 THEN c.many[:] ELSE [NULL] END)
FROM _apriori_checked AS c
WHERE c.is_list;

-- Any form of baskets as lines of (basket, item). Every basket has a line, with a NULL item if need be.
-- Without `basket`, each row is a basket, named by its position from 1. `known` is for recommending.
--   FROM _apriori_lines('order_lines', 'order_id', 'sku')
CREATE OR REPLACE MACRO _apriori_lines(data, basket, item, known := NULL) AS TABLE
WITH
    _apriori_as_named AS NOT MATERIALIZED (FROM _apriori_named_lines(data, basket::VARCHAR, item::VARCHAR)),
    _apriori_as_wide AS NOT MATERIALIZED (FROM _apriori_wide_lines(data)),
    _apriori_as_wide_in AS NOT MATERIALIZED (FROM _apriori_wide_lines_in(data, known))
FROM query_table(
    CASE
        WHEN lower(basket::VARCHAR) = lower(item::VARCHAR) THEN _knn_fail(
            'basket and item are both ' || _knn_shown(item) || '; name two different columns'
        )
        WHEN item IS NOT NULL THEN '_apriori_as_named'
        WHEN basket IS NOT NULL THEN _knn_fail(
            'basket is ' || _knn_shown(basket) || ' but item is not given; '
            || 'name the column of items with item :=, or give neither for a wide table'
        )
        WHEN known IS NULL THEN '_apriori_as_wide'
        ELSE '_apriori_as_wide_in'
    END
);
