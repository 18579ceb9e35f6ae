-- Association rules and their measures.

-- The result of apriori_rules, from a census and all frequent itemsets in their standard order.
CREATE OR REPLACE MACRO _apriori_rules_from(
    counted, census, max_results := 10000000, min_confidence := 0.5, min_lift := NULL, max_consequent := NULL,
    antecedent_in := NULL, consequent_in := NULL, redundant := true
) AS TABLE
WITH
    _apriori_sets AS MATERIALIZED (FROM _apriori_printed(counted)),
    _apriori_the_moves AS MATERIALIZED (
        FROM _apriori_moves(
            '_apriori_sets', census, _apriori_threshold(min_confidence),
            _apriori_as_list(antecedent_in), _apriori_as_list(consequent_in),
            _apriori_working_limit(max_results)
        )
    ),
    -- A CTE that is never read is never bound, so each call pays only for the steps that its options need.
    _apriori_long AS MATERIALIZED (
        FROM _apriori_grown(
            '_apriori_the_moves', '_apriori_sets', _apriori_threshold(min_confidence),
            coalesce(max_consequent::INTEGER, 64), _apriori_working_limit(max_results)
        )
    ),
    _apriori_with_one AS NOT MATERIALIZED (
        FROM _apriori_the_moves AS m WHERE antecedent_in IS NULL OR m.strangers_before + m.strangers_after = 0
    ),
    _apriori_with_more AS NOT MATERIALIZED (
        FROM _apriori_long AS r
        WHERE r.strangers_after = 0
            AND _apriori_within('_apriori_long', _apriori_working_limit(max_results), 'rules')
    ),
    _apriori_confident AS NOT MATERIALIZED (
        SELECT r.count, r.antecedent, r.antecedent_print, r.antecedent_count, r.consequent_print
        FROM query_table(
            if(try_cast(max_consequent AS INTEGER) = 1, '_apriori_with_one', '_apriori_with_more')
        ) AS r
        WHERE _apriori_within('_apriori_the_moves', _apriori_working_limit(max_results), 'rules')
    ),
    _apriori_essential AS MATERIALIZED (
        FROM _apriori_not_redundant('_apriori_confident', '_apriori_sets')
    ),
    _apriori_kept AS NOT MATERIALIZED (
        SELECT
            r.count, r.antecedent, r.antecedent_count,
            q.position AS consequent, q.count AS consequent_count, q.codes AS consequent_codes,
            r.count::DOUBLE * c.baskets / (r.antecedent_count::DOUBLE * q.count) AS lift
        FROM query_table(if(redundant::VARCHAR = 'true', '_apriori_confident', '_apriori_essential')) AS r
        JOIN _apriori_sets AS q ON q.print = r.consequent_print
            AND len(q.codes) <= coalesce(max_consequent::INTEGER, 64)
        CROSS JOIN query_table(census) AS c
        WHERE min_lift IS NULL OR lift >= _apriori_threshold(min_lift)
    ),
    _apriori_ordered AS (
        SELECT
            r.count, r.antecedent_count, r.consequent_count, r.lift,
            a.codes AS antecedent, r.consequent_codes AS consequent
        FROM _apriori_kept AS r
        JOIN _apriori_sets AS a ON a.position = r.antecedent
        WHERE _apriori_within('_apriori_kept', max_results::BIGINT, 'rules')
        ORDER BY r.lift DESC, r.antecedent ASC, r.consequent ASC
    )
SELECT
    _apriori_decoded(r.antecedent, c.items) AS antecedent,
    _apriori_decoded(r.consequent, c.items) AS consequent,
    r.count,
    r.count::DOUBLE / c.baskets AS support,
    r.count::DOUBLE / r.antecedent_count AS confidence,
    r.lift,
    (r.count::DOUBLE * c.baskets - r.antecedent_count::DOUBLE * r.consequent_count)
        / (c.baskets::DOUBLE * c.baskets) AS leverage,
    CASE
        WHEN r.count = r.antecedent_count THEN 'inf'::DOUBLE
        ELSE (c.baskets - r.consequent_count)::DOUBLE * r.antecedent_count
            / ((r.antecedent_count - r.count)::DOUBLE * c.baskets)
    END AS conviction
FROM _apriori_ordered AS r, query_table(census) AS c;

-- The rules A -> C, for A and C that make up a frequent itemset and share no item.
--   support = P(A and C)        confidence = P(C | A)                lift = confidence / P(C)
--   leverage = support - P(A) P(C)      conviction = (1 - P(C)) / (1 - confidence)
-- Gives antecedent and consequent (sorted lists), count and those measures, highest lift first.
--   FROM apriori_rules('order_lines', basket := 'order_id', item := 'sku', min_confidence := 0.2)
CREATE OR REPLACE MACRO apriori_rules(
    data, basket := NULL, item := NULL, min_support := 0.01, min_count := NULL, max_len := NULL,
    max_results := 10000000, min_confidence := 0.5, min_lift := NULL, max_consequent := NULL,
    antecedent_in := NULL, consequent_in := NULL, redundant := true
) AS TABLE
WITH
    _apriori_the_data AS NOT MATERIALIZED (
        FROM query_table(_knn_unless(
            coalesce(
                _apriori_limits_problem(min_support, min_count, max_len, max_results),
                _apriori_rules_problem(min_confidence, min_lift, max_consequent, redundant)
            ),
            data
        ))
    ),
    _apriori_the_lines AS MATERIALIZED (FROM _apriori_lines('_apriori_the_data', basket, item)),
    _apriori_the_census AS MATERIALIZED (FROM _apriori_census('_apriori_the_lines', min_support, min_count)),
    _apriori_the_itemsets AS NOT MATERIALIZED (
        FROM _apriori_frequent(
            '_apriori_the_lines', '_apriori_the_census', _apriori_longest(max_len),
            _apriori_working_limit(max_results)
        )
    )
FROM _apriori_rules_from(
    '_apriori_the_itemsets', '_apriori_the_census', max_results, min_confidence, min_lift, max_consequent,
    antecedent_in, consequent_in, redundant
);

COMMENT ON MACRO TABLE apriori_rules IS
    'Association rules: antecedent, consequent, count, support, confidence, lift, leverage, conviction.';
