-- The exact search in plain SQL. With Python, compiled/32_nearest.sql replaces _knn_search_rows.

-- A row as the search compares it: `point` (halved numbers, or a unit vector for cosine), `levels` and `segment`.
CREATE OR REPLACE MACRO _knn_located(numbers, categories, space, fills_gaps := true) AS {
    point: CASE
        WHEN coalesce(len(numbers), space.number_count) <> space.number_count OR len(categories) IS DISTINCT FROM space.category_count
            OR isinf(list_max(numbers)) OR isinf(list_min(numbers))
            THEN _knn_damaged('a training row does not fit its header')
        WHEN space.cosine THEN _knn_unit(
            list_transform(space.slots, lambda _knn_s, _knn_i: sqrt(space.weights[_knn_i])
                * _knn_scaled(coalesce(numbers[_knn_s], space.fills[_knn_i]), space.origins[_knn_i], space.radii[_knn_i])),
            coalesce(list_sum(space.costs), 0) / 2
        )
        ELSE list_transform(space.slots, lambda _knn_s, _knn_i: coalesce(numbers[_knn_s], CASE WHEN fills_gaps THEN space.fills[_knn_i] END) / 2)
    END,
    -- As bytes, so that no collation makes two categories equal.
    levels: list_transform(space.level_slots, lambda _knn_s: encode(categories[_knn_s])),
    segment: encode(to_json(list_select(categories, space.group_slots)))
};

-- What each number and each category adds to the distance between a located row `a` and a query `b`, before the root.
CREATE OR REPLACE MACRO _knn_terms(a, b, space) AS
    CASE WHEN space.cosine
        THEN list_transform(a.point, lambda _knn_x, _knn_i: (_knn_x - b.point[_knn_i]) * (_knn_x - b.point[_knn_i]))
        ELSE list_transform(
            list_transform(a.point, lambda _knn_x, _knn_i: (_knn_x - b.point[_knn_i]) / space.radii[_knn_i]),
            lambda _knn_gap, _knn_i: _knn_term(_knn_gap, space.weights[_knn_i], space.p)
        )
    END || list_transform(space.costs, lambda _knn_cost, _knn_i: CASE
        WHEN a.levels[_knn_i] IS NOT DISTINCT FROM b.levels[_knn_i] OR (space.partial AND b.levels[_knn_i] IS NULL) THEN 0
        -- A one-hot level shrinks with the rest of its vector.
        WHEN space.cosine THEN _knn_cost * (a.point[-2] * b.point[-2] / (list_sum(space.costs) / 2))
        ELSE _knn_cost
    END);

CREATE OR REPLACE MACRO _knn_between(a, b, space) AS
    list_transform([_knn_total(_knn_terms(a, b, space), space.p)], lambda _knn_sum: CASE
        WHEN NOT space.cosine THEN _knn_root(_knn_sum, space.p)
        WHEN a.point[-1] + b.point[-1] > 0 THEN 1
        ELSE _knn_cosine(_knn_sum)
    END)[1];

-- A plain vector whose Euclidean distances, which DuckDB computes fast, bound the real ones from below.
-- Each category becomes a corner of a square whose diagonal is as long as a mismatch. What a query ignores is NULL.
CREATE OR REPLACE MACRO _knn_sketch(located, space, fills_gaps) AS
    CASE WHEN space.cosine THEN located.point[:-2] ELSE
        list_transform(located.point, lambda _knn_x, _knn_i:
            (_knn_x - space.fills[_knn_i] / 2) / space.radii[_knn_i] * _knn_root(space.weights[_knn_i], space.p)
        ) || flatten(list_transform(space.costs, lambda _knn_cost, _knn_i: list_transform([1, 2], lambda _knn_bit: CASE
            WHEN isinf(_knn_cost) THEN 0
            WHEN fills_gaps OR located.levels[_knn_i] IS NOT NULL
                THEN sign(hash(located.levels[_knn_i]) & _knn_bit::UBIGINT) * _knn_root(_knn_cost, space.p) / sqrt(2)
        END))) || [0]
    END;

-- How far apart two sketches can be when their rows are within `distance`, with room for rounding.
CREATE OR REPLACE MACRO _knn_sketch_reach(distance, sketch, space) AS
    CASE
        WHEN space.cosine THEN sqrt(2 * distance) + 1e-13
        ELSE distance * pow(len(sketch), greatest(0, 0.5 - 1 / space.p)) + pow(1e-300, 1 / least(space.p, 50))
    END * 1.000001 + 1e-12 * sqrt(list_dot_product(sketch, sketch));

-- Past 1e150 the squares overflow, and the sketch tells nothing.
CREATE OR REPLACE MACRO _knn_may_reach(sketched, squared_reach) AS
    sketched NOT BETWEEN nextafter(sqrt(squared_reach), 'infinity') AND 1e150;

-- The part of a vote that each of `tied` rows casts when `nearer` rows come before them.
CREATE OR REPLACE MACRO _knn_tie_fraction(k, nearer, tied) AS greatest(0, least(1, (k - nearer) / tied));

