-- Finding an itemset's subsets by join, for closed and maximal itemsets and for rules.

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

-- The fingerprints of every subset of an itemset, given its codes.
CREATE OR REPLACE MACRO _apriori_subset_prints(codes) AS
    list_reduce(
        [[_apriori_print(_apriori_code)] FOR _apriori_code IN codes],
        lambda _apriori_so_far, _apriori_new: _apriori_so_far || _apriori_new
            || [xor(_apriori_old, _apriori_new[1]) FOR _apriori_old IN _apriori_so_far]
    );
