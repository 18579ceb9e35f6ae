-- What mining needs to know before it starts: its limits, its threshold and a code for each item.

-- The problem with the arguments that itemsets and rules share, or NULL.
CREATE OR REPLACE MACRO _apriori_limits_problem(min_support, min_count, max_len, max_results) AS
    coalesce(
        _knn_share_problem('min_support', min_support),
        _knn_count_problem('min_count', coalesce(min_count::VARCHAR, '1'), 1, 1000000000000),
        _knn_count_problem('max_len', coalesce(max_len::VARCHAR, '1'), 1, 1000000000),
        _knn_count_problem('max_results', max_results, 1, 1000000000000)
    );

-- How many itemsets or rules may be examined on the way to `max_results` of them.
CREATE OR REPLACE MACRO _apriori_working_limit(max_results) AS greatest(max_results::BIGINT, 10000000);

-- Refuses a request that gives more than `most` of `what`.
CREATE OR REPLACE MACRO _apriori_too_many(most, what) AS
    _knn_fail(format(
        'there are more than {:,} {}; raise min_support (or min_count), {}set a lower max_len, or raise max_results',
        most::BIGINT,
        what,
        CASE
            WHEN what = 'rules' THEN 'raise min_confidence, set max_consequent, '
            WHEN what LIKE '%block%' THEN 'raise memory_limit, '
            ELSE ''
        END
    ));

-- `found`, unless that is more than `most` of `what`.
CREATE OR REPLACE MACRO _apriori_at_most(found, most, what) AS
    CASE WHEN found > most THEN _apriori_too_many(most, what) ELSE found END;

-- True, unless the table `result` has more than `most` rows of `what`.
CREATE OR REPLACE MACRO _apriori_within(result, most, what) AS (
    SELECT _apriori_at_most(count(*), most, what) >= 0 FROM query_table(result)
);

-- Counted itemsets in their standard order: shortest first, then commonest first, then by their codes.
CREATE OR REPLACE MACRO _apriori_in_order(counted, most) AS TABLE
SELECT s.codes, s.count
FROM query_table(counted) AS s
WHERE _apriori_within(counted, most, 'frequent itemsets')
ORDER BY len(s.codes) ASC, s.count DESC, s.codes ASC;

-- A threshold as a DOUBLE, rounded once. A DECIMAL that is cast directly can be rounded twice.
CREATE OR REPLACE MACRO _apriori_threshold(value) AS value::VARCHAR::DOUBLE;

-- The least count whose share of `baskets` reaches `support`. The product alone can be one too high:
-- 0.14 * 50 is 7.000000000000001, while 7 / 50 is exactly the double that 0.14 is.
CREATE OR REPLACE MACRO _apriori_least_count(support, baskets) AS
    greatest(1, round(support * baskets)::BIGINT + (round(support * baskets) / greatest(baskets, 1) < support)::INT);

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
    SELECT unnest(c.items) AS item, generate_subscripts(c.items, 1)::INTEGER AS code FROM query_table(census) AS c
) AS c ON c.item = l.item;

-- A list of codes as the items that they stand for.
CREATE OR REPLACE MACRO _apriori_decoded(codes, items) AS [items[_apriori_code] FOR _apriori_code IN codes];

-- 128 pseudo-random bits for a code. An itemset's fingerprint is the XOR of its codes' prints, so a subset's
-- is one XOR away, and joining on it is many times faster than on lists. The chance that any two of 10 million
-- itemsets share a fingerprint is about 1e-25.
CREATE OR REPLACE MACRO _apriori_print(code) AS (hash(code)::UHUGEINT << 64) | hash(-code)::UHUGEINT;

-- Counted itemsets, with their `position` in the table and their fingerprint, `print`.
CREATE OR REPLACE MACRO _apriori_printed(counted) AS TABLE
SELECT
    row_number() OVER ()::INTEGER AS position,
    s.codes,
    s.count,
    list_bit_xor([_apriori_print(_apriori_code) FOR _apriori_code IN s.codes]) AS print
FROM query_table(counted) AS s;

-- The table `rows`, made to look huge to the planner, so that joins stream it and build their hash tables on
-- the other side. The planner does not know that unnest multiplies rows. The second branch is always empty.
CREATE OR REPLACE MACRO _apriori_streamed(rows) AS TABLE
FROM query_table(rows)
UNION ALL BY NAME
(SELECT NULL AS _apriori_nothing FROM range(10_000_000_000_000) LIMIT (SELECT 0));

-- Each of `sets` once for each of its codes, with that `code`.
CREATE OR REPLACE MACRO _apriori_members(sets) AS TABLE
WITH _apriori_unnested AS (SELECT s.*, unnest(s.codes) AS code FROM query_table(sets) AS s)
FROM _apriori_streamed('_apriori_unnested');

-- One row that explains an empty result: the `item` that is in the most baskets (NULL if there is none), its
-- `count`, the number of `baskets` and the `min_count` in force.
CREATE OR REPLACE MACRO _apriori_commonest(data, basket := NULL, item := NULL, min_support := 0.01, min_count := NULL) AS TABLE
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
        SEMI JOIN (FROM _apriori_item_lines AS i WHERE i.count >= (FROM _apriori_to_beat)) AS i ON i.item = l.item
        GROUP BY l.item
        ORDER BY 2 DESC, l.item ASC
        LIMIT 1
    )
SELECT w.item::VARCHAR AS item, coalesce(w.count, 0) AS count, b.baskets, b.min_count
FROM _apriori_bar('_apriori_all_lines', min_support, min_count) AS b
LEFT JOIN _apriori_winner AS w ON true;
