-- knn_tune: a fit whose options are chosen by validation.

-- The weights that a header has already.
CREATE OR REPLACE MACRO _knn_own_weighting(header_name) AS TABLE
    SELECT 1 AS place, json_group_object(listed.feature.name, listed.feature.weight) AS weights, json('{}') AS options
    FROM (SELECT unnest(fitted.header.features) AS feature FROM query_table(header_name) AS fitted) AS listed
    WHERE listed.feature.weight IS NOT NULL;

-- KNNBA's weights for each pair of thresholds, the defaults first. A threshold that the header has is kept.
CREATE OR REPLACE MACRO _knn_knnba_weightings(cells_name, header_name) AS TABLE
    WITH _knn_grid AS (
        SELECT min((supports.place, gains.place)) AS place,
            coalesce(fitted.header.min_support, supports.share) AS support,
            coalesce(fitted.header.min_confidence, _knn_confidence(prior.share, gains.share)) AS confidence
        FROM
            query_table(header_name) AS fitted,
            unnest([_knn_default_support(), 0.01, 0.15]::DOUBLE[]) WITH ORDINALITY AS supports(share, place),
            unnest([_knn_default_gain(), 0, 0.25, 0.5]::DOUBLE[]) WITH ORDINALITY AS gains(share, place),
            _knn_prior(cells_name) AS prior
        GROUP BY ALL
    )
    SELECT
        grid.place,
        json_group_object(found.feature, found.weight) AS weights,
        to_json({min_support: grid.support, min_confidence: grid.confidence}) AS options
    FROM _knn_grid AS grid, LATERAL (FROM _knn_knnba(cells_name, grid.support, grid.confidence)) AS found
    GROUP BY grid.place, grid.support, grid.confidence;

-- Step: rebuilds the axes from the header's weights and `scale`. Only the rows of the chosen scale are read.
-- Learned axes stay as they are.
CREATE OR REPLACE MACRO _knn_rescaled(rows_name, header_name) AS TABLE
    WITH
        _knn_zscore_rows AS (
            SELECT training.*
            FROM query_table(rows_name) AS training, query_table(header_name) AS fitted
            WHERE fitted.header.scale = 'zscore'
        ),
        _knn_rank_rows AS (
            SELECT training.*
            FROM query_table(rows_name) AS training, query_table(header_name) AS fitted
            WHERE fitted.header.scale = 'rank'
        ),
        _knn_chosen_scaling AS (
            SELECT scaling.*
            FROM _knn_scale_minmax(rows_name, header_name) AS scaling, query_table(header_name) AS fitted
            WHERE fitted.header.scale = 'minmax'
            UNION ALL FROM _knn_scale_zscore('_knn_zscore_rows', header_name)
            UNION ALL FROM _knn_scale_rank('_knn_rank_rows', header_name)
        )
    SELECT CASE WHEN fitted.header.feature_weights = 'learned' THEN fitted.header ELSE rebuilt.header END AS header
    FROM query_table(header_name) AS fitted, _knn_with_axes(header_name, '_knn_chosen_scaling') AS rebuilt;

-- The `feature_weights` of the fit that tuning starts from: equal, where tuning finds them itself.
CREATE OR REPLACE MACRO _knn_starting_weights
    (weights VARCHAR) AS CASE WHEN weights NOT IN ('knnba', 'waknn', 'learned') THEN weights END,
    (weights) AS weights;

-- Whether weights that are left out, or 'learned', are learned.
CREATE OR REPLACE MACRO _knn_learns(feature_weights, metric) AS
    (feature_weights IS NULL OR _knn_weight_method(feature_weights) = 'learned')
    AND metric IS DISTINCT FROM 'mahalanobis';

-- These two metrics have no use for a scale.
CREATE OR REPLACE MACRO _knn_scale_is_free(scale, metric) AS
    scale IS NULL AND coalesce(metric, '') NOT IN ('hamming', 'mahalanobis');

