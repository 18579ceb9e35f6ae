-- knn_fit: the steps of a fit, in order.

-- Step: the header of the weighted, scaled model. A step is named only if it is needed, because binding costs time.
CREATE OR REPLACE MACRO _knn_fitted(rows_name, header_name, metric, scale, feature_weights, vote) AS TABLE
    WITH
        _knn_step_rows AS NOT MATERIALIZED (
            SELECT stored.* REPLACE (stored.numbers::DOUBLE[] AS numbers) FROM query_table(rows_name) AS stored
        ),
        _knn_plain AS (FROM query_table(header_name)),
        _knn_given AS NOT MATERIALIZED (SELECT feature_weights AS weights),
        _knn_binned AS (FROM query(CASE
            WHEN vote = 'bayes' OR list_contains(_knn_item_methods(), _knn_weight_method(feature_weights))
            THEN 'FROM _knn_with_bins(''_knn_step_rows'', ''_knn_plain'', 5)'
            ELSE 'FROM _knn_plain'
        END)),
        _knn_weights AS (FROM query(CASE
            WHEN _knn_weight_method(feature_weights) = 'given'
                THEN 'FROM _knn_given_weights(''_knn_binned'', (SELECT weights FROM _knn_given))'
            ELSE 'FROM _knn_item_weights(''_knn_step_rows'', ''_knn_binned'', '''
                || _knn_weight_method(feature_weights) || ''')'
        END)),
        _knn_weighted AS (FROM query(CASE
            WHEN _knn_weight_method(feature_weights) IN ('uniform', 'waknn', 'learned') THEN 'FROM _knn_binned'
            ELSE 'FROM _knn_with_weights(''_knn_binned'', ''_knn_weights'')'
        END)),
        _knn_scaling AS (FROM query(
            'FROM _knn_scale_' || CASE metric WHEN 'hamming' THEN 'none' WHEN 'mahalanobis' THEN 'minmax' ELSE scale END
            || '(''_knn_step_rows'', ''_knn_plain'')'
        )),
        _knn_scaled_header AS (FROM _knn_with_axes('_knn_weighted', '_knn_scaling'))
    FROM query(CASE
        WHEN metric = 'mahalanobis' THEN 'FROM _knn_whitened(''_knn_step_rows'', ''_knn_scaled_header'')'
        WHEN _knn_weight_method(feature_weights) IN ('waknn', 'learned')
            THEN 'FROM _knn_learned(''_knn_step_rows'', ''_knn_scaled_header'')'
        ELSE 'FROM _knn_scaled_header'
    END);

-- A model: one table holding the options, the fitted statistics and the training rows.
--   CREATE TABLE churn AS FROM knn_fit('customers', target := 'churned', k := 7)
CREATE OR REPLACE MACRO knn_fit(
    data, target := NULL, key := NULL, features := NULL, exclude := NULL, categorical := NULL, task := NULL, k := 5,
    metric := NULL, p := NULL, scale := 'minmax', feature_weights := 'uniform', min_support := NULL,
    min_confidence := NULL, vote := NULL, balanced := false, match_on := NULL
) AS TABLE
    WITH
        _knn_data AS NOT MATERIALIZED (FROM query_table(_knn_unless(
            _knn_fit_problem(
                data, target, key, task, k, metric, p, scale, feature_weights, min_support, min_confidence, vote,
                balanced
            ),
            data
        ))),
        _knn_columns AS NOT MATERIALIZED (
            SELECT cut.* EXCLUDE (_knn_key, _knn_target), {key: cut._knn_key, target: cut._knn_target} AS _knn_carried
            FROM _knn_relevant('_knn_data', target, key, features, exclude, match_on) AS cut
        ),
        _knn_cast AS (
            FROM _knn_roles('_knn_data', '_knn_columns', target, key, features, exclude, categorical, match_on)
        ),
        _knn_fit_plan AS MATERIALIZED (FROM _knn_planned('_knn_cast')),
        _knn_needs AS NOT MATERIALIZED (FROM _knn_fit_switches('_knn_columns', features, categorical, match_on)),
        _knn_doubles AS (
            SELECT
                read.carried.key AS "key",
                _knn_target(read.carried.target, read.carried.target) AS "target",
                read.numbers, read.vectors, read.texts
            FROM _knn_read('_knn_columns', '_knn_fit_plan') AS read
        ),
        _knn_floats AS (
            SELECT read.* REPLACE (read.numbers::FLOAT[] AS numbers, read.vectors::FLOAT[][] AS vectors)
            FROM _knn_doubles AS read
        ),
        -- Read once: a view may give other rows a second time.
        _knn_raw AS MATERIALIZED (
            FROM _knn_either((SELECT fits_in_floats FROM _knn_needs), '_knn_floats', '_knn_doubles')
        ),
        _knn_widths AS (FROM _knn_embedding_widths((SELECT has_lists FROM _knn_needs), '_knn_raw', '_knn_fit_plan')),
        _knn_slots AS MATERIALIZED (FROM _knn_layout('_knn_fit_plan', '_knn_widths')),
        _knn_all AS NOT MATERIALIZED (
            SELECT
                raw.key, raw.target, _knn_flattened(raw.numbers, raw.vectors, layout.widths) AS numbers,
                raw.texts AS categories
            FROM _knn_raw AS raw, _knn_slots AS layout
        ),
        _knn_labelled AS NOT MATERIALIZED (FROM _knn_all AS found WHERE found.target IS NOT NULL OR target IS NULL),
        _knn_of_categories AS MATERIALIZED (
            FROM _knn_category_statistics((SELECT has_categories FROM _knn_needs), '_knn_labelled', '_knn_slots')
        ),
        _knn_kept AS MATERIALIZED (FROM _knn_kept_slots('_knn_slots', '_knn_of_categories')),
        _knn_rows AS NOT MATERIALIZED (
            SELECT
                row_number() OVER () AS row_id,
                _knn_task_marker(_knn_task(task, target, _knn_family(typeof(found.target)))) AS "task",
                _knn_key_or_position(found.key, found.nth) AS "key",
                found.target,
                CASE WHEN len(found.numbers) = len(kept.number_slots)
                    THEN found.numbers ELSE list_select(found.numbers, kept.number_slots) END AS numbers,
                CASE WHEN len(found.categories) = len(kept.category_slots)
                    THEN found.categories ELSE list_select(found.categories, kept.category_slots) END AS categories
            FROM (SELECT row_number() OVER () AS nth, * FROM _knn_all) AS found, _knn_kept AS kept
            WHERE found.target IS NOT NULL OR target IS NULL
        ),
        _knn_options AS (
            SELECT
                coalesce(k, 5)::DOUBLE::BIGINT AS "k", _knn_metric(metric, p, feature_weights) AS "metric", p AS "p",
                coalesce(scale, 'minmax') AS "scale", vote::VARCHAR AS "vote",
                coalesce(balanced::BOOLEAN, false) AS "balanced",
                _knn_weight_method(feature_weights) AS "feature_weights",
                min_support::DOUBLE AS "min_support", min_confidence::DOUBLE AS "min_confidence"
        ),
        -- Its steps are its own, or storing the rows would wait for them.
        _knn_final AS (
            WITH
                _knn_census AS MATERIALIZED (FROM _knn_target_census('_knn_raw', target, task)),
                _knn_profiled AS (FROM _knn_profile(
                    (SELECT may_count_rows FROM _knn_needs), '_knn_all', '_knn_labelled', '_knn_census', '_knn_slots',
                    '_knn_of_categories', '_knn_kept'
                )),
                _knn_checked AS MATERIALIZED (FROM _knn_plain_header(
                    '_knn_options', '_knn_fit_plan', '_knn_profiled', '_knn_census', target, task
                ))
            FROM _knn_fitted(
                '_knn_rows', '_knn_checked', _knn_metric(metric, p, feature_weights), coalesce(scale, 'minmax'),
                feature_weights, vote
            )
        )
    FROM _knn_stored(
        '_knn_final', '_knn_rows',
        scale::VARCHAR = 'rank' OR metric::VARCHAR IN ('hamming', 'mahalanobis')
            OR _knn_weight_method(feature_weights) IN ('waknn', 'learned'),
        vote
    );
COMMENT ON MACRO TABLE knn_fit IS
    'Fits a k-NN model to a table, view or file and returns it as one table. '
    'Give target to predict; without it the model finds neighbours and outliers.';
