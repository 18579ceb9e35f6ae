-- Frequent, closed and maximal itemsets.

-- The counted itemsets that have no superset among them with the same count or, if `maximal`, with any count.
-- It is enough to look at supersets with one item more.
CREATE OR REPLACE MACRO _apriori_condensed(counted, maximal, max_results) AS TABLE
WITH
    _apriori_sets AS MATERIALIZED (FROM _apriori_printed(counted)),
    _apriori_subsets AS (
        SELECT xor(s.print, _apriori_print(s.code)) AS print, s.count
        FROM _apriori_members('_apriori_sets') AS s
    ),
    _apriori_kept AS MATERIALIZED (
        SELECT s.position, s.codes, s.count
        FROM _apriori_sets AS s
        ANTI JOIN _apriori_subsets AS u ON u.print = s.print AND (maximal OR u.count = s.count)
    )
SELECT k.codes, k.count
FROM _apriori_kept AS k
WHERE _apriori_within('_apriori_kept', max_results, 'itemsets')
ORDER BY k.position ASC;

-- The result of apriori_itemsets, from a census and all frequent itemsets in their standard order.
CREATE OR REPLACE MACRO _apriori_itemsets_from(
    counted, census, kind := 'frequent', max_results := 10000000
) AS TABLE
WITH _apriori_fewer AS NOT MATERIALIZED (
    FROM _apriori_condensed(counted, kind = 'maximal', max_results::BIGINT)
)
SELECT _apriori_decoded(s.codes, c.items) AS itemset, s.count, s.count::DOUBLE / c.baskets AS support
FROM query_table(if(kind = 'frequent', counted, '_apriori_fewer')) AS s, query_table(census) AS c;

-- The `max_len` in force.
CREATE OR REPLACE MACRO _apriori_longest(max_len) AS coalesce(max_len::BIGINT, 1000000000);

-- The sets of items that occur together in at least `min_support` of the baskets, or `min_count` of them.
--   support = count / baskets
-- Gives itemset (a sorted list), count and support: shortest first, then commonest first, then by item.
--   FROM apriori_itemsets('order_lines', basket := 'order_id', item := 'sku', min_support := 0.02)
CREATE OR REPLACE MACRO apriori_itemsets(
    data, basket := NULL, item := NULL, min_support := 0.01, min_count := NULL, max_len := NULL,
    max_results := 10000000, kind := 'frequent'
) AS TABLE
WITH
    _apriori_the_data AS NOT MATERIALIZED (
        FROM query_table(_knn_unless(
            coalesce(
                _apriori_limits_problem(min_support, min_count, max_len, max_results),
                _knn_choice_problem('kind', kind, ['frequent', 'closed', 'maximal'])
            ),
            data
        ))
    ),
    _apriori_the_lines AS MATERIALIZED (FROM _apriori_lines('_apriori_the_data', basket, item)),
    _apriori_the_census AS MATERIALIZED (FROM _apriori_census('_apriori_the_lines', min_support, min_count)),
    _apriori_the_itemsets AS NOT MATERIALIZED (
        FROM _apriori_frequent(
            '_apriori_the_lines', '_apriori_the_census', _apriori_longest(max_len),
            if(kind = 'frequent', max_results::BIGINT, _apriori_working_limit(max_results))
        )
    )
FROM _apriori_itemsets_from('_apriori_the_itemsets', '_apriori_the_census', kind, max_results);

COMMENT ON MACRO TABLE apriori_itemsets IS
    'Frequent, closed or maximal itemsets of lines, a list column or a wide table: itemset, count, support.';
