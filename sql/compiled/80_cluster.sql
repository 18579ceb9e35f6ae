-- The partition method across machines: knnsql.distributed runs each of these steps as a task. An itemset that is
-- frequent in all blocks of baskets together is frequent in one of them, so the first pass mines each block and
-- the second counts what any block found.

-- One row: the arguments with their defaults, the `most` itemsets to examine, and how many may be `kept`.
CREATE OR REPLACE MACRO _apriori_request(
    what, min_support := 0.01, min_count := NULL, max_len := NULL, max_results := 10000000, kind := 'frequent'
) AS TABLE
SELECT
    _apriori_threshold(min_support),
    min_count::BIGINT,
    _apriori_longest(max_len),
    _apriori_working_limit(max_results) AS most,
    if(what = 'itemsets' AND kind = 'frequent', max_results::BIGINT, most) AS kept;

-- The lines of a piece of the data, each with its basket's `block`. Where each row is a basket, `rows_before`
-- keeps those of different pieces apart.
CREATE OR REPLACE MACRO _apriori_dealt(piece, basket, item, rows_before, blocks) AS TABLE
WITH
    _apriori_by_name AS NOT MATERIALIZED (FROM _apriori_lines(piece, basket, item)),
    _apriori_by_position AS NOT MATERIALIZED (
        SELECT l.basket + rows_before AS basket, l.item FROM _apriori_by_name AS l
    )
SELECT (hash(l.basket) % blocks::UBIGINT)::USMALLINT AS block, l.basket, l.item
FROM query_table(if(basket IS NULL, '_apriori_by_position', '_apriori_by_name')) AS l;

-- The census of one of `blocks` blocks.
CREATE OR REPLACE MACRO _apriori_block_census(lines, min_support, min_count, blocks) AS TABLE
FROM _apriori_census(lines, min_support, _apriori_local_count(min_count, blocks));

-- The census of all blocks, from each one's own. Its items are those that any block found frequent.
CREATE OR REPLACE MACRO _apriori_merged_census(censuses, min_support, min_count) AS TABLE
SELECT
    sum(c.baskets)::BIGINT AS baskets,
    coalesce(min_count::BIGINT, _apriori_least_count(_apriori_threshold(min_support), sum(c.baskets))) AS min_count,
    list_sort(list_distinct(flatten(list(c.items))), 'ASC') AS items,
    sum(c.lines)::BIGINT AS lines
FROM query_table(censuses) AS c;

-- A block's baskets as lists of `codes`, which both passes read.
CREATE OR REPLACE MACRO _apriori_block_baskets(lines, census) AS TABLE
WITH _apriori_one_block AS (SELECT 1 AS blocks)
SELECT b.codes FROM _apriori_blocks(lines, census, '_apriori_one_block') AS b;

-- The first pass over one of `blocks` blocks: `codes` and `count`, or one row of NULLs if there are over `most`.
CREATE OR REPLACE MACRO _apriori_block_itemsets(baskets, min_count, blocks, max_len, most) AS TABLE
SELECT unnest(coalesce(m.found, [NULL]), max_depth := 2)
FROM (
    SELECT _apriori_mine(
        list(b.codes), _apriori_local_count(min_count, blocks), max_len, most, current_setting('threads')
    ) AS found
    FROM query_table(baskets) AS b
) AS m;

-- Each itemset that a first pass reported. Its `count` is exact if all of them did.
CREATE OR REPLACE MACRO _apriori_candidates(reports, blocks, most) AS TABLE
SELECT r.codes, sum(r.count)::BIGINT AS count, count(*) = blocks AS is_exact
FROM query_table(reports) AS r
WHERE CASE
    WHEN r.count IS NOT NULL THEN true
    ELSE _apriori_too_many(most, 'frequent itemsets' || if(blocks = 1, '', ' in one block of the baskets'))
END
GROUP BY r.codes;

-- The candidates that need a second pass.
CREATE OR REPLACE MACRO _apriori_doubtful_candidates(candidates) AS TABLE
SELECT c.codes FROM query_table(candidates) AS c WHERE NOT c.is_exact;

-- The second pass over one block: the `count` of each of the `doubtful` candidates.
CREATE OR REPLACE MACRO _apriori_block_counts(baskets, doubtful) AS TABLE
WITH
    _apriori_one_block AS (SELECT 1 AS blocks),
    _apriori_in_block AS NOT MATERIALIZED (SELECT 0 AS block, b.codes FROM query_table(baskets) AS b)
FROM _apriori_second_pass('_apriori_in_block', '_apriori_one_block', doubtful);

-- The frequent itemsets, as `codes` and `count`, from the `counts` of every block.
CREATE OR REPLACE MACRO _apriori_settled_candidates(counts, candidates, census) AS TABLE
FROM (
    SELECT c.codes, c.count FROM query_table(candidates) AS c WHERE c.is_exact
    UNION ALL
    SELECT s.codes, sum(s.count)::BIGINT FROM query_table(counts) AS s GROUP BY s.codes
) AS s
WHERE s.count >= (SELECT c.min_count FROM query_table(census) AS c);
