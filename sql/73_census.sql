-- What mining needs to know before it starts: its threshold, and a code for each item.

-- A threshold as a DOUBLE, rounded once. A DECIMAL that is cast directly can be rounded twice.
CREATE OR REPLACE MACRO _apriori_threshold(value) AS value::VARCHAR::DOUBLE;

-- The least count whose share of `baskets` reaches `support`. The product alone can be one too high:
-- 0.14 * 50 is 7.000000000000001, while 7 / 50 is exactly the double that 0.14 is.
CREATE OR REPLACE MACRO _apriori_least_count(support, baskets) AS
    greatest(
        1,
        round(support * baskets)::BIGINT + (round(support * baskets) / greatest(baskets, 1) < support)::INTEGER
    );

-- One row: the number of `baskets` in a table of lines, and the `min_count` in force.
CREATE OR REPLACE MACRO _apriori_bar(lines, min_support, min_count) AS TABLE
SELECT
    s.baskets,
    coalesce(min_count::BIGINT, _apriori_least_count(_apriori_threshold(min_support), s.baskets)) AS min_count
FROM (SELECT count(DISTINCT l.basket) AS baskets FROM query_table(lines) AS l) AS s;

-- One row about a table of lines: `baskets`, the `min_count` in force, the `items` that may reach it (sorted;
-- an item's code is its position here) and the number of `lines` that they are on.
CREATE OR REPLACE MACRO _apriori_census(lines, min_support, min_count) AS TABLE
WITH
    -- Repeats within a basket are counted too. That only lets in more candidates, and is much cheaper.
    _apriori_item_lines AS (SELECT l.item, count(*) AS count FROM query_table(lines) AS l GROUP BY l.item)
SELECT
    any_value(b.baskets) AS baskets,
    any_value(b.min_count) AS min_count,
    list_sort(list(i.item) FILTER (i.count IS NOT NULL), 'ASC') AS items,
    coalesce(sum(i.count), 0)::BIGINT AS lines
FROM _apriori_bar(lines, min_support, min_count) AS b
LEFT JOIN _apriori_item_lines AS i ON i.count >= b.min_count AND NOT _apriori_is_missing(i.item);

-- The lines whose items are in the census, as (basket, code).
CREATE OR REPLACE MACRO _apriori_coded(lines, census) AS TABLE
SELECT l.basket, c.code
FROM query_table(lines) AS l
JOIN (
    SELECT unnest(c.items) AS item, generate_subscripts(c.items, 1)::INTEGER AS code
    FROM query_table(census) AS c
) AS c ON c.item = l.item;

-- A list of codes as the items that they stand for.
CREATE OR REPLACE MACRO _apriori_decoded(codes, items) AS [items[_apriori_code] FOR _apriori_code IN codes];

-- One row that explains an empty result: the `item` that is in the most baskets (NULL if there is none), its
-- `count`, the number of `baskets` and the `min_count` in force.
CREATE OR REPLACE MACRO _apriori_commonest(
    data, basket := NULL, item := NULL, min_support := 0.01, min_count := NULL
) AS TABLE
WITH
    _apriori_all_lines AS MATERIALIZED (FROM _apriori_lines(data, basket, item)),
    _apriori_item_lines AS MATERIALIZED (
        FROM (SELECT l.item, count(*) AS count FROM _apriori_all_lines AS l GROUP BY l.item) AS i
        WHERE NOT _apriori_is_missing(i.item)
    ),
    -- Counting distinct baskets is slow, so it is done only for the items that have enough lines to win.
    _apriori_to_beat AS (
        SELECT count(DISTINCT l.basket) AS count
        FROM _apriori_all_lines AS l
        WHERE l.item = (SELECT arg_max(i.item, i.count) FROM _apriori_item_lines AS i)
    ),
    _apriori_winner AS (
        SELECT l.item, count(DISTINCT l.basket) AS count
        FROM _apriori_all_lines AS l
        SEMI JOIN (FROM _apriori_item_lines AS i WHERE i.count >= (FROM _apriori_to_beat)) AS i
            ON i.item = l.item
        GROUP BY l.item
        ORDER BY 2 DESC, l.item ASC
        LIMIT 1
    )
SELECT w.item::VARCHAR AS item, coalesce(w.count, 0) AS count, b.baskets, b.min_count
FROM _apriori_bar('_apriori_all_lines', min_support, min_count) AS b
LEFT JOIN _apriori_winner AS w ON true;
