-- Distances between rows in plain SQL: exact ones, and quick lower bounds that leave few exact ones to compute.

-- A row as the search compares it: `point` (halved numbers, or a unit vector for cosine), `levels` and `segment`.
CREATE OR REPLACE MACRO _knn_located(numbers, categories, space, fills_gaps := true) AS {
    point: CASE
        WHEN coalesce(len(numbers), space.number_count) <> space.number_count
            OR len(categories) IS DISTINCT FROM space.category_count
            OR isinf(list_max(numbers)) OR isinf(list_min(numbers))
            THEN _knn_damaged('a training row does not fit its header')
        WHEN space.cosine THEN _knn_unit(
            list_transform(space.slots, lambda _knn_s, _knn_i: sqrt(space.weights[_knn_i]) * _knn_scaled(
                coalesce(numbers[_knn_s], space.fills[_knn_i]), space.origins[_knn_i], space.radii[_knn_i]
            )),
            coalesce(list_sum(space.costs), 0) / 2
        )
        ELSE list_transform(space.slots, lambda _knn_s, _knn_i:
            coalesce(numbers[_knn_s], CASE WHEN fills_gaps THEN space.fills[_knn_i] END) / 2
        )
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
        WHEN a.levels[_knn_i] IS NOT DISTINCT FROM b.levels[_knn_i] OR (space.partial AND b.levels[_knn_i] IS NULL)
            THEN 0
        -- A one-hot level shrinks with the rest of its vector.
        WHEN space.cosine THEN _knn_cost * (a.point[-2] * b.point[-2] / (list_sum(space.costs) / 2))
        ELSE _knn_cost
    END);

-- The exact distance between a located row `a` and a query `b`.
CREATE OR REPLACE MACRO _knn_between(a, b, space) AS
    invoke(lambda _knn_sum: CASE
        WHEN NOT space.cosine THEN _knn_root(_knn_sum, space.p)
        WHEN a.point[-1] + b.point[-1] > 0 THEN 1
        ELSE _knn_cosine(_knn_sum)
    END, _knn_total(_knn_terms(a, b, space), space.p));

-- A plain vector whose unweighted distances, which are quick to compute, bound the real ones from below.
-- Each category becomes a corner of a square whose diagonal is as long as a mismatch. What a query ignores is NULL.
CREATE OR REPLACE MACRO _knn_sketch(located, space, fills_gaps) AS
    CASE WHEN space.cosine THEN located.point[:-2] ELSE
        list_transform(located.point, lambda _knn_x, _knn_i:
            (_knn_x - space.fills[_knn_i] / 2) / space.radii[_knn_i] * _knn_root(space.weights[_knn_i], space.p)
        ) || flatten(list_transform(space.costs, lambda _knn_cost, _knn_i: list_transform([1, 2], lambda _knn_bit: CASE
            WHEN isinf(_knn_cost) THEN 0
            WHEN fills_gaps OR located.levels[_knn_i] IS NOT NULL
                THEN sign(hash(located.levels[_knn_i]) & _knn_bit::UBIGINT) * _knn_root(_knn_cost / 2, space.p)
        END))) || [0]
    END;

-- How far apart two sketches can be when their rows are within `distance`, with room for rounding.
CREATE OR REPLACE MACRO _knn_sketch_reach(distance, sketch, space) AS
    CASE
        WHEN space.cosine THEN sqrt(2 * distance) + 1e-13
        ELSE distance + pow(1e-300, 1 / least(space.p, 50))
    END * 1.000001 + 1e-12 * sqrt(list_dot_product(sketch, sketch));

-- Each query with each row of its group, and how far `apart` their sketches are, less the part that the
-- query ignores. A cross product is twice as fast as a join on one key, so the plain case gets its own branch.
CREATE OR REPLACE MACRO _knn_sketched_pairs(probes_name, sketches_name, setting_name) AS TABLE
    WITH
        _knn_plain_probes AS MATERIALIZED (
            SELECT
                probe.*,
                setting.space.p,
                setting.space.p = 2 AND len(setting.space.group_slots) = 0 AND NOT setting.space.partial AS is_plain
            FROM query_table(probes_name) AS probe, query_table(setting_name) AS setting
        )
    SELECT probe.* EXCLUDE (known, ignored), place.row_id, list_distance(probe.known, place.sketch) AS apart
    FROM query_table(sketches_name) AS place, _knn_plain_probes AS probe
    WHERE probe.is_plain
    UNION ALL
    SELECT
        probe.* EXCLUDE (known, ignored),
        place.row_id,
        CASE WHEN probe.p = 2
            THEN sqrt(greatest(
                pow(list_distance(probe.known, place.sketch), 2)
                    - coalesce(list_dot_product(probe.ignored, place.squares), 0),
                0
            ))
            ELSE _knn_root(_knn_total(list_transform(
                list_transform(list_zip(probe.known, place.sketch), lambda _knn_x: _knn_x[1] - _knn_x[2]),
                lambda _knn_gap: _knn_term(_knn_gap, 1, probe.p)
            ), probe.p), probe.p)
        END
    FROM query_table(sketches_name) AS place JOIN _knn_plain_probes AS probe ON probe.segment = place.segment
    WHERE NOT probe.is_plain;

-- The exact `distance` of each pair (nth, row_id), less those of a row with itself or with one that is ruled out.
CREATE OR REPLACE MACRO _knn_measured_pairs(pairs_name, askers_name, places_name, setting_name) AS TABLE
    SELECT measured.* EXCLUDE (partial)
    FROM (
        SELECT
            pair.nth, pair.row_id, place.label, _knn_between(place.at, asker.at, setting.space) AS distance, setting.k,
            setting.space.partial
        FROM query_table(pairs_name) AS pair
        JOIN query_table(askers_name) AS asker ON asker.nth = pair.nth AND asker.own <> pair.row_id
        JOIN query_table(places_name) AS place ON place.row_id = pair.row_id
        CROSS JOIN query_table(setting_name) AS setting
    ) AS measured
    WHERE CASE WHEN measured.partial THEN isfinite(measured.distance) ELSE true END;
