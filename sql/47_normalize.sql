-- knn_normalize. Columns stay columns here: reading rows as lists, as a fit does, would cost more than scaling them.

-- Whether a column is scaled if it is numeric.
CREATE OR REPLACE MACRO _knn_is_scaled(name, features, exclude) AS
    NOT starts_with(name, '_knn_') AND NOT _knn_among(name, exclude)
    AND CASE WHEN features IS NULL THEN lower(name) <> 'id' ELSE _knn_among(name, features) END;

-- A table and two spare columns, one on each side of _knn_is_scaled, since a COLUMNS selection may not be empty.
CREATE OR REPLACE MACRO _knn_padded(table_name) AS TABLE
    SELECT *, NULL::BOOLEAN AS "knnsql scaled", NULL::BOOLEAN AS "knnsql kept" FROM query_table(table_name);

-- _knn_is_scaled, for the columns of a _knn_padded table.
CREATE OR REPLACE MACRO _knn_on_scaled_side(name, features, exclude) AS
    name = 'knnsql scaled' OR (name <> 'knnsql kept' AND _knn_is_scaled(name, features, exclude));

-- One row: the first `problem` with scaling the columns of one table by those of another, or NULL.
CREATE OR REPLACE MACRO _knn_scaling_problem(own_name, fitted_name, features, exclude) AS TABLE
    WITH
        _knn_both_schemas AS (
            SELECT true AS is_own, column_name, column_type FROM (DESCRIBE FROM query_table(own_name))
            UNION ALL
            SELECT false, column_name, column_type FROM (DESCRIBE FROM query_table(fitted_name))
        ),
        _knn_matched AS (
            SELECT
                any_value(typed.column_name) FILTER (typed.is_own) AS name,
                any_value(typed.column_type) FILTER (typed.is_own) AS own_type,
                any_value(typed.column_type) FILTER (NOT typed.is_own) AS fitted_type,
                any_value(typed.family) FILTER (typed.is_own) AS own_family,
                any_value(typed.family) FILTER (NOT typed.is_own) AS fitted_family,
                bool_or(_knn_kind(typed.family) = 'numeric') AS is_numeric,
                min(typed.column_name) AS either_name
            FROM (SELECT *, _knn_family(listed.column_type) AS family FROM _knn_both_schemas AS listed) AS typed
            GROUP BY lower(typed.column_name)
        ),
        _knn_verdicts AS (
            SELECT
                list(pair.name ORDER BY pair.name ASC) FILTER (pair.name IS NOT NULL) AS own_names,
                list(pair.either_name ORDER BY pair.either_name ASC) AS all_names,
                min(CASE
                    WHEN pair.name IS NULL OR NOT _knn_is_scaled(pair.name, features, exclude) THEN NULL
                    WHEN pair.is_numeric IS NOT true THEN CASE WHEN features IS NOT NULL THEN
                        'column ' || _knn_quoted(pair.name) || ' is ' || pair.own_type
                        || ', which cannot be scaled; cast it, or take it out of features'
                    END
                    WHEN pair.fitted_type IS NULL THEN
                        'fit_on has no column ' || _knn_quoted(pair.name)
                        || ' to scale by; add it there, or list it in exclude'
                    WHEN _knn_alike(pair.own_family, pair.fitted_family) IS NOT true THEN
                        'column ' || _knn_quoted(pair.name) || ' is ' || pair.own_type || ' in the data but '
                        || pair.fitted_type || ' in fit_on; cast it, or list it in exclude'
                END) AS problem
            FROM _knn_matched AS pair
        )
    SELECT coalesce(
        _knn_unknown_problem('features', features, found.own_names),
        _knn_unknown_problem('exclude', exclude, found.all_names),
        found.problem
    ) AS problem
    FROM _knn_verdicts AS found;

-- The entry of a ruler's list that belongs to the column `name`.
CREATE OR REPLACE MACRO _knn_entry(entries, names, name) AS entries[list_position(names, lower(name))];

