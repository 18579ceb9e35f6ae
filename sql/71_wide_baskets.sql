-- A wide table as baskets: each row is one, and its items are `column=value`, or `column` for a true boolean.

-- The position, name and type of each column of a table.
CREATE OR REPLACE MACRO _apriori_columns(data) AS TABLE
SELECT row_number() OVER () AS position, d.column_name AS name, d.column_type AS type
FROM (DESCRIBE FROM query_table(data)) AS d;

-- A wide table's cells: basket (the row's position), name, text, and either the `number` to bin or the
-- finished `item`. A missing value or a false boolean has neither.
-- Every cell goes through text, because an expression per column would take seconds to bind on 2,000 of them.
CREATE OR REPLACE MACRO _apriori_cells(data) AS TABLE
WITH
    _apriori_kinds AS (
        SELECT
            c.position,
            c.name,
            _knn_family(c.type) AS family,
            CASE _knn_kind(_knn_family(c.type))
                WHEN 'numeric' THEN true
                WHEN 'nominal' THEN false
                ELSE _knn_fail(
                    'column ' || _knn_quoted(c.name) || ' has type ' || c.type || ', which a wide table '
                    || 'cannot hold; name it with item := if it lists the items, or leave it out'
                )
            END AS is_number
        FROM _apriori_columns(data) AS c
    ),
    _apriori_rows AS (
        SELECT row_number() OVER () AS basket, [UNPACK(COLUMNS(*)::VARCHAR)] AS texts FROM query_table(data)
    ),
    _apriori_texts AS (
        SELECT r.basket, unnest(r.texts) AS text, generate_subscripts(r.texts, 1) AS position
        FROM _apriori_rows AS r
    )
SELECT
    t.basket,
    k.name,
    t.text,
    CASE WHEN k.is_number THEN nullif(_knn_parsed_number(t.text, k.family), 'nan'::DOUBLE) END AS number,
    CASE
        WHEN k.family = 'boolean' THEN CASE WHEN t.text = 'true' THEN k.name END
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
        SELECT
            w.name,
            list(w.number ORDER BY w.number ASC) AS cuts,
            list(w.text ORDER BY w.number ASC) AS texts
        FROM _apriori_written_cuts AS w
        GROUP BY w.name
    ),
    _apriori_bins AS (
        SELECT
            e.name,
            e.cuts,
            [
                e.name || '=' || _knn_bin_label(_apriori_bin, e.texts)
                FOR _apriori_bin IN range(1, len(e.cuts) + 2)
            ] AS items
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
        SELECT k.item, c.name, _knn_family(c.type) AS family, k.item[length(c.name) + 1:] AS rest
        FROM (SELECT k.item::VARCHAR AS item FROM query_table(known) AS k) AS k
        JOIN _apriori_columns(data) AS c ON starts_with(lower(k.item) || '=', lower(c.name) || '=')
    ),
    _apriori_intervals AS (
        SELECT
            t.name,
            t.item,
            CASE WHEN t.edges[1] <> '-inf' THEN _knn_parsed_number(t.edges[1], t.family) END AS low,
            CASE WHEN t.edges[2] <> 'inf' THEN _knn_parsed_number(t.edges[2], t.family) ELSE 'inf' END AS high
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
LEFT JOIN _apriori_intervals AS i
    ON i.name = c.name AND coalesce(c.number > i.low, true) AND c.number <= i.high;
