-- Scaling and distance: the formulas, and their public scalar forms.
--
-- Differences are taken between halves, and a spread is kept as its half, the radius, because the
-- difference of two finite numbers can overflow. Halving is exact, so no answer changes.

-- (x - origin) / (2 * radius), or 0 where there is no spread. NULL stays NULL.
CREATE OR REPLACE MACRO _knn_scaled(x, origin, radius) AS
    CASE WHEN radius = 0 THEN x * 0 + 0 ELSE (x / 2 - origin / 2) / radius END;

-- The mean of a column. favg compensates for rounding, so row order leaves no trace in it, and the
-- power of two keeps its sum finite.
CREATE OR REPLACE MACRO _knn_mean(x) AS favg(x * pow(2, -32)) * pow(2, 32);

-- The sample standard deviation of a column whose mean and half range are known.
CREATE OR REPLACE MACRO _knn_sd(x, mean, radius) AS
    coalesce(
        sqrt(fsum(_knn_scaled(x, mean, radius) * _knn_scaled(x, mean, radius)) / nullif(count(x) - 1, 0)),
        0
    ) * 2 * any_value(radius);

-- An argument of a public scaler as a DOUBLE. Anything but a finite number, a date or NULL is refused.
CREATE OR REPLACE MACRO _knn_operand(x) AS
    CASE
        WHEN _knn_kind(_knn_family(typeof(x))) IS DISTINCT FROM 'numeric' OR isinf(_knn_number(x))
            THEN CASE WHEN x IS NOT NULL THEN _knn_fail('cannot scale ' || _knn_shown(x) || '; use a finite number') END
        ELSE _knn_number(x)
    END;

-- (x - lo) / (hi - lo), or 0 where hi = lo.
--   knn_minmax(45, 41, 49) = 0.5
CREATE OR REPLACE MACRO knn_minmax(x, lo, hi) AS
    _knn_scaled(_knn_operand(x), _knn_operand(lo), _knn_operand(hi) / 2 - _knn_operand(lo) / 2);
COMMENT ON MACRO knn_minmax IS '(x - lo) / (hi - lo), or 0 where there is no spread.';

-- (x - mean) / sd, or 0 where sd is 0 or, as for a single row, NULL.
--   knn_zscore(12, 10, 4) = 0.5
CREATE OR REPLACE MACRO knn_zscore(x, mean, sd) AS
    _knn_scaled(_knn_operand(x), _knn_operand(mean), coalesce(_knn_operand(sd), 0) / 2);
COMMENT ON MACRO knn_zscore IS '(x - mean) / sd, or 0 where there is no spread.';

-- The power of a metric's sum. Chebyshev is the limit at infinity.
CREATE OR REPLACE MACRO _knn_power(metric, p) AS
    CASE metric
        WHEN 'manhattan' THEN 1
        WHEN 'hamming' THEN 1
        WHEN 'chebyshev' THEN 'infinity'::DOUBLE
        WHEN 'minkowski' THEN coalesce(try_cast(p AS DOUBLE), 2)
        ELSE 2
    END;

-- The problem with a `metric` that must be one of `metrics`, or with its `p`, or NULL.
CREATE OR REPLACE MACRO _knn_metric_problem(metric, p, metrics) AS coalesce(
    _knn_choice_problem('metric', metric, metrics),
    CASE
        WHEN p IS NULL THEN NULL
        WHEN NOT coalesce(try_cast(p::VARCHAR AS DOUBLE) BETWEEN 1 AND 50, false) THEN
            'p is ' || _knn_shown(p) || '; use a number from 1 to 50, or metric := ''chebyshev'' for the limit'
        WHEN metric <> 'minkowski' AND try_cast(p AS DOUBLE) <> _knn_power(metric, NULL) THEN
            'p is ' || _knn_shown(p) || ' but metric is ' || _knn_shown(metric) || '; use metric := ''minkowski'''
    END
);

-- What one coordinate adds: weight * |gap|^p.
CREATE OR REPLACE MACRO _knn_term(gap, weight, p) AS
    weight * CASE WHEN p = 2 THEN gap * gap WHEN p = 1 OR isinf(p) THEN abs(gap) ELSE pow(abs(gap), p) END;

