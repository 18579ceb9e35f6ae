-- Baskets in any of their three forms, read as lines of (basket, item).

-- The position, name and type of each column of a table.
CREATE OR REPLACE MACRO _apriori_columns(data) AS TABLE
SELECT row_number() OVER () AS position, _apriori_d.column_name AS name, _apriori_d.column_type AS type
FROM (DESCRIBE FROM query_table(data)) AS _apriori_d;

-- False, or a refusal if `problem` is not NULL. It guards a branch of UNION ALL that yields no rows: the one place
-- where a check on the data still runs when the other branches turn out to be empty.
CREATE OR REPLACE MACRO _apriori_refuse_if(problem) AS CASE WHEN problem IS NULL THEN false ELSE _knn_fail(problem) END;

-- Whether a value is missing. NaN is, like NULL.
CREATE OR REPLACE MACRO _apriori_is_missing(value) AS
    value IS NULL OR (typeof(value) IN ('FLOAT', 'DOUBLE') AND value::VARCHAR LIKE '%nan');

-- `value`, which comes from `source`, in the type of the item `example`. Refuses it if it has no such form or
-- would be rounded, except that a value outside an ENUM is only an unknown item, NULL.
CREATE OR REPLACE MACRO _apriori_as_item(value, example, source) AS
    CASE
        WHEN typeof(value) = typeof(example) OR value IS NULL THEN cast_to_type(value, example)
        WHEN typeof(example) LIKE 'ENUM%' THEN try(cast_to_type(value::VARCHAR, example))
        WHEN try(cast_to_type(value::VARCHAR, example)) IS NULL
            OR try_cast(value::VARCHAR AS DOUBLE) <> try(cast_to_type(value::VARCHAR, example)::VARCHAR::DOUBLE)
        THEN _knn_fail(
            source || ' holds ' || _knn_shown(value) || ', but the items have type ' || typeof(example)
            || '; give values of that type'
        )
        -- The number 7.0 is the code '7'.
        WHEN regexp_matches(typeof(value), '^(FLOAT|DOUBLE|DECIMAL)') THEN cast_to_type(_knn_bin_edge(value), example)
        ELSE cast_to_type(value::VARCHAR, example)
    END;

-- A cell's text as the number to bin it by, or NULL if its type is not numeric.
CREATE OR REPLACE MACRO _apriori_number(text, type) AS
    CASE
        WHEN type = 'TIMESTAMP WITH TIME ZONE' THEN epoch_us(try_cast(text AS TIMESTAMPTZ))
        WHEN type = 'DATE' OR type LIKE 'TIMESTAMP%' THEN epoch_us(try_cast(text AS TIMESTAMP))
        ELSE try_cast(text AS DOUBLE)
    END;

-- A wide table's cells: basket (the row's position), name, type, and either `number` with its `text`, or
-- the finished `item`. A missing value or a false boolean has neither number nor item.
CREATE OR REPLACE MACRO _apriori_cells(data) AS TABLE
WITH
    _apriori_kinds AS (
        SELECT
            c.position,
            c.name,
            c.type,
            CASE
                WHEN regexp_matches(c.type, '^(STRUCT|MAP|UNION|TUPLE)\(|\]$') THEN _knn_fail(
                    'column ' || _knn_quoted(c.name) || ' has type ' || c.type
                    || ', which a wide table cannot hold; name it as item := if it lists the items, or leave it out'
                )
                ELSE regexp_matches(c.type, '^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|BIGNUM|FLOAT|DOUBLE|DECIMAL|DATE|TIMESTAMP)')
            END AS is_number
        FROM _apriori_columns(data) AS c
    ),
    _apriori_rows AS (
        SELECT row_number() OVER () AS basket, [UNPACK(COLUMNS(t.*)::VARCHAR)] AS texts
        FROM query_table(data) AS t
    ),
    _apriori_texts AS (
        SELECT r.basket, unnest(r.texts) AS text, generate_subscripts(r.texts, 1) AS position
        FROM _apriori_rows AS r
    )
SELECT
    t.basket,
    k.name,
    k.type,
    t.text,
    CASE WHEN k.is_number THEN nullif(_apriori_number(t.text, k.type), 'nan'::DOUBLE) END AS number,
    CASE
        WHEN k.type = 'BOOLEAN' THEN CASE WHEN t.text = 'true' THEN k.name END
        WHEN NOT k.is_number THEN k.name || '=' || t.text
    END AS item
FROM _apriori_texts AS t
JOIN _apriori_kinds AS k ON k.position = t.position;

-- The lines of a wide table, its numbers cut into five equal-frequency bins.
CREATE OR REPLACE MACRO _apriori_wide_lines(data) AS TABLE
WITH
    _apriori_all_cells AS MATERIALIZED (FROM _apriori_cells(data)),
    _apriori_cuts AS (
        SELECT c.name, unnest(_knn_bin_cuts(list(c.number), 5)) AS number
        FROM _apriori_all_cells AS c
        WHERE c.number IS NOT NULL
        GROUP BY c.name
    ),
    _apriori_written_cuts AS (
        SELECT c.name, c.number, min(c.text) AS text
        FROM _apriori_all_cells AS c
        SEMI JOIN _apriori_cuts AS cut ON cut.name = c.name AND cut.number = c.number
        GROUP BY c.name, c.number
    ),
    _apriori_edges AS (
        SELECT w.name, list(w.number ORDER BY w.number ASC) AS cuts, list(w.text ORDER BY w.number ASC) AS texts
        FROM _apriori_written_cuts AS w
        GROUP BY w.name
    ),
    _apriori_bins AS (
        SELECT
            e.name,
            e.cuts,
            [e.name || '=' || _knn_bin_label(_apriori_bin, e.texts) FOR _apriori_bin IN range(1, len(e.cuts) + 2)]
                AS items
        FROM _apriori_edges AS e
    )
