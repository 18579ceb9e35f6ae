-- The space that a model's axes span, in the form that both searches take.

-- Distances within this relative difference are tied.
CREATE OR REPLACE MACRO _knn_tie_tolerance() AS 1e-9;

-- Two one-hot levels differ in two places, except where the metric does not add places up.
CREATE OR REPLACE MACRO _knn_mismatch_cost(weight, metric) AS
    CASE WHEN metric IN ('chebyshev', 'hamming') THEN weight ELSE 2 * weight END;

-- One row. `space` says which slots of a row's lists are compared and how:
--   slots, fills, origins, radii, weights   numbers: weight * (|x - q| / 2 / radius)^p, a missing x being its fill
--   level_slots, costs                      categories: the cost of a mismatch
--   group_slots                             categories that must match
--   partial                                 whether a query's NULLs add nothing, instead of being filled (p = 2 only);
--                                           a cost may then be infinite, which rules a row out
-- Derived values are appended to the lists first, by _knn_all_numbers and _knn_all_categories.
CREATE OR REPLACE MACRO _knn_space(header_name) AS TABLE
    SELECT
        {
            p: coalesce(sorted.header.p, 'infinity'),
            cosine: sorted.header.metric = 'cosine',
            partial: false,
            tolerance: _knn_tie_tolerance()::DOUBLE,
            rows: sorted.header.rows,
            number_count: sorted.number_count + len(sorted.derived),
            category_count: sorted.category_count + len(sorted.coded),
            slots: _knn_field(sorted.plain, 'slot')
                || range(sorted.number_count + 1, sorted.number_count + 1 + len(sorted.derived)),
            fills: list_transform(sorted.plain || sorted.derived, lambda _knn_a: coalesce(_knn_a.fill, 0)),
            origins: _knn_field(sorted.plain || sorted.derived, 'origin'),
            radii: _knn_field(sorted.plain || sorted.derived, 'radius'),
            weights: _knn_field(sorted.plain || sorted.derived, 'weight'),
            level_slots: _knn_field(sorted.nominal, 'slot')
                || range(sorted.category_count + 1, sorted.category_count + 1 + len(sorted.coded)),
            costs: list_transform(sorted.nominal || sorted.coded, lambda _knn_a:
                _knn_mismatch_cost(_knn_a.weight, sorted.header.metric)
            ),
            group_slots: _knn_field(_knn_of_kind(sorted.header.axes, ['group']), 'slot')
        } AS space,
        sorted.derives,
        sorted.derived,
        _knn_of_kind(sorted.header.axes, ['input']) AS inputs,
        sorted.coded,
        -- The feature that each of _knn_terms comes from.
        _knn_field(sorted.plain || sorted.derived || sorted.nominal || sorted.coded, 'feature') AS owners,
        false AS answers_blanks,
        -- The features that a row may have: groups are not among them.
        _knn_field(_knn_of_kind(sorted.header.features, ['nominal']), 'slot') AS nominal_slots
    FROM (
        SELECT
            fitted.header, fitted.switches.derives,
            _knn_of_kind(fitted.header.axes, ['number']) AS plain,
            _knn_of_kind(fitted.header.axes, ['curve', 'lookup', 'blend']) AS derived,
            _knn_of_kind(fitted.header.axes, ['mismatch']) AS nominal,
            _knn_of_kind(fitted.header.axes, ['code']) AS coded,
            _knn_width(fitted.header, ['numeric', 'embedding']) AS number_count,
            _knn_width(fitted.header, ['nominal', 'group']) AS category_count
        FROM query_table(header_name) AS fitted
    ) AS sorted;

-- A row's numbers, then its place on each derived axis. `axes` is a row of _knn_space, and `derives` its switch.
CREATE OR REPLACE MACRO _knn_all_numbers(derives TINYINT, numbers, categories, axes) AS numbers,
(derives BOOLEAN, numbers, categories, axes) AS
    CASE
        WHEN len(axes.derived) = 0 THEN numbers
        WHEN len(axes.inputs) > 0 THEN numbers || invoke(
            lambda _knn_z: list_transform(axes.derived, lambda _knn_a: list_dot_product(_knn_a.loadings, _knn_z)),
            _knn_centred(numbers, axes.inputs)
        )
        ELSE numbers || list_transform(axes.derived, lambda _knn_a: CASE
            WHEN _knn_a.kind = 'lookup' THEN
                coalesce(_knn_a.heights[list_position(_knn_a.levels, categories[_knn_a.slot])], _knn_a.fill)
            ELSE invoke(
                -- Each mention of a struct in a lambda costs as much as all of its fields.
                lambda _knn_x, _knn_knots, _knn_heights: _knn_on_curve(_knn_x, _knn_knots, _knn_heights),
                coalesce(numbers[_knn_a.slot], _knn_a.fill), _knn_a.knots, _knn_a.heights
            )
        END)
    END;

-- A row's categories, then the numbers that Hamming compares only for equality.
CREATE OR REPLACE MACRO _knn_all_categories(derives TINYINT, numbers, categories, axes) AS categories,
(derives BOOLEAN, numbers, categories, axes) AS
    CASE WHEN len(axes.coded) = 0 THEN categories ELSE categories || list_transform(
        list_transform(axes.coded, lambda _knn_a: coalesce(numbers[_knn_a.slot], _knn_a.fill)),
        lambda _knn_x: _knn_float_level(_knn_x)
    ) END;

-- A row with no feature present has no voters, unless the caller asks for them.
CREATE OR REPLACE MACRO _knn_has_a_feature(numbers, categories, axes) AS
    axes.answers_blanks OR coalesce(list_count(numbers), 0) > 0
    OR list_count(list_select(categories, axes.nominal_slots)) > 0;

-- `k`, unless the training `rows` are too few for it.
CREATE OR REPLACE MACRO _knn_servable(k, leaves_one_out, rows) AS
    _knn_unless(_knn_k_problem(k, rows, leaves_one_out), k);
