-- knn_item_stats and knn_feature_weights: what the data says of each feature. Both read it as knn_fit does.

-- A row for each item, `feature = value`, with its count, support, majority_class and confidence.
-- A number's value is its equal-frequency bin, and NULL is a value. An embedding has no items.
--   FROM knn_item_stats('customers', 'churned') WHERE support >= 0.05 ORDER BY confidence DESC
CREATE OR REPLACE MACRO knn_item_stats(
    data, target, bins := 5, key := NULL, features := NULL, exclude := NULL, categorical := NULL, task := NULL
) AS TABLE
    WITH
        _knn_stats_model AS MATERIALIZED (
            FROM knn_fit(
                _knn_unless(
                    coalesce(
                        _knn_count_problem('bins', coalesce(bins::VARCHAR, '5'), 2, 1000),
                        CASE WHEN target IS NULL THEN 'target is NULL; name the column to predict' END
                    ),
                    data
                ),
                target := target, key := key, features := features, exclude := exclude, categorical := categorical,
                task := task, k := 1
            )
        ),
        _knn_stats_rows AS NOT MATERIALIZED (FROM _knn_training_rows('_knn_stats_model')),
        _knn_stats_plain AS MATERIALIZED (FROM _knn_header('_knn_stats_model')),
        _knn_stats_header AS MATERIALIZED (
            FROM _knn_with_bins('_knn_stats_rows', '_knn_stats_plain', coalesce(bins::DOUBLE::BIGINT, 5))
        ),
        _knn_stats_cells AS (
            FROM _knn_contingency('_knn_stats_rows', '_knn_stats_header', coalesce(bins::DOUBLE::BIGINT, 5))
        ),
        _knn_stats_features AS (
            SELECT listed.feature.name, listed.feature.kind = 'numeric' AS is_binned, list_transform(
                listed.feature.cuts,
                lambda _knn_cut: _knn_readable(_knn_cut, listed.feature.type, _knn_family(listed.feature.type))
            ) AS cuts
            FROM (SELECT unnest(_knn_itemised(fitted.header)) AS feature FROM _knn_stats_header AS fitted) AS listed
        )
    SELECT
        items.feature,
        CASE WHEN known.is_binned THEN _knn_bin_label(items.item::BIGINT, known.cuts) ELSE items.item END AS value,
        items.count, items.support, items.majority_class, items.confidence
    FROM _knn_first_pass('_knn_stats_cells') AS items
    JOIN _knn_stats_features AS known ON known.name = items.feature
    ORDER BY
        lower(items.feature) ASC, CASE WHEN known.is_binned THEN items.item::BIGINT END ASC NULLS LAST,
        items.item ASC NULLS LAST;
COMMENT ON MACRO TABLE knn_item_stats IS
    'Apriori''s first pass: a row for each feature = value, with count, support, majority_class and confidence. '
    'Numbers are cut into equal-frequency bins.';

-- A row of feature, weight for each feature, heaviest first: the weights of a fit with feature_weights := method.
--   FROM knn_feature_weights('customers', 'churned', method := 'mutual_info')
CREATE OR REPLACE MACRO knn_feature_weights(
    data, target, method := 'knnba', min_support := NULL, min_confidence := NULL,
    key := NULL, features := NULL, exclude := NULL, categorical := NULL, task := NULL
) AS TABLE
    WITH _knn_weights_model AS MATERIALIZED (
        FROM knn_fit(
            _knn_unless(
                coalesce(
                    _knn_choice_problem(
                        'method', coalesce(method::VARCHAR, 'knnba'), _knn_item_methods() || ['waknn', 'learned']
                    ),
                    CASE
                        WHEN target IS NULL THEN 'target is NULL; name the column to predict'
                        WHEN method <> 'knnba' AND (min_support IS NOT NULL OR min_confidence IS NOT NULL) THEN
                            'min_support and min_confidence are thresholds of ''knnba'', but method is '
                            || _knn_shown(method) || '; leave them out'
                    END
                ),
                data
            ),
            target := target, key := key, features := features, exclude := exclude, categorical := categorical,
            task := task, feature_weights := coalesce(method::VARCHAR, 'knnba'),
            min_support := min_support, min_confidence := min_confidence,
            -- Counting items takes no neighbours, so it needs no more than one row.
            k := CASE WHEN list_contains(_knn_item_methods(), coalesce(method::VARCHAR, 'knnba')) THEN 1 END
        ) AS stored
        WHERE stored.row_id = 0
    )
    SELECT listed.feature.name AS feature, listed.feature.weight
    FROM (SELECT unnest(fitted.header.features) AS feature FROM _knn_header('_knn_weights_model') AS fitted) AS listed
    WHERE listed.feature.weight IS NOT NULL
    ORDER BY listed.feature.weight DESC, lower(listed.feature.name) ASC;
COMMENT ON MACRO TABLE knn_feature_weights IS
    'A row of feature, weight for each feature, by method knnba (default), mutual_info, chi2, waknn or learned. '
    'The last two need Python.';