SELECT c.basket, coalesce(c.item, b.items[_knn_bin(c.number, b.cuts)]) AS item
FROM _apriori_all_cells AS c
LEFT JOIN _apriori_bins AS b ON b.name = c.name;

-- The lines of a wide table in terms of the items that the table `known` has in its column `item`. New rows
-- must meet rules in the bins that the rules were mined in, whatever their own quantiles are.
CREATE OR REPLACE MACRO _apriori_wide_lines_in(data, known) AS TABLE
WITH
    -- `rest` is what follows the column's name: '', '=value' or '=(low, high]'.
    _apriori_traced AS MATERIALIZED (
        SELECT k.item, c.name, c.type, k.item[length(c.name) + 1:] AS rest
        FROM (SELECT k.item::VARCHAR AS item FROM query_table(known) AS k) AS k
        JOIN _apriori_columns(data) AS c ON starts_with(lower(k.item) || '=', lower(c.name) || '=')
    ),
    _apriori_intervals AS (
        SELECT
            t.name,
            t.item,
            CASE WHEN t.edges[1] <> '-inf' THEN _apriori_number(t.edges[1], t.type) END AS low,
            CASE WHEN t.edges[2] <> 'inf' THEN _apriori_number(t.edges[2], t.type) ELSE 'inf' END AS high
        FROM (SELECT t.*, string_split(t.rest[3:-2], ', ') AS edges FROM _apriori_traced AS t) AS t
        WHERE starts_with(t.rest, '=(')
    )
SELECT NULL AS basket, NULL AS item
FROM (SELECT min(k.item::VARCHAR) AS item FROM query_table(known) AS k) AS k
WHERE _apriori_refuse_if(CASE WHEN NOT EXISTS (FROM _apriori_traced) THEN
    'the rules hold items such as ''' || k.item || ''', none of which comes from a column of data; '
    || 'name the column of items with item :='
END)
UNION ALL
SELECT c.basket, coalesce(t.item, i.item)
FROM _apriori_cells(data) AS c
LEFT JOIN _apriori_traced AS t ON t.name || t.rest = c.item
LEFT JOIN _apriori_intervals AS i ON i.name = c.name AND coalesce(c.number > i.low, true) AND c.number <= i.high;

-- The problem with the column that `argument` names, given the names of all columns, or NULL.
CREATE OR REPLACE MACRO _apriori_column_problem(argument, name, names) AS
    CASE len(list_filter(names, lambda _apriori_name: lower(_apriori_name) = lower(name::VARCHAR)))
        WHEN 1 THEN NULL
        WHEN 0 THEN argument || ' is ' || '''' || name || ''', but there is no such column; use one of '
            || array_to_string(names[:30], ', ')
        ELSE argument || ' is ' || _knn_shown(name) || ', which names several columns; rename one of them'
    END;

-- The lines of a table whose column `item` holds items, or lists of them.
CREATE OR REPLACE MACRO _apriori_named_lines(data, basket, item) AS TABLE
WITH
    _apriori_problem AS (
        SELECT coalesce(
            _apriori_column_problem('basket', basket, list(c.name ORDER BY c.position ASC)),
            _apriori_column_problem('item', item, list(c.name ORDER BY c.position ASC)),
            max(
                'item column ' || _knn_quoted(c.name) || ' has type ' || c.type || ', not a list; '
                || 'name the column that identifies each basket with basket :='
            ) FILTER (basket IS NULL AND lower(c.name) = lower(item::VARCHAR) AND c.type NOT LIKE '%]')
        ) AS message
        FROM _apriori_columns(data) AS c
    ),
    -- The last column stands in for one that is not found, so that the refusal is ours and not the binder's.
    _apriori_picked AS NOT MATERIALIZED (
        SELECT
            struct_extract(row(UNPACK(COLUMNS(lambda _apriori_c: lower(_apriori_c) IN (lower(basket::VARCHAR), '_apriori_row')))), 1)
                AS id,
            struct_extract(row(UNPACK(COLUMNS(lambda _apriori_c: lower(_apriori_c) IN (lower(item::VARCHAR), '_apriori_row')))), 1)
                AS held
        FROM (SELECT *, row_number() OVER () AS _apriori_row FROM query_table(data))
    ),
    _apriori_checked AS NOT MATERIALIZED (
        SELECT
            CASE
                WHEN _apriori_is_missing(p.id) THEN _knn_fail(
                    'basket column ' || _knn_quoted(basket::VARCHAR)
                    || ' is NULL on some lines; fill it in or leave those lines out'
                )
                ELSE p.id
            END AS id,
            typeof(p.held) LIKE '%]' AS is_list,
            struct_extract({'one': p.held, 'many': NULL}, if(typeof(p.held) LIKE '%]', 'many', 'one')) AS one,
            struct_extract({'one': [p.held], 'many': p.held}, if(typeof(p.held) LIKE '%]', 'many', 'one')) AS many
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
-- Without `basket`, each row is a basket, named by its position from 1.
--   FROM _apriori_lines('order_lines', 'order_id', 'sku')
CREATE OR REPLACE MACRO _apriori_lines(data, basket, item, known := NULL) AS TABLE
WITH
    _apriori_as_named AS NOT MATERIALIZED (FROM _apriori_named_lines(data, basket, item)),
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
