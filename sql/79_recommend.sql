-- Recommendations from association rules.

-- The columns of a table of rules that recommending needs, for the rules whose lift is above 1.
CREATE OR REPLACE MACRO _apriori_useful_rules(rules) AS TABLE
WITH
    _apriori_lacking AS (
        SELECT list_filter(
            ['antecedent', 'consequent', 'confidence', 'lift'],
            lambda _apriori_name: NOT list_contains(list(lower(c.name)), _apriori_name)
        ) AS names
        FROM _apriori_columns(rules) AS c
    ),
    -- A column hides an alias of its name. So these aliases stand in only for columns that are lacking, and
    -- the refusal is ours and not the binder's.
    _apriori_completed AS (
        SELECT
            [0] AS antecedent, [0] AS consequent, 0 AS confidence, 0 AS lift,
            {'antecedent': antecedent, 'consequent': consequent, 'confidence': confidence, 'lift': lift}
                AS _apriori_rule
        FROM query_table(rules)
    )
SELECT NULL AS antecedent, NULL AS consequent, NULL::DOUBLE AS confidence, NULL::DOUBLE AS lift
FROM _apriori_lacking AS l
WHERE _apriori_refuse_if(
    'rules is ' || _knn_shown(rules) || ', which has no column ' || l.names[1]
    || '; give a result of apriori_rules'
)
UNION ALL
SELECT unnest(r._apriori_rule) FROM _apriori_completed AS r WHERE r._apriori_rule.lift > 1;

-- An aggregate: a set of codes folded into 64 bits. A subset's bits are among its superset's, and that test
-- dismisses most other sets far more cheaply than comparing lists.
CREATE OR REPLACE MACRO _apriori_sketch(code) AS bit_or(1::UBIGINT << (code % 64)::UBIGINT);

-- For each basket, the `n` best items that it lacks, from the rules whose antecedent it holds and whose lift
-- is above 1. Gives basket, rank, item, confidence, lift and because (the antecedent of the item's best
-- rule). Items rank by confidence, then lift, then their own order.
--   FROM apriori_recommend('rules', 'carts', basket := 'cart_id', item := 'sku', n := 3)
CREATE OR REPLACE MACRO apriori_recommend(rules, data, basket := NULL, item := NULL, n := 5) AS TABLE
WITH
    _apriori_the_rules AS MATERIALIZED (
        FROM _apriori_useful_rules(_knn_unless(_knn_count_problem('n', n, 1, 1000000000), rules))
    ),
    _apriori_known AS MATERIALIZED (
        SELECT u.item, row_number() OVER (ORDER BY u.item ASC)::INTEGER AS code
        FROM (SELECT DISTINCT unnest(r.antecedent || r.consequent) AS item FROM _apriori_the_rules AS r) AS u
    ),
    _apriori_held AS MATERIALIZED (
        SELECT DISTINCT l.basket, k.code
        FROM _apriori_lines(data, basket, item, '_apriori_known') AS l
        CROSS JOIN (SELECT any_value(k.item) AS example FROM _apriori_known AS k) AS e
        JOIN _apriori_known AS k ON k.item = _apriori_as_item(l.item, e.example, 'data')
    ),
    -- One row for each item that a rule offers, with its `preference` among all such rows.
    _apriori_offers AS MATERIALIZED (
        SELECT
            o.*,
            k.code,
            dense_rank() OVER (ORDER BY o.because ASC)::INTEGER AS condition,
            row_number() OVER (
                ORDER BY o.confidence DESC, o.lift DESC, k.code ASC, len(o.because) ASC, o.because ASC
            )::INTEGER AS preference
        FROM (
            SELECT r.antecedent AS because, unnest(r.consequent) AS item, r.confidence, r.lift
            FROM _apriori_the_rules AS r
        ) AS o
        JOIN _apriori_known AS k ON k.item = o.item
    ),
    -- Each antecedent's codes, rarest in these baskets first: only baskets with that item need a closer look.
    _apriori_conditions AS MATERIALIZED (
        SELECT
            a.condition,
            list(k.code ORDER BY p.count ASC NULLS FIRST) AS codes,
            _apriori_sketch(k.code) AS sketch
        FROM (SELECT DISTINCT o.condition, unnest(o.because) AS item FROM _apriori_offers AS o) AS a
        JOIN _apriori_known AS k ON k.item = a.item
        LEFT JOIN (SELECT h.code, count(*) AS count FROM _apriori_held AS h GROUP BY h.code) AS p
            ON p.code = k.code
        GROUP BY a.condition
    ),
    _apriori_contents AS MATERIALIZED (
        SELECT h.basket, list(h.code) AS codes, _apriori_sketch(h.code) AS sketch
        FROM _apriori_held AS h
        GROUP BY h.basket
    ),
    -- Materialised, or the planner merges the cheap test with the dear one that follows.
    _apriori_plausible AS MATERIALIZED (
        SELECT b.basket, c.condition
        FROM (SELECT b.basket, b.sketch, unnest(b.codes) AS code FROM _apriori_contents AS b) AS b
        JOIN (SELECT c.condition, c.sketch, c.codes[1] AS code FROM _apriori_conditions AS c) AS c
            ON c.code = b.code AND c.sketch & b.sketch = c.sketch
    ),
    _apriori_met AS (
        SELECT p.basket, b.codes, p.condition
        FROM _apriori_streamed('_apriori_plausible') AS p
        JOIN _apriori_contents AS b ON b.basket = p.basket
        JOIN _apriori_conditions AS c ON c.condition = p.condition
        WHERE len(list_filter(c.codes, lambda _apriori_code: NOT list_contains(b.codes, _apriori_code))) = 0
    ),
    _apriori_best AS (
        SELECT m.basket, min(o.preference) AS preference
        FROM _apriori_met AS m
        JOIN _apriori_offers AS o ON o.condition = m.condition
        WHERE NOT list_contains(m.codes, o.code)
        GROUP BY m.basket, o.code
    ),
    _apriori_ranked AS (
        SELECT b.*, row_number() OVER (PARTITION BY b.basket ORDER BY b.preference ASC) AS rank
        FROM _apriori_best AS b
    )
SELECT b.basket, b.rank, o.item, o.confidence, o.lift, o.because
FROM _apriori_ranked AS b
JOIN _apriori_offers AS o ON o.preference = b.preference
WHERE b.rank <= n::BIGINT
ORDER BY b.basket ASC, b.rank ASC;

COMMENT ON MACRO TABLE apriori_recommend IS
    'The best items to add to each basket, by its rules: basket, rank, item, confidence, lift, because.';
