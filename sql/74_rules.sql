-- Association rules, from counted itemsets.
--
-- On the way a rule is a narrow row: its itemset's position and count, its antecedent's position, print and
-- count, and its consequent's print. Lists of items are attached only to the rules that remain.

-- One row: `allowed`, which says for each code whether its item is in the list `wanted`.
CREATE OR REPLACE MACRO _apriori_allowed(census, wanted, argument) AS TABLE
SELECT [wanted IS NULL OR list_contains(w.listed, _apriori_item) FOR _apriori_item IN w.items] AS allowed
FROM (
    SELECT c.items, [_apriori_as_item(_apriori_value, c.items[1], argument) FOR _apriori_value IN wanted] AS listed
    FROM query_table(census) AS c
) AS w;

-- The confident rules with one item as consequent: at most `most` + 1 of them, which is enough to refuse.
--
-- A stranger is an item that may not be in the antecedent. `strangers_before` and `strangers_after` count
-- those on either side of the consequent's `code`, and the rule is `complete` when there are none.
CREATE OR REPLACE MACRO _apriori_moves(sets, census, min_confidence, antecedent_in, consequent_in, most) AS TABLE
WITH _apriori_splits AS (
    SELECT
        m.position, m.count, m.print, m.code, _apriori_print(m.code) AS consequent_print,
        [_apriori_code FOR _apriori_code IN m.codes IF NOT l.allowed[_apriori_code]] AS strangers
    FROM _apriori_members(sets) AS m, _apriori_allowed(census, antecedent_in, 'antecedent_in') AS l
    WHERE consequent_in IS NULL OR (FROM _apriori_allowed(census, consequent_in, 'consequent_in'))[m.code]
)
SELECT
    m.position, m.count, m.code, m.consequent_print,
    a.position AS antecedent, a.print AS antecedent_print, a.count AS antecedent_count,
    if(antecedent_in IS NULL, 0, len([_apriori_s FOR _apriori_s IN m.strangers IF _apriori_s < m.code]))::TINYINT
        AS strangers_before,
    if(antecedent_in IS NULL, 0, len([_apriori_s FOR _apriori_s IN m.strangers IF _apriori_s > m.code]))::TINYINT
        AS strangers_after,
    if(antecedent_in IS NULL, 0, list_contains(m.strangers, m.code)::TINYINT)::TINYINT AS is_stranger
FROM _apriori_splits AS m
JOIN query_table(sets) AS a ON a.print = xor(m.print, m.consequent_print)
WHERE m.count::DOUBLE / a.count >= min_confidence
LIMIT most + 1;

