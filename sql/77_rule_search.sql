-- Finding the confident rules among counted itemsets, and dropping the redundant ones.
--
-- On the way a rule is a narrow row: its itemset's position and count, its antecedent's position, print and
-- count, and its consequent's print. Lists of items are attached only to the rules that remain.

-- One row: `allowed`, which says for each code whether its item is in the list `wanted`.
CREATE OR REPLACE MACRO _apriori_allowed(census, wanted, argument) AS TABLE
SELECT [wanted IS NULL OR list_contains(w.listed, _apriori_item) FOR _apriori_item IN w.items] AS allowed
FROM (
    SELECT
        c.items,
        [_apriori_as_item(_apriori_value, c.items[1], argument) FOR _apriori_value IN wanted] AS listed
    FROM query_table(census) AS c
) AS w;

-- The confident rules with one item as consequent: at most `most` + 1 of them, which is enough to refuse.
--
-- A stranger is an item that may not be in the antecedent. `strangers_before` and `strangers_after` count
-- those on either side of the consequent's `code`. Both must come to 0 for the rule to be given.
CREATE OR REPLACE MACRO _apriori_moves(
    sets, census, min_confidence, antecedent_in, consequent_in, most
) AS TABLE
WITH _apriori_splits AS (
    SELECT
        m.position, m.count, m.print, m.code, _apriori_print(m.code) AS consequent_print,
        [_apriori_c FOR _apriori_c IN m.codes IF NOT l.allowed[_apriori_c]] AS strangers
    FROM _apriori_members(sets) AS m, _apriori_allowed(census, antecedent_in, 'antecedent_in') AS l
    WHERE consequent_in IS NULL OR (FROM _apriori_allowed(census, consequent_in, 'consequent_in'))[m.code]
)
SELECT
    m.position, m.count, m.code, m.consequent_print,
    a.position AS antecedent, a.print AS antecedent_print, a.count AS antecedent_count,
    if(antecedent_in IS NULL, 0, len(list_filter(m.strangers, lambda _apriori_c: _apriori_c < m.code)))
        ::TINYINT AS strangers_before,
    if(antecedent_in IS NULL, 0, len(list_filter(m.strangers, lambda _apriori_c: _apriori_c > m.code)))
        ::TINYINT AS strangers_after,
    if(antecedent_in IS NULL, 0, list_contains(m.strangers, m.code)::TINYINT)::TINYINT AS is_stranger
FROM _apriori_splits AS m
JOIN query_table(sets) AS a ON a.print = xor(m.print, m.consequent_print)
WHERE m.count::DOUBLE / a.count >= min_confidence
LIMIT most + 1;

-- The confident rules with up to `max_consequent` items as consequent. Moving an item from antecedent to
-- consequent never raises confidence, so consequents grow from confident rules only, one move at a time, in
-- the order of their codes (Agrawal and Srikant's ap-genrules). None may pass a stranger by.
-- Past `most` rules it refuses or stops short, so the caller must count them.
CREATE OR REPLACE MACRO _apriori_grown(moves, sets, min_confidence, max_consequent, most) AS TABLE
WITH RECURSIVE _apriori_growing AS (
    SELECT
        m.position, m.count, m.code, m.consequent_print, m.antecedent, m.antecedent_print, m.antecedent_count,
        m.strangers_after, 0::BIGINT AS shorter_rules, 1::TINYINT AS length
    FROM query_table(moves) AS m
    WHERE m.strangers_before = 0
    UNION ALL (
        SELECT
            r.position, r.count, m.code, xor(r.consequent_print, m.consequent_print),
            a.position, a.print, a.count, m.strangers_after, t.rules, r.length + 1
        FROM _apriori_growing AS r
        JOIN query_table(moves) AS m
            ON m.position = r.position AND m.code > r.code
            AND m.strangers_after + m.is_stranger = r.strangers_after
        JOIN query_table(sets) AS a ON a.print = xor(r.antecedent_print, m.consequent_print)
        CROSS JOIN (
            SELECT _apriori_at_most(max(g.shorter_rules) + count(*), most, 'rules') AS rules
            FROM _apriori_growing AS g
        ) AS t
        WHERE r.length < max_consequent AND r.count::DOUBLE / a.count >= min_confidence
        LIMIT most + 1
    )
)
FROM _apriori_growing;

-- The ids in `parts` of the rules no more confident than the rule from `part` to the same consequent.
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