-- One row of lists with an entry for each column of a table of numbers. The optimiser drops what is not used.
CREATE OR REPLACE MACRO _knn_extent(numbers_name) AS TABLE
    SELECT
        _knn_lowered(schema.names) AS names, found.rows, found.means,
        list_transform(found.lows, lambda _knn_low, _knn_i: CASE
            WHEN isinf(_knn_low) OR isinf(found.highs[_knn_i]) THEN _knn_infinite(schema.names[_knn_i])
            ELSE coalesce(_knn_low, 0)
        END) AS lows,
        list_transform(found.highs, lambda _knn_high, _knn_i:
            coalesce(_knn_high / 2 - found.lows[_knn_i] / 2, 0)
        ) AS radii
    FROM _knn_schema(numbers_name) AS schema, (
        SELECT
            count(*) AS rows, [UNPACK(min(COLUMNS(*)))] AS lows, [UNPACK(max(COLUMNS(*)))] AS highs,
            [UNPACK(_knn_mean(COLUMNS(*)))] AS means
        FROM query_table(numbers_name)
    ) AS found;

-- Rulers: one row, whose `_knn_ruler` has the `rows` measured and lists by column: `names`, then `origins` and `radii`
-- for a straight scale or `knots` and `heights` for a curve. They are called as '_knn_ruler_' || scale.

CREATE OR REPLACE MACRO _knn_ruler_minmax(numbers_name) AS TABLE
    SELECT {rows: extent.rows, names: extent.names, origins: extent.lows, radii: extent.radii} AS _knn_ruler
    FROM _knn_extent(numbers_name) AS extent;

CREATE OR REPLACE MACRO _knn_ruler_none(numbers_name) AS TABLE
    SELECT struct_update(
        _knn_ruler,
        -- Multiplied, so that the extent is still measured and infinity refused.
        origins := list_transform(_knn_ruler.origins, lambda _knn_x: 0 * _knn_x + 0),
        radii := list_resize([]::DOUBLE[], len(_knn_ruler.radii), 0.5)
    ) AS _knn_ruler
    FROM _knn_ruler_minmax(numbers_name);

CREATE OR REPLACE MACRO _knn_ruler_zscore(numbers_name) AS TABLE
    WITH _knn_centres AS MATERIALIZED (
        SELECT {
            rows: extent.rows, names: extent.names, radii: extent.radii,
            origins: list_transform(extent.lows, lambda _knn_low, _knn_i:
                CASE WHEN extent.radii[_knn_i] > 0 THEN extent.means[_knn_i] ELSE _knn_low END
            )
        } AS _knn_ruler
        FROM _knn_extent(numbers_name) AS extent
    )
    SELECT struct_update(centres._knn_ruler, radii := spreads.radii) AS _knn_ruler
    FROM _knn_centres AS centres, (
        SELECT [UNPACK(_knn_sd(
            COLUMNS(_knn_numbers.*),
            _knn_entry(_knn_ruler.origins, _knn_ruler.names, alias(COLUMNS(_knn_numbers.*))),
            _knn_entry(_knn_ruler.radii, _knn_ruler.names, alias(COLUMNS(_knn_numbers.*)))
        ) / 2)] AS radii
        FROM query_table(numbers_name) AS _knn_numbers, _knn_centres
    ) AS spreads;

CREATE OR REPLACE MACRO _knn_ruler_rank(numbers_name) AS TABLE
    WITH
        _knn_listed_numbers AS (
            SELECT [UNPACK(COLUMNS(*))] AS numbers, NULL AS categories FROM query_table(numbers_name)
        ),
        _knn_each_number AS (FROM _knn_long_numbers('_knn_listed_numbers'))
    SELECT {
        rows: extent.rows, names: list_select(extent.names, found.slots), knots: found.knots, heights: found.heights
    } AS _knn_ruler
    FROM _knn_extent(numbers_name) AS extent, (
        SELECT list(curves.slot) AS slots, list(curves.knots) AS knots, list(curves.heights) AS heights
        FROM _knn_rank_curves('_knn_each_number') AS curves
    ) AS found
    WHERE extent.lows IS NOT NULL;

-- The number `x` of the column `name`, measured by a ruler.
CREATE OR REPLACE MACRO _knn_on_line(x, ruler, name) AS
    _knn_scaled(x, _knn_entry(ruler.origins, ruler.names, name), _knn_entry(ruler.radii, ruler.names, name));

-- The same for a ruler of curves.
CREATE OR REPLACE MACRO _knn_on_ranks(x, ruler, name) AS
    CASE WHEN x IS NOT NULL THEN invoke(
        lambda _knn_point:
            coalesce(_knn_on_curve(_knn_point.x, ruler.knots[_knn_point.nth], ruler.heights[_knn_point.nth]), 0),
        {x: x, nth: list_position(ruler.names, lower(name))}
    ) END;

