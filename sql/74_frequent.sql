-- Level-wise Apriori in plain SQL. `register` replaces _apriori_frequent with its compiled twin.

-- Counted itemsets in their standard order: shortest first, then commonest first, then by their codes.
CREATE OR REPLACE MACRO _apriori_in_order(counted, most) AS TABLE
SELECT s.codes, s.count
FROM query_table(counted) AS s
WHERE _apriori_within(counted, most, 'frequent itemsets')
ORDER BY len(s.codes) ASC, s.count DESC, s.codes ASC;

-- Where the level-wise search starts: itemsets with a bit for each basket that holds them. Itemsets grow from
-- their rarest item. `code` and `rarity` are those of the last item, and a `family` shares all the others.
--
-- Dense data starts from single items, with a bit for every basket. On sparse data that would take
-- baskets x items bits, so it starts from pairs, with a bit only for the baskets of the rarer item.
CREATE OR REPLACE MACRO _apriori_seeds(lines, items, census, max_len) AS TABLE
WITH
    _apriori_shape AS MATERIALIZED (
        SELECT
            any_value(c.min_count) AS min_count,
            any_value(c.baskets) AS baskets,
            count(*) * any_value(c.baskets) <= 20 * sum(i.count) AS dense
        FROM query_table(items) AS i, query_table(census) AS c
    ),
    _apriori_ranked AS MATERIALIZED (
        SELECT l.basket, i.code, i.rarity, i.count
        FROM query_table(lines) AS l
        JOIN query_table(items) AS i ON i.code = l.code
        WHERE max_len > 1
    ),
    _apriori_places AS (
        SELECT r.*, row_number() OVER (PARTITION BY r.code) - 1 AS place
        FROM _apriori_ranked AS r
        WHERE NOT (SELECT s.dense FROM _apriori_shape AS s)
    ),
    _apriori_marks AS (
        SELECT
            0 AS anchor, s.baskets AS places, r.code, r.rarity,
            dense_rank() OVER (ORDER BY r.basket ASC) - 1 AS place
        FROM _apriori_ranked AS r, _apriori_shape AS s
        WHERE s.dense
        UNION ALL
        SELECT p.code, p.count, r.code, r.rarity, p.place
        FROM _apriori_places AS p
        JOIN _apriori_ranked AS r ON r.basket = p.basket AND r.rarity > p.rarity
    ),
    _apriori_holders AS (
        SELECT m.anchor, m.code, m.rarity, m.places, count(*) AS count, list(m.place::INTEGER) AS held
        FROM _apriori_marks AS m
        GROUP BY m.anchor, m.code, m.rarity, m.places
        HAVING count(*) >= (SELECT s.min_count FROM _apriori_shape AS s)
    ),
    _apriori_words AS (
        SELECT
            h.anchor, h.code, h.rarity, h.places, h.count, h.place // 64 AS word,
            bit_or(1::UBIGINT << (h.place % 64)::UBIGINT) AS bits
        FROM (SELECT h.* EXCLUDE (held), unnest(h.held) AS place FROM _apriori_holders AS h) AS h
        GROUP BY ALL
    ),
    -- bitstring_agg wants a constant width, so the bits are written out in hexadecimal, gaps as zeros.
    _apriori_digits AS (
        SELECT
            w.*,
            lpad(
                hex(w.bits),
                16 * (w.word - lag(w.word, 1, -1) OVER (PARTITION BY w.anchor, w.code ORDER BY w.word ASC)),
                '0'
            ) AS digits
        FROM _apriori_words AS w
    )