-- A model like that of knn_fit, with each of k, metric, scale, feature_weights, vote and KNNBA's thresholds that is
-- left out chosen by validation. `scoring` is 'brier' or 'error' for classes, 'rmse' or 'mae' for amounts.
--   CREATE TABLE churn AS FROM knn_tune('customers', target := 'churned')
CREATE OR REPLACE MACRO knn_tune(
    data, target := NULL, scoring := NULL, key := NULL, features := NULL, exclude := NULL, categorical := NULL,
    task := NULL, k := NULL, metric := NULL, p := NULL, scale := NULL, feature_weights := NULL, min_support := NULL,
    min_confidence := NULL, vote := NULL, balanced := false, match_on := NULL
) AS TABLE
    WITH
        _knn_tune_model AS MATERIALIZED (
            FROM knn_fit(
                _knn_unless(
                    coalesce(
                        CASE WHEN target IS NULL
                            THEN 'knn_tune needs a target to validate against; give target := ''<column>'''
                        END,
                        _knn_choice_problem(
                            'scoring', coalesce(scoring::VARCHAR, 'brier'), ['brier', 'error', 'rmse', 'mae']
                        ),
                        _knn_fit_problem(
                            data, target, key, task, k, metric, p, scale, feature_weights, min_support, min_confidence,
                            vote, balanced
                        )
                    ),
                    data
                ),
                target := target, key := key, features := features, exclude := exclude, categorical := categorical,
                task := task, k := coalesce(try_cast(k::VARCHAR AS DOUBLE), 1), metric := metric, p := p,
                scale := scale, feature_weights := _knn_starting_weights(feature_weights), vote := vote,
                balanced := balanced, match_on := match_on
            )
        ),
        _knn_tune_rows AS NOT MATERIALIZED (FROM _knn_training_rows('_knn_tune_model')),
        _knn_tune_start AS MATERIALIZED (
            SELECT struct_update(
                stored.header,
                feature_weights := _knn_weight_method(feature_weights),
                min_support := min_support::DOUBLE,
                min_confidence := min_confidence::DOUBLE,
                learned := true
            ) AS header
            FROM (
                SELECT _knn_header_from_json(fitted.header) AS header
                FROM _knn_tune_model AS fitted
                WHERE fitted.row_id = 0
            ) AS stored
        ),
        _knn_tune_sample AS MATERIALIZED (FROM _knn_learning_sample('_knn_tune_rows', '_knn_tune_start')),
        _knn_tune_binned AS MATERIALIZED (FROM _knn_with_bins('_knn_tune_rows', '_knn_tune_start', 5)),
        _knn_tune_cells AS MATERIALIZED (FROM _knn_contingency('_knn_tune_rows', '_knn_tune_binned', 5)),
        _knn_tune_weightings AS (FROM query(CASE _knn_weight_method(feature_weights)
            WHEN 'knnba' THEN 'FROM _knn_knnba_weightings(''_knn_tune_cells'', ''_knn_tune_start'')'
            WHEN 'waknn' THEN 'FROM _knn_information_weighting(''_knn_tune_rows'', ''_knn_tune_start'')'
            WHEN 'learned' THEN 'FROM _knn_own_weighting(''_knn_tune_start'') LIMIT 0'
            ELSE 'FROM _knn_own_weighting(''_knn_tune_start'')'
        END)),
        _knn_tune_request AS (
            SELECT
                fitted.header,
                list_filter([
                    CASE WHEN k IS NULL THEN 'k' END,
                    CASE WHEN metric IS NULL AND p IS NULL THEN 'metric' END,
                    CASE WHEN _knn_scale_is_free(scale, metric) THEN 'scale' END,
                    CASE WHEN vote IS NULL THEN 'vote' END
                ], lambda _knn_option: _knn_option IS NOT NULL) AS free,
                _knn_learns(feature_weights, metric) AS learns,
                listed.weightings,
                _knn_unless(
                    CASE WHEN scoring IS NOT NULL THEN _knn_choice_problem(
                        'scoring', scoring,
                        CASE WHEN fitted.header.task = 'regress' THEN ['rmse', 'mae'] ELSE ['brier', 'error'] END
                    ) END,
                    coalesce(scoring::VARCHAR, _knn_default_scoring(fitted.header))
                ) AS "scoring"
            FROM _knn_tune_start AS fitted, _knn_listed_weightings('_knn_tune_weightings') AS listed
        ),
        _knn_tune_chosen AS MATERIALIZED (FROM _knn_chosen('_knn_tune_sample', '_knn_tune_request')),
        _knn_tune_thresholds AS MATERIALIZED (FROM _knn_with_bins('_knn_tune_rows', '_knn_tune_chosen', 5)),
        _knn_tune_knnba AS (FROM _knn_item_weights('_knn_tune_rows', '_knn_tune_thresholds', 'knnba')),
        _knn_tune_weighted AS MATERIALIZED (FROM query(CASE
            WHEN _knn_weight_method(feature_weights) = 'knnba' THEN
                'FROM _knn_with_weights(''_knn_tune_thresholds'', ''_knn_tune_knnba'')'
            ELSE 'FROM _knn_tune_chosen'
        END)),
        _knn_tune_scaling AS (
            FROM query('FROM _knn_scale_' || coalesce(scale, 'none') || '(''_knn_tune_rows'', ''_knn_tune_start'')')
        ),
        _knn_tune_scaled AS MATERIALIZED (FROM query(CASE
            WHEN _knn_scale_is_free(scale, metric) THEN 'FROM _knn_rescaled(''_knn_tune_rows'', ''_knn_tune_weighted'')'
            WHEN _knn_weight_method(feature_weights) = 'knnba' THEN
                'FROM _knn_with_axes(''_knn_tune_weighted'', ''_knn_tune_scaling'')'
            ELSE 'FROM _knn_tune_weighted'
        END)),
        _knn_tune_with_k AS (
            FROM _knn_with_best_k('_knn_tune_model', '_knn_tune_sample', '_knn_tune_scaled', scoring::VARCHAR)
        ),
        -- Under a softmax vote k only cuts off voters that have little say, so the sample's k suits the whole table.
        _knn_tune_final AS (FROM query_table(CASE
            WHEN k IS NOT NULL OR (
                _knn_learns(feature_weights, metric) AND coalesce(vote, 'softmax') = 'softmax'
                AND _knn_metric(metric, p, feature_weights) IN ('euclidean', 'manhattan')
            ) THEN '_knn_tune_scaled'
            ELSE '_knn_tune_with_k'
        END))
    FROM _knn_stored('_knn_tune_final', '_knn_tune_rows', true, vote);
COMMENT ON MACRO TABLE knn_tune IS
    'Fits a k-NN model like knn_fit, choosing by validation each of k, metric, scale, feature_weights and vote that '
    'is left out. Needs Python; the model does not.';