-- The search proper, over rows that already have their derived values: see _knn_nearest. A query is in the columns
-- _knn_own, _knn_numbers and _knn_categories; if _knn_own is NULL it gets no voters.
CREATE OR REPLACE MACRO _knn_search_rows(stored_name, training_name, queries_name, search_name) AS TABLE
    WITH
        _knn_setting AS MATERIALIZED (
            SELECT
                search.space, search.mode,
                _knn_servable(search.k, search.leaves_one_out, search.space, (SELECT count(*) FROM query_table(stored_name))) AS k
            FROM query_table(search_name) AS search
        ),
        _knn_places AS MATERIALIZED (
            SELECT placed.row_id, placed.label, placed.at, placed.at.segment, _knn_sketch(placed.at, setting.space, true) AS sketch
            FROM _knn_setting AS setting, (
                SELECT
                    training.row_id,
                    coalesce(training.label, _knn_damaged('a training row does not fit its header')) AS label,
                    _knn_located(training.numbers, training.categories, setting.space) AS "at"
                FROM query_table(training_name) AS training, _knn_setting AS setting
            ) AS placed
        ),
        _knn_numbered AS MATERIALIZED (SELECT row_number() OVER () AS _knn_nth, asked.* FROM query_table(queries_name) AS asked),
        _knn_askers AS MATERIALIZED (
            SELECT placed.nth, placed.own, placed.at, placed.at.segment, _knn_sketch(placed.at, setting.space, NOT setting.space.partial) AS sketch
            FROM _knn_setting AS setting, (
                SELECT
                    asked._knn_nth AS nth,
                    asked._knn_own AS own,
                    _knn_located(asked._knn_numbers, asked._knn_categories, setting.space, NOT setting.space.partial) AS "at"
                FROM _knn_numbered AS asked, _knn_setting AS setting
                WHERE asked._knn_own IS NOT NULL
            ) AS placed
        ),
        -- The k-th distance within a sample bounds the real one. A sample of about sqrt(rows * k) leaves as many
        -- rows inside that bound, so the slow exact distance is needed for few pairs.
        _knn_sample AS (
            SELECT place.row_id, place.at, place.segment
            FROM _knn_places AS place, _knn_setting AS setting
            QUALIFY row_number() OVER (PARTITION BY place.segment ORDER BY hash(place.row_id) ASC)
                <= setting.k + 1 + sqrt(setting.k * count(*) OVER (PARTITION BY place.segment))
        ),
        _knn_bounds AS (
            SELECT sampled.nth, CASE WHEN count(*) < any_value(sampled.k) THEN 'infinity'
                ELSE list_max(min(sampled.distance, sampled.k)) END AS distance
            FROM (
                SELECT asker.nth, setting.k, _knn_between(sample.at, asker.at, setting.space) AS distance
                FROM _knn_askers AS asker
                JOIN _knn_sample AS sample ON sample.segment = asker.segment AND sample.row_id <> asker.own
                CROSS JOIN _knn_setting AS setting
            ) AS sampled
            GROUP BY sampled.nth
        ),
        _knn_reaches AS MATERIALIZED (
            SELECT
                asker.nth, asker.segment,
                list_transform(asker.sketch, lambda _knn_x: coalesce(_knn_x, 0)) AS known,
                CASE WHEN setting.space.partial THEN list_transform(asker.sketch, lambda _knn_x: (_knn_x IS NULL)::DOUBLE) END AS ignored,
                pow(_knn_sketch_reach(bound.distance, known, setting.space), 2) AS squared_reach
            FROM _knn_askers AS asker JOIN _knn_bounds AS bound ON bound.nth = asker.nth CROSS JOIN _knn_setting AS setting
        ),
        _knn_candidates AS MATERIALIZED (
            SELECT asker.nth, place.row_id
            FROM _knn_reaches AS asker
            JOIN (
                SELECT sketched.*, list_transform(sketched.sketch, lambda _knn_x: _knn_x * _knn_x * 1.000001) AS squares FROM _knn_places AS sketched
            ) AS place ON place.segment = asker.segment
            WHERE _knn_may_reach(
                list_distance(asker.known, place.sketch),
                asker.squared_reach + CASE WHEN asker.ignored IS NULL THEN 0 ELSE list_dot_product(asker.ignored, place.squares) END
            )
        ),
        _knn_measured AS MATERIALIZED (
            SELECT pair.nth, pair.row_id, place.label, _knn_between(place.at, asker.at, setting.space) AS distance, setting.k
            FROM _knn_candidates AS pair
            JOIN _knn_askers AS asker ON asker.nth = pair.nth AND asker.own <> pair.row_id
            JOIN _knn_places AS place ON place.row_id = pair.row_id
            CROSS JOIN _knn_setting AS setting
            WHERE NOT setting.space.partial OR isfinite(distance)
        ),
        _knn_within AS (
            SELECT
                measured.* REPLACE (CASE
                    WHEN NOT isfinite(last.distance) THEN _knn_fail('a distance is too large for DOUBLE; scale the features')
                    WHEN measured.distance >= last.distance * (1 - _knn_tie_tolerance()) THEN last.distance
                    ELSE measured.distance
                END AS distance),
                last.distance AS last_distance
            FROM _knn_measured AS measured
            JOIN (
                SELECT measured.nth, list_max(min(measured.distance, measured.k)) AS distance
                FROM _knn_measured AS measured GROUP BY measured.nth
            ) AS last ON last.nth = measured.nth AND measured.distance <= last.distance * (1 + _knn_tie_tolerance())
        ),
        -- Nearer rows are tied in runs, each of which takes the distance of its first row.
        _knn_tied AS (
            SELECT run.nth, run.row_id, run.label, run.k, max(run.start) OVER (PARTITION BY run.nth ORDER BY run.distance ASC) AS distance
            FROM (
                SELECT near.*, CASE
                    WHEN near.distance < near.last_distance
                        AND near.distance <= (1 + _knn_tie_tolerance()) * lag(near.distance) OVER (PARTITION BY near.nth ORDER BY near.distance ASC)
                    THEN NULL ELSE near.distance
                END AS start
                FROM _knn_within AS near
            ) AS run
        ),
        _knn_entries AS (
            SELECT
                tied.nth, tied.k, tied.distance, tied.label,
                CASE WHEN setting.mode IN ('voters', 'nearest') THEN tied.row_id ELSE 0 END AS entry_id,
                count(*) AS rows
            FROM _knn_tied AS tied, _knn_setting AS setting
            GROUP BY ALL
        ),
        _knn_shared AS (
            SELECT
                entry.*,
                row_number() OVER (PARTITION BY entry.nth ORDER BY entry.distance ASC, entry.label ASC, entry.entry_id ASC) AS place,
                sum(entry.rows) OVER (PARTITION BY entry.nth, entry.distance) AS tied,
                entry.rows * _knn_tie_fraction(entry.k, sum(entry.rows) OVER (PARTITION BY entry.nth ORDER BY entry.distance ASC) - tied, tied) AS share
            FROM _knn_entries AS entry
        ),
        _knn_elected AS (
            SELECT voter.nth, {
                distances: list(voter.distance ORDER BY voter.place ASC),
                labels: list(voter.label::DOUBLE ORDER BY voter.place ASC),
                shares: list(voter.share ORDER BY voter.place ASC),
                variances: list(0::DOUBLE),
                row_ids: list(voter.entry_id ORDER BY voter.place ASC)
            } AS voters
            FROM _knn_shared AS voter, _knn_setting AS setting
            WHERE voter.place <= voter.k OR setting.mode <> 'nearest'
            GROUP BY voter.nth
        )
    SELECT asked.* EXCLUDE (_knn_nth, _knn_own, _knn_numbers, _knn_categories), elected.voters
    FROM _knn_numbered AS asked LEFT JOIN _knn_elected AS elected ON elected.nth = asked._knn_nth
    ORDER BY asked._knn_nth ASC;