-- The terms of a distance combined: their sum, or for Chebyshev the largest.
CREATE OR REPLACE MACRO _knn_total(terms, p) AS
    coalesce(CASE WHEN isinf(p) THEN list_max(terms) ELSE list_sum(terms) END, 0);

-- The distance that a _knn_total stands for.
CREATE OR REPLACE MACRO _knn_root(total, p) AS
    CASE WHEN p = 2 THEN sqrt(total) WHEN p = 1 OR isinf(p) THEN total ELSE pow(total, 1 / p) END;

-- 1 - cos, from the squared distance between two unit vectors. Unlike the dot product this keeps its precision
-- near 0, where whatever is left of parallel vectors is rounding.
CREATE OR REPLACE MACRO _knn_cosine(squared) AS CASE WHEN squared < 1e-28 THEN 0 ELSE squared / 2 END;

-- A vector divided by its length, which is made to include a further `hidden` squared length. Two coordinates
-- follow it: what became of the hidden length, then 1 if there was no length to divide by.
CREATE OR REPLACE MACRO _knn_unit(vector, hidden) AS
    invoke(
        lambda _knn_length: CASE
            WHEN _knn_length = 0 THEN vector || [0, 1]
            WHEN isinf(_knn_length) THEN _knn_fail('values are too large for cosine distance; scale them')
            ELSE list_transform(vector || [sqrt(hidden), 0], lambda _knn_part: _knn_part / _knn_length)
        END,
        sqrt(list_dot_product(vector, vector) + hidden)
    );

-- knn_distance once its options are settled: checks the lists, then measures.
CREATE OR REPLACE MACRO _knn_list_distance(a, b, weights, metric, p) AS
    CASE
        WHEN len(a) <> len(b) OR len(a) <> len(weights) THEN _knn_fail(
            'knn_distance needs lists of one length, but a has ' || len(a) || ', b has ' || len(b)
            || ' and weights has ' || len(weights)
        )
        WHEN list_count(weights) < len(weights) OR list_min(weights) < 0 OR NOT isfinite(list_max(weights)) THEN
            _knn_fail('weights is ' || _knn_shown(weights) || '; use finite numbers from 0 up')
        WHEN a IS NULL OR b IS NULL OR list_count(a || b) < len(a || b) OR isnan(list_max(a || b)) THEN NULL
        WHEN isinf(list_max(a || b)) OR isinf(list_min(a || b)) THEN
            _knn_fail('knn_distance was given infinity; replace it with NULL or a finite number')
        WHEN metric = 'cosine' THEN invoke(
            lambda _knn_units: CASE WHEN _knn_units[1][-1] + _knn_units[2][-1] > 0 THEN 1
                ELSE _knn_cosine(pow(list_distance(_knn_units[1], _knn_units[2]), 2)) END,
            list_transform([a, b], lambda _knn_side: _knn_unit(
                list_transform(_knn_side, lambda _knn_x, _knn_i: _knn_x * sqrt(weights[_knn_i])), 0
            ))
        )
        ELSE _knn_root(_knn_total(list_transform(list_zip(a, b, weights), lambda _knn_x: _knn_term(
            CASE WHEN metric = 'hamming' THEN (_knn_x[1] <> _knn_x[2])::DOUBLE ELSE _knn_x[1] - _knn_x[2] END,
            _knn_x[3],
            p
        )), p), p)
    END;

-- (sum of weight * |a - b|^p)^(1/p) over two lists of numbers. NULL if either has a missing value.
--   knn_distance([0, 0], [3, 4]) = 5
CREATE OR REPLACE MACRO knn_distance(a, b, metric := NULL, p := NULL, weights := NULL) AS _knn_unless(
    _knn_metric_problem(
        coalesce(metric, 'minkowski'), p, ['euclidean', 'manhattan', 'minkowski', 'chebyshev', 'hamming', 'cosine']
    ),
    _knn_list_distance(
        a::DOUBLE[],
        b::DOUBLE[],
        coalesce(weights::DOUBLE[], list_resize([]::DOUBLE[], coalesce(len(a::DOUBLE[]), 0), 1)),
        metric::VARCHAR,
        _knn_power(coalesce(metric, 'minkowski'), p)
    )
);
COMMENT ON MACRO knn_distance IS
    'The distance between two lists of numbers: euclidean (default), manhattan, minkowski with p, chebyshev, '
    'hamming or cosine, with optional weights.';
