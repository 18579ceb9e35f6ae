-- The compiled twin of _apriori_frequent. Baskets that do not fit in memory together are mined in blocks, by
-- the two-pass partition method: an itemset that reaches min_count in all blocks together reaches
-- min_count / blocks in one of them. So the blocks' own frequent itemsets are the only candidates.

-- How many blocks memory_limit calls for. The bytes per line and per basket cover the copies that DuckDB makes
-- on the way to a UDF and leave it room to work. The cap keeps a block within Arrow's 32-bit offsets.
CREATE OR REPLACE MACRO _apriori_block_count(lines, baskets) AS
    1 + (48 * lines::BIGINT + 200 * least(baskets, lines)::BIGINT)
        // least(parse_formatted_bytes(current_setting('memory_limit')), 16_000_000_000)::BIGINT;

-- The count that an itemset must have in one of `blocks` blocks to have `min_count` in all of them.
CREATE OR REPLACE MACRO _apriori_local_count(min_count, blocks) AS (min_count::BIGINT + blocks - 1) // blocks;

-- One row: the number of `blocks`, the census's `min_count`, and the `local_count` that applies in a block.
CREATE OR REPLACE MACRO _apriori_plan(census) AS TABLE
SELECT p.blocks, p.min_count, _apriori_local_count(p.min_count, p.blocks) AS local_count
FROM (
    SELECT c.min_count, _apriori_block_count(c.lines, c.baskets) AS blocks FROM query_table(census) AS c
) AS p;

-- One row per basket that holds any item of the census: its `block`, from 0, and its `codes`. Blocks are dealt
-- by hash so that each is a fair sample. One of December's orders alone would give far too many candidates.
CREATE OR REPLACE MACRO _apriori_blocks(lines, census, plan) AS TABLE
SELECT
    (hash(l.basket) % (SELECT p.blocks::UBIGINT FROM query_table(plan) AS p))::INTEGER AS block,
    list(l.code) AS codes
FROM _apriori_coded(lines, census) AS l
GROUP BY l.basket;

-- The baskets of the block that the one row of `loop` calls `next`, as one list. Written with `=`, the
-- filter would become a join that builds its hash table on every block at once.
CREATE OR REPLACE MACRO _apriori_next_block(blocks, loop) AS (
    SELECT list(b.codes)
    FROM query_table(blocks) AS b
    WHERE list_contains((SELECT [l.next] FROM query_table(loop) AS l), b.block)
);

-- The first pass: each block's frequent itemsets, as `codes` and `count`. Nothing if there is only one block.
-- The recursion is a loop, which keeps one block in memory at a time. GROUP BY would hold them all.
CREATE OR REPLACE MACRO _apriori_first_pass(blocks, plan, max_len, most) AS TABLE
WITH RECURSIVE _apriori_mined AS (
    SELECT 0 AS next, NULL::STRUCT(codes INTEGER[], count BIGINT)[] AS found
    FROM query_table(plan) AS p
    WHERE p.blocks > 1
    UNION ALL
    SELECT m.next + 1, coalesce(
        _apriori_mine(
            _apriori_next_block(blocks, '_apriori_mined'),
            p.local_count, max_len, most, current_setting('threads')
        ),
        _apriori_too_many(most, 'frequent itemsets in one block of the baskets')
    )
    FROM _apriori_mined AS m, query_table(plan) AS p
    WHERE m.next < p.blocks
)
SELECT unnest(m.found, max_depth := 2) FROM _apriori_mined AS m;

-- The second pass: the `count` over all blocks of each itemset in the column `codes` of `candidates`.
CREATE OR REPLACE MACRO _apriori_second_pass(blocks, plan, candidates) AS TABLE
WITH RECURSIVE _apriori_matched AS (
    SELECT 0 AS next, NULL::STRUCT(codes INTEGER[], count BIGINT)[] AS found
    WHERE EXISTS (FROM query_table(candidates))
    UNION ALL
    SELECT m.next + 1, _apriori_count(
        _apriori_next_block(blocks, '_apriori_matched'),
        (SELECT list(c.codes) FROM query_table(candidates) AS c),
        current_setting('threads')
    )
    FROM _apriori_matched AS m, query_table(plan) AS p
    WHERE m.next < p.blocks
)
SELECT s.codes, sum(s.count)::BIGINT AS count
FROM (SELECT unnest(m.found, max_depth := 2) FROM _apriori_matched AS m) AS s
GROUP BY s.codes;

CREATE OR REPLACE MACRO _apriori_frequent(lines, census, max_len, most) AS TABLE
WITH
    _apriori_the_plan AS MATERIALIZED (FROM _apriori_plan(census)),
    _apriori_the_blocks AS MATERIALIZED (FROM _apriori_blocks(lines, census, '_apriori_the_plan')),
    _apriori_whole AS (
        SELECT _apriori_mine(b.baskets, p.min_count, max_len, most, current_setting('threads')) AS found
        FROM (
            SELECT list(b.codes) AS baskets
            FROM _apriori_the_blocks AS b
            WHERE (SELECT p.blocks = 1 FROM _apriori_the_plan AS p)
        ) AS b, _apriori_the_plan AS p
    ),
    -- Where a block did not report an itemset, it had less than the local count there.
    _apriori_reported AS MATERIALIZED (
        SELECT r.codes, r.count, r.blocks = p.blocks AS is_exact
        FROM (
            SELECT f.codes, sum(f.count)::BIGINT AS count, count(*) AS blocks
            FROM _apriori_first_pass(
                '_apriori_the_blocks', '_apriori_the_plan', max_len, _apriori_working_limit(most)
            ) AS f
            GROUP BY f.codes
        ) AS r, _apriori_the_plan AS p
        WHERE r.count + (p.blocks - r.blocks) * (p.local_count - 1) >= p.min_count
    ),
    _apriori_doubtful AS MATERIALIZED (SELECT r.codes FROM _apriori_reported AS r WHERE NOT r.is_exact),
    _apriori_settled AS MATERIALIZED (
        SELECT r.codes, r.count FROM _apriori_reported AS r WHERE r.is_exact
        UNION ALL
        SELECT s.codes, s.count
        FROM _apriori_second_pass('_apriori_the_blocks', '_apriori_the_plan', '_apriori_doubtful') AS s
        WHERE s.count >= (SELECT p.min_count FROM _apriori_the_plan AS p)
    )
SELECT unnest(w.found, max_depth := 2)
FROM _apriori_whole AS w
-- A filter, since coalesce() would copy every itemset.
WHERE CASE WHEN w.found IS NULL THEN _apriori_too_many(most, 'frequent itemsets') ELSE true END
UNION ALL
FROM _apriori_in_order('_apriori_settled', most);