SELECT
    d.anchor::BIGINT AS family,
    d.rarity,
    d.code,
    if(d.anchor = 0, [d.code], [d.anchor, d.code]) AS codes,
    d.count,
    unhex(
        rpad(string_agg(d.digits, '' ORDER BY d.word ASC), (16 * ((d.places + 63) // 64))::INTEGER, '0')
    )::BIT AS bits
FROM _apriori_digits AS d
GROUP BY d.anchor, d.code, d.rarity, d.places, d.count;

-- A lower bound on the ways to choose from 1 to `room` of `items` things: all of them if there is room, and
-- otherwise the largest binomial coefficient, less a margin for rounding.
CREATE OR REPLACE MACRO _apriori_choices(items, room) AS
    CASE
        WHEN items <= room THEN pow(2, least(items, 50)) - 1
        ELSE 0.999 * exp(least(
            100,
            lgamma(items + 1) - lgamma(least(room, items // 2) + 1)
                - lgamma(items - least(room, items // 2) + 1)
        ))
    END;

-- Apriori's step: the frequent itemsets one item longer than those of `level`, up to `most` + 1 of them.
-- Each is two itemsets of one family, and its bits are the AND of theirs. `loss` is how many of its parent's
-- baskets it lacks, and `slack` how many its parent could spare.
CREATE OR REPLACE MACRO _apriori_joined(level, census, max_len, most) AS TABLE
SELECT
    j.family, j.rarity, j.code, list_append(j.codes, j.code) AS codes, j.count, j.bits, j.found,
    j.parent_count - j.count AS loss,
    j.parent_count - c.min_count AS slack
FROM (
    SELECT
        a.id AS family, b.rarity, b.code, a.codes, a.count AS parent_count, a.found,
        a.bits & b.bits AS bits,
        bit_count(a.bits & b.bits) AS count
    FROM query_table(level) AS a
    JOIN query_table(level) AS b ON b.family = a.family AND b.rarity > a.rarity
    WHERE len(a.codes) < max_len
) AS j, query_table(census) AS c
WHERE j.count >= c.min_count
LIMIT most + 1;

-- How many itemsets are certain to be frequent at the level `joined` and beyond. Siblings that together lose
-- no more than their parent's slack are frequent in every combination, which shows an explosion levels ahead.
CREATE OR REPLACE MACRO _apriori_certain(joined, max_len) AS (
    WITH
        _apriori_losses AS (
            SELECT
                j.family, j.slack, len(j.codes) AS length,
                sum(j.loss) OVER (PARTITION BY j.family ORDER BY j.loss ASC ROWS UNBOUNDED PRECEDING) AS lost
            FROM query_table(joined) AS j
        ),
        _apriori_families AS (
            SELECT
                count(*) AS siblings,
                count(*) FILTER (l.lost <= l.slack) AS safe,
                max_len - any_value(l.length) + 1 AS room
            FROM _apriori_losses AS l
            GROUP BY l.family
        )
    SELECT sum(greatest(f.siblings, _apriori_choices(f.safe, f.room))) FROM _apriori_families AS f
);

-- The itemsets of at most `max_len` items that reach the census's min_count, as `codes` (ascending) and
-- `count`, in their standard order. Refuses if there are more than `most`.
CREATE OR REPLACE MACRO _apriori_frequent(lines, census, max_len, most) AS TABLE
WITH RECURSIVE
    _apriori_once AS MATERIALIZED (SELECT DISTINCT l.basket, l.code FROM _apriori_coded(lines, census) AS l),
    _apriori_singles AS MATERIALIZED (
        SELECT
            l.code,
            count(*) AS count,
            row_number() OVER (ORDER BY count(*) ASC, l.code ASC)::INTEGER AS rarity
        FROM _apriori_once AS l
        GROUP BY l.code
        HAVING count(*) >= (SELECT c.min_count FROM query_table(census) AS c)
    ),
    -- `found` is the number of itemsets up to and including a row's level.
    _apriori_levels AS (
        SELECT s.*, row_number() OVER () AS id, count(*) OVER () AS found
        FROM _apriori_seeds('_apriori_once', '_apriori_singles', census, max_len) AS s
        UNION ALL (
            WITH _apriori_next AS MATERIALIZED (FROM _apriori_joined('_apriori_levels', census, max_len, most))
            SELECT n.* EXCLUDE (found, loss, slack), row_number() OVER (), t.earlier + t.added
            FROM
                _apriori_next AS n,
                (SELECT any_value(n.found) AS earlier, count(*) AS added FROM _apriori_next AS n) AS t,
                (SELECT _apriori_certain('_apriori_next', max_len) AS certain) AS c
            WHERE _apriori_at_most(t.earlier + c.certain, most, 'frequent itemsets') > 0
        )
    ),
    _apriori_found AS MATERIALIZED (
        SELECT [s.code] AS codes, s.count FROM _apriori_singles AS s
        UNION ALL
        SELECT list_sort(l.codes, 'ASC'), l.count FROM _apriori_levels AS l WHERE len(l.codes) > 1
    )
FROM _apriori_in_order('_apriori_found', most);