-- Each row of `queries_name` (own, numbers, categories and any other columns), in order, with its `voters` among
-- the rows of `training_name` (row_id, label, numbers, categories) other than the one whose id is `own`.
-- `voters` is NULL if there are none, and otherwise a struct of lists in order of distance:
--   distances   tied distances are made equal
--   labels
--   shares      the votes cast: 1 a row, or r/m for each of m rows tied for the last r places
--   variances   of the labels of an entry that stands for several rows
--   row_ids     0 in the modes where an entry may stand for several rows
-- The table `search_name` has one row: that of _knn_space, with `k`, `leaves_one_out` and `mode`. In mode 'voters'
-- each entry is one row. In 'nearest' only the first k are kept, ties going to the smaller label. In 'classes' and
-- 'amounts' an entry may stand for several rows at one distance: those with one label, or any, with their mean.
CREATE OR REPLACE MACRO _knn_nearest(training_name, queries_name, search_name) AS TABLE
    WITH
        _knn_full_rows AS NOT MATERIALIZED (
            SELECT
                training.row_id,
                training.label,
                _knn_all_numbers(training.numbers, training.categories, search) AS numbers,
                _knn_all_categories(training.numbers, training.categories, search) AS categories
            FROM query_table(training_name) AS training, query_table(search_name) AS search
        ),
        _knn_full_queries AS NOT MATERIALIZED (
            SELECT
                asked.*,
                CASE WHEN _knn_has_a_feature(asked.numbers, asked.categories, search) THEN asked.own END AS _knn_own,
                _knn_all_numbers(asked.numbers, asked.categories, search) AS _knn_numbers,
                _knn_all_categories(asked.numbers, asked.categories, search) AS _knn_categories
            FROM query_table(queries_name) AS asked, query_table(search_name) AS search
        )
    FROM _knn_search_rows(training_name, '_knn_full_rows', '_knn_full_queries', search_name);