-- The confident rules with up to `max_consequent` items as consequent. Moving an item from antecedent to
-- consequent never raises confidence, so consequents grow from confident rules only, one move at a time, in the
-- order of their codes (Agrawal and Srikant's ap-genrules). None may pass a stranger by.
CREATE OR REPLACE MACRO _apriori_grown(moves, sets, min_confidence, max_consequent, most) AS TABLE
WITH RECURSIVE _apriori_growing AS (
    SELECT
        m.position, m.count, m.code, m.consequent_print, m.antecedent, m.antecedent_print, m.antecedent_count,
        m.strangers_after, 0::BIGINT AS shorter_rules, 1::TINYINT AS length
    FROM query_table(moves) AS m
    WHERE m.strangers_before = 0
    UNION ALL (
        SELECT
            r.position, r.count, m.code, xor(r.consequent_print, m.consequent_print), a.position, a.print, a.count,
            m.strangers_after, t.rules, r.length + 1
        FROM _apriori_growing AS r
        JOIN query_table(moves) AS m
            ON m.position = r.position AND m.code > r.code AND m.strangers_after + m.is_stranger = r.strangers_after
        JOIN query_table(sets) AS a ON a.print = xor(r.antecedent_print, m.consequent_print)
        CROSS JOIN (
            SELECT _apriori_at_most(max(g.shorter_rules) + count(*), most, 'rules') AS rules FROM _apriori_growing AS g
        ) AS t
        WHERE r.length < max_consequent AND r.count::DOUBLE / a.count >= min_confidence
        LIMIT most + 1
    )
)
SELECT r.count, r.antecedent, r.antecedent_print, r.antecedent_count, r.consequent_print
FROM _apriori_growing AS r
WHERE r.strangers_after = 0;

-- The fingerprints of every subset of an itemset, given its codes.
CREATE OR REPLACE MACRO _apriori_subset_prints(codes) AS
    list_reduce(
        [[_apriori_print(_apriori_code)] FOR _apriori_code IN codes],
        lambda _apriori_known, _apriori_next:
            _apriori_known || _apriori_next || [xor(_apriori_k, _apriori_next[1]) FOR _apriori_k IN _apriori_known]
    );

-- The ids of the rules in `parts` that are no more confident than the rule from `part` to the same consequent.
CREATE OR REPLACE MACRO _apriori_outdone(parts, rules) AS TABLE
SELECT p.id
FROM _apriori_streamed(parts) AS p
JOIN query_table(rules) AS r ON r.antecedent_print = p.part AND r.consequent_print = p.consequent_print
WHERE p.part <> p.antecedent_print AND r.count * p.antecedent_count >= p.count * r.antecedent_count;

-- The rules for which no rule with part of the antecedent and the same consequent is at least as confident.
-- Antecedents with one item less rule out nearly all, so few are left whose every subset must be tried.
CREATE OR REPLACE MACRO _apriori_not_redundant(rules, sets) AS TABLE
WITH
    _apriori_numbered AS MATERIALIZED (SELECT row_number() OVER () AS id, r.* FROM query_table(rules) AS r),
    _apriori_one_less AS (
        SELECT r.*, xor(r.antecedent_print, _apriori_print(unnest(a.codes))) AS part
        FROM _apriori_numbered AS r
        JOIN query_table(sets) AS a ON a.position = r.antecedent
    ),
    _apriori_likely AS MATERIALIZED (
        SELECT r.*
        FROM _apriori_numbered AS r
        ANTI JOIN _apriori_outdone('_apriori_one_less', '_apriori_numbered') AS o ON o.id = r.id
    ),
    _apriori_any_less AS (
        SELECT r.*, unnest(_apriori_subset_prints(a.codes)) AS part
        FROM _apriori_likely AS r
        JOIN query_table(sets) AS a ON a.position = r.antecedent
    )
SELECT r.* EXCLUDE (id)
FROM _apriori_likely AS r
ANTI JOIN _apriori_outdone('_apriori_any_less', '_apriori_likely') AS o ON o.id = r.id;

-- The problem with the arguments that only rules have, or NULL.
CREATE OR REPLACE MACRO _apriori_rules_problem(min_confidence, min_lift, max_consequent, redundant) AS
    coalesce(
        _knn_share_problem('min_confidence', min_confidence),
        CASE WHEN NOT coalesce(try_cast(coalesce(min_lift::VARCHAR, '0') AS DOUBLE) BETWEEN 0 AND 1e300, false) THEN
            'min_lift is ' || _knn_shown(min_lift) || '; use a number from 0 up, such as 1.2'
        END,
        _knn_count_problem('max_consequent', coalesce(max_consequent::VARCHAR, '1'), 1, 1000000000),
        _knn_choice_problem('redundant', redundant, ['true', 'false'])
    );

-- One value or a list of values, as a list.
CREATE OR REPLACE MACRO _apriori_as_list(value) AS
    struct_extract(
        {'one': CASE WHEN value IS NOT NULL THEN [value] END, 'many': value}, if(typeof(value) LIKE '%]', 'many', 'one')
    );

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
            _apriori_as_list(antecedent_in), _apriori_as_list(consequent_in), _apriori_working_limit(max_results)
        )
    ),
    _apriori_short AS NOT MATERIALIZED (
        SELECT m.count, m.antecedent, m.antecedent_print, m.antecedent_count, m.consequent_print
        FROM _apriori_the_moves AS m
        WHERE (antecedent_in IS NULL OR m.strangers_before + m.strangers_after = 0)
            AND _apriori_within('_apriori_the_moves', _apriori_working_limit(max_results), 'rules')
    ),
    _apriori_long AS MATERIALIZED (
        FROM _apriori_grown(
            '_apriori_the_moves', '_apriori_sets', _apriori_threshold(min_confidence),
            coalesce(max_consequent::INTEGER, 64), _apriori_working_limit(max_results)
        )
    ),
    _apriori_confident AS NOT MATERIALIZED (
        FROM query_table(if(try_cast(max_consequent AS INTEGER) = 1, '_apriori_short', '_apriori_long'))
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
        JOIN _apriori_sets AS q ON q.print = r.consequent_print AND len(q.codes) <= coalesce(max_consequent::INTEGER, 64)
        CROSS JOIN query_table(census) AS c
        WHERE min_lift IS NULL OR lift >= _apriori_threshold(min_lift)
    ),
    _apriori_ordered AS (
        SELECT r.count, r.antecedent_count, r.consequent_count, r.lift, a.codes AS antecedent, r.consequent_codes AS consequent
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
    (r.count::DOUBLE * c.baskets - r.antecedent_count::DOUBLE * r.consequent_count) / c.baskets / c.baskets AS leverage,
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
            '_apriori_the_lines', '_apriori_the_census', coalesce(max_len::BIGINT, 1000000000),
            _apriori_working_limit(max_results)
        )
    )
FROM _apriori_rules_from(
    '_apriori_the_itemsets', '_apriori_the_census', max_results, min_confidence, min_lift, max_consequent,
    antecedent_in, consequent_in, redundant
);

COMMENT ON MACRO TABLE apriori_rules IS
    'Association rules: antecedent, consequent, count, support, confidence, lift, leverage, conviction.';
