-- Axes: what the search compares. Scale, weight and metric all end here, and docs/model-format.md lists the kinds.

-- One axis of a header. The default origin and radius leave a number as it is.
CREATE OR REPLACE MACRO _knn_axis(
    feature, kind, slot, weight,
    fill := NULL, origin := 0, radius := 0.5, knots := NULL, levels := NULL, heights := NULL, loadings := NULL
) AS {
    feature: feature::VARCHAR, kind: kind::VARCHAR, slot: slot::BIGINT, weight: weight::DOUBLE,
    fill: fill::DOUBLE, origin: origin::DOUBLE, radius: radius::DOUBLE,
    knots: knots::DOUBLE[], levels: levels::VARCHAR[], heights: heights::DOUBLE[], loadings: loadings::DOUBLE[]
};

-- Scalings, called as '_knn_scale_' || scale: a row per numeric `slot`, with `origin`, `radius` and, for a curve,
-- `knots` and `heights`.

CREATE OR REPLACE MACRO _knn_numeric_features(header_name) AS TABLE
    SELECT unnest(_knn_of_kind(fitted.header.features, ['numeric']), max_depth := 2)
    FROM query_table(header_name) AS fitted;

CREATE OR REPLACE MACRO _knn_scale_none(rows_name, header_name) AS TABLE
    SELECT feature.slot, 0 AS origin, 0.5 AS radius, NULL AS knots, NULL AS heights
    FROM _knn_numeric_features(header_name) AS feature;

CREATE OR REPLACE MACRO _knn_scale_minmax(rows_name, header_name) AS TABLE
    SELECT
        feature.slot, feature.low AS origin, feature.high / 2 - feature.low / 2 AS radius,
        NULL AS knots, NULL AS heights
    FROM _knn_numeric_features(header_name) AS feature;

CREATE OR REPLACE MACRO _knn_scale_zscore(rows_name, header_name) AS TABLE
    SELECT
        long.slot, any_value(known.mean) AS origin, _knn_sd(long.number, known.mean, known.radius) / 2 AS radius,
        NULL AS knots, NULL AS heights
    FROM _knn_long_numbers(rows_name) AS long
    JOIN (
        SELECT feature.slot, feature.means[1] AS mean, feature.high / 2 - feature.low / 2 AS radius
        FROM _knn_numeric_features(header_name) AS feature
    ) AS known ON known.slot = long.slot
    GROUP BY long.slot;

-- The curve through each value's mid-rank, stretched to run from 0 to 1. Past 1,024 values only the quantiles are kept.
CREATE OR REPLACE MACRO _knn_rank_curves(long_name) AS TABLE
    SELECT
        ranked.slot,
        list(ranked.number ORDER BY ranked.number ASC) AS knots,
        list(ranked.height ORDER BY ranked.number ASC) AS heights
    FROM (
        SELECT
            placed.slot, placed.number,
            _knn_scaled(
                placed.middle, min(placed.middle) OVER by_slot,
                (max(placed.middle) OVER by_slot - min(placed.middle) OVER by_slot) / 2
            ) AS height,
            count(*) OVER by_slot <= 1024 OR placed.through = placed.rows
                OR (placed.through * 1023) // placed.total
                    > ((placed.through - placed.rows) * 1023) // placed.total AS is_knot
        FROM (
            SELECT
                long.slot, long.number, count(*) AS rows,
                sum(count(*)) OVER (PARTITION BY long.slot ORDER BY long.number ASC)::BIGINT AS through,
                sum(count(*)) OVER (PARTITION BY long.slot)::BIGINT AS total,
                through - rows / 2 AS middle
            FROM query_table(long_name) AS long
            WHERE long.number IS NOT NULL
            GROUP BY long.slot, long.number
        ) AS placed
        WINDOW by_slot AS (PARTITION BY placed.slot)
    ) AS ranked
    WHERE ranked.is_knot
    GROUP BY ranked.slot;

CREATE OR REPLACE MACRO _knn_scale_rank(rows_name, header_name) AS TABLE
    WITH _knn_rankable AS (
        FROM _knn_long_numbers(rows_name) AS long
        WHERE long.slot <= (SELECT count(*) FROM _knn_numeric_features(header_name))
    )
    SELECT curves.slot, 0 AS origin, 0.5 AS radius, curves.knots, curves.heights
    FROM _knn_rank_curves('_knn_rankable') AS curves;

-- The height at `x` of the line through (knots, heights), level beyond its ends.
CREATE OR REPLACE MACRO _knn_on_curve(x, knots, heights) AS
    invoke(
        lambda _knn_at: CASE
            WHEN _knn_at = 0 THEN heights[1]
            WHEN _knn_at = len(knots) THEN heights[-1]
            ELSE heights[_knn_at] + (heights[_knn_at + 1] - heights[_knn_at])
                * _knn_scaled(x, knots[_knn_at], knots[_knn_at + 1] / 2 - knots[_knn_at] / 2)
        END,
        _knn_count_up_to(knots, x)
    );

-- Step: gives the header its `axes`, in order of name, so that sums do not depend on the order of the columns.
CREATE OR REPLACE MACRO _knn_with_axes(header_name, scaling_name) AS TABLE
    WITH _knn_slots AS (
        SELECT listed.metric, listed.feature, unnest(range(listed.feature.width)) AS nth
        FROM (
            SELECT fitted.header.metric, unnest(list_transform(fitted.header.features, lambda _knn_f: {
                name: _knn_f.name, kind: _knn_f.kind, slot: _knn_f.slot, width: _knn_f.width, weight: _knn_f.weight,
                constant: _knn_f.constant, means: _knn_f.means
            })) AS feature
            FROM query_table(header_name) AS fitted
        ) AS listed
        WHERE listed.feature.kind = 'group' OR (listed.feature.weight > 0 AND NOT listed.feature.constant)
    )
    SELECT struct_update(fitted.header, axes := coalesce(built.axes, [])) AS header
    FROM query_table(header_name) AS fitted, (
        SELECT list(_knn_axis(
            used.feature.name,
            CASE
                WHEN used.feature.kind = 'group' THEN 'group'
                WHEN used.feature.kind = 'nominal' THEN 'mismatch'
                WHEN used.metric = 'hamming' THEN 'code'
                WHEN scaling.knots IS NOT NULL THEN 'curve'
                ELSE 'number'
            END,
            used.feature.slot + used.nth,
            used.feature.weight,
            fill := used.feature.means[used.nth + 1],
            origin := coalesce(scaling.origin, 0),
            radius := coalesce(scaling.radius, 0.5),
            knots := scaling.knots,
            heights := scaling.heights
        ) ORDER BY lower(used.feature.name) ASC, used.nth ASC) AS axes
        FROM _knn_slots AS used
        LEFT JOIN query_table(scaling_name) AS scaling
            ON scaling.slot = CASE WHEN used.feature.kind = 'numeric' THEN used.feature.slot END
    ) AS built;

-- The number axes of a row, centred and scaled: what a 'blend' axis multiplies by its loadings.
CREATE OR REPLACE MACRO _knn_centred(numbers, inputs) AS
    list_transform(inputs, lambda _knn_a:
        _knn_scaled(coalesce(numbers[_knn_a.slot], _knn_a.fill), _knn_a.fill, _knn_a.radius)
    );

-- Step, for Mahalanobis. With Python, compiled/26_axes.sql replaces this.
CREATE OR REPLACE MACRO _knn_whitened(rows_name, header_name) AS TABLE
    FROM query_table(_knn_unless(
        'metric ''mahalanobis'' needs Python to fit; use knnsql.connect or knnsql.register', header_name
    ));