CREATE OR REPLACE MACRO _knn_finite(x, name) AS CASE WHEN isinf(x) THEN _knn_infinite(name) ELSE x END;

-- `scaled` if `x` is numeric, else `x` in its own type. The lambda saves binding _knn_family for each of its uses.
CREATE OR REPLACE MACRO _knn_if_numeric(x, scaled) AS struct_extract(
    {scaled: scaled, kept: x},
    invoke(
        lambda _knn_f: CASE WHEN _knn_kind(_knn_f) = 'numeric' THEN 'scaled' ELSE 'kept' END, _knn_family(typeof(x))
    )
);

-- An untyped NULL under the name of a column.
CREATE OR REPLACE MACRO _knn_blank(x) AS NULL;

-- `data` with its numeric columns scaled by the statistics of `fit_on`, or by its own. NULL stays NULL.
--   FROM knn_normalize('new_customers', scale := 'zscore', fit_on := 'customers')
CREATE OR REPLACE MACRO knn_normalize(
    data, scale := 'minmax', features := NULL, exclude := NULL, fit_on := NULL
) AS TABLE
    WITH
        _knn_unscaled AS NOT MATERIALIZED (FROM query_table(_knn_unless(
            coalesce(
                CASE WHEN data IS NULL THEN 'data is NULL; name a table, view or file' END,
                _knn_choice_problem('scale', coalesce(scale::VARCHAR, 'minmax'), ['minmax', 'zscore', 'rank', 'none'])
            ),
            data
        ))),
        _knn_reference AS NOT MATERIALIZED (FROM query_table(coalesce(fit_on, data))),
        _knn_reference_numbers AS NOT MATERIALIZED (
            SELECT _knn_number(COLUMNS(lambda c: _knn_on_scaled_side(c, features, exclude)))
            FROM _knn_padded('_knn_reference')
        ),
        _knn_checked_ruler AS MATERIALIZED (
            SELECT measured._knn_ruler
            FROM
                query('FROM _knn_ruler_' || coalesce(scale, 'minmax') || '(''_knn_reference_numbers'')') AS measured,
                _knn_scaling_problem('_knn_unscaled', '_knn_reference', features, exclude) AS found
            WHERE _knn_unless(
                coalesce(
                    found.problem,
                    CASE WHEN measured._knn_ruler.rows = 0 AND fit_on IS NOT NULL
                        THEN 'fit_on has no rows; give the rows to scale by'
                    END
                ),
                true
            )
        ),
        _knn_sides AS NOT MATERIALIZED (
            SELECT
                COLUMNS(lambda c: _knn_on_scaled_side(c, features, exclude)),
                struct_pack(UNPACK(COLUMNS(lambda c: NOT _knn_on_scaled_side(c, features, exclude)))) AS _knn_kept
            FROM _knn_padded('_knn_unscaled')
        ),
        -- {0} is each column to scale. Without fit_on the ruler has already looked at every row for infinity.
        _knn_rescaled AS NOT MATERIALIZED (FROM query(format(
            'SELECT unnest(_knn_kept), _knn_if_numeric({0}, '
            || CASE WHEN scale = 'rank' THEN '_knn_on_ranks(' ELSE '_knn_on_line(' END
            || CASE WHEN fit_on IS NULL THEN '_knn_number({0})' ELSE '_knn_finite(_knn_number({0}), alias({0}))' END
            || ', _knn_ruler, alias({0}))) FROM _knn_sides, _knn_checked_ruler',
            'COLUMNS(* EXCLUDE (_knn_kept, _knn_ruler))'
        )))
    -- The first branch has no rows. It puts the columns back in their order.
    SELECT _knn_blank(COLUMNS(*)) FROM _knn_unscaled WHERE false
    UNION ALL BY NAME
    SELECT * EXCLUDE ("knnsql scaled", "knnsql kept") FROM _knn_rescaled;
COMMENT ON MACRO TABLE knn_normalize IS
    'data with its numeric columns scaled (minmax, zscore or rank) by the statistics of fit_on, or by its own. '
    'A column called id is left alone unless features names it.';
