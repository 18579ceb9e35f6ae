-- knn_fit: the steps of a fit, in order.

CREATE OR REPLACE MACRO _knn_max_k() AS 100000;

-- The first problem with the options of a fit, or NULL. Options that are NULL were left out.
CREATE OR REPLACE MACRO _knn_options_problem(
    data, target, key, task, k, metric, p, scale, method, min_support, min_confidence, vote, balanced
) AS coalesce(
    CASE
        WHEN data IS NULL THEN 'data is NULL; name a table, view or file'
        WHEN typeof(target) LIKE '%]' OR typeof(key) LIKE '%]' THEN 'target and key each take one column, not a list'
    END,
    _knn_choice_problem('task', coalesce(task::VARCHAR, 'classify'), ['classify', 'regress']),
    _knn_count_problem('k', coalesce(k::VARCHAR, '1'), 1, _knn_max_k()),
    _knn_metric_problem(
        metric, p, ['euclidean', 'manhattan', 'minkowski', 'chebyshev', 'hamming', 'cosine', 'mahalanobis']
    ),
    _knn_choice_problem('scale', coalesce(scale::VARCHAR, 'none'), ['minmax', 'zscore', 'rank', 'none']),
    _knn_choice_problem('vote', coalesce(vote::VARCHAR, 'uniform'), ['uniform', 'distance', 'softmax', 'bayes']),
    _knn_choice_problem('balanced', coalesce(balanced::VARCHAR, 'false'), ['true', 'false']),
    _knn_share_problem('min_support', coalesce(min_support::VARCHAR, '0')),
    _knn_share_problem('min_confidence', coalesce(min_confidence::VARCHAR, '0')),
    CASE
        WHEN method NOT IN ('uniform', 'given', 'knnba', 'mutual_info', 'chi2', 'waknn', 'learned') THEN
            'feature_weights is ' || _knn_shown(method)
            || '; use {column: weight} or one of uniform, knnba, mutual_info, chi2, waknn, learned'
        WHEN metric = 'mahalanobis' AND method <> 'uniform' THEN
            'metric ''mahalanobis'' takes no feature_weights; leave them out or use another metric'
        WHEN target IS NULL AND method NOT IN ('uniform', 'given') THEN
            'feature_weights ' || _knn_shown(method) || ' needs a target; give target := ''<column>'''
        WHEN target IS NULL AND task IS NOT NULL THEN 'task needs a target; give target := ''<column>'''
        WHEN method <> 'knnba' AND (min_support IS NOT NULL OR min_confidence IS NOT NULL) THEN
            'min_support and min_confidence are thresholds of feature_weights := ''knnba''; give that too, or leave them out'
    END
);

-- The first problem that only the data can show, or NULL.
CREATE OR REPLACE MACRO _knn_header_problem(header, infinite_target) AS
    CASE
        WHEN header.rows = 0 THEN 'there are no training rows' || CASE WHEN header.unlabelled_rows > 0
            THEN ': the target ' || _knn_quoted(header.target) || ' is NULL in all ' || header.unlabelled_rows
            ELSE '; the data is empty' END
        WHEN coalesce(len(_knn_of_kind(header.features, ['numeric', 'nominal', 'embedding'])), 0) = 0 THEN
            'no column is left to be a feature' || coalesce(
                ' (' || _knn_quoted(_knn_of_kind(header.features, ['identifier'])[1].name)
                    || ' looks like an identifier)',
                ''
            ) || '; name some in features'
        WHEN header.k > header.rows THEN
            'k is ' || header.k || ' but there are only ' || header.rows || ' training rows; use a smaller k'
        WHEN _knn_width(header, ['numeric', 'embedding', 'nominal', 'group']) > _knn_max_dimensions() THEN
            'the features have ' || _knn_width(header, ['numeric', 'embedding', 'nominal', 'group'])
            || ' dimensions, past the limit of ' || _knn_max_dimensions() || '; use fewer'
        WHEN header.task <> 'regress' THEN NULL
        WHEN _knn_family(header.target_type) NOT IN ('integer', 'float') THEN
            'task ''regress'' needs numbers, but the target ' || _knn_quoted(header.target) || ' is '
            || header.target_type || '; cast it'
        WHEN infinite_target THEN
            _knn_infinite(header.target)
        WHEN header.vote = 'bayes' OR header.balanced THEN
            'vote := ''bayes'' and balanced need classes, but the target ' || _knn_quoted(header.target)
            || ' is an amount; leave them out, or give task := ''classify'''
    END;

-- Step: the header of the weighted, scaled model. A step is named only if it is needed, because binding costs time.
CREATE OR REPLACE MACRO _knn_fitted(rows_name, header_name, metric, scale, feature_weights, vote) AS TABLE
    WITH
        _knn_step_rows AS NOT MATERIALIZED (FROM query_table(rows_name)),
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

-- The metric of a fit: the one given, or the one that `p` or KNNBA implies, or euclidean.
CREATE OR REPLACE MACRO _knn_metric(metric, p, feature_weights) AS
    coalesce(metric::VARCHAR, CASE
        WHEN p IS NOT NULL THEN 'minkowski'
        WHEN _knn_weight_method(feature_weights) = 'knnba' THEN 'manhattan'
        ELSE 'euclidean'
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
            _knn_options_problem(
                data, target, key, task, k, _knn_metric(metric, p, feature_weights), p, scale,
                _knn_weight_method(feature_weights), min_support, min_confidence, vote, balanced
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
        -- Read once: a view may give other rows a second time.
        _knn_raw AS MATERIALIZED (
            SELECT
                read.carried.key AS "key",
                _knn_target(read.carried.target, read.carried.target) AS "target",
                read.numbers, read.vectors, read.texts
            FROM _knn_read('_knn_columns', '_knn_fit_plan') AS read
        ),
        _knn_widths AS MATERIALIZED (FROM _knn_embedding_widths('_knn_raw', '_knn_fit_plan')),
        _knn_all AS NOT MATERIALIZED (
            SELECT
                raw.key, raw.target, _knn_flattened(raw.numbers, raw.vectors, sizes.widths) AS numbers,
                raw.texts AS categories
            FROM _knn_raw AS raw, _knn_widths AS sizes
        ),
        _knn_labelled AS NOT MATERIALIZED (FROM _knn_all AS found WHERE found.target IS NOT NULL OR target IS NULL),
        _knn_census AS MATERIALIZED (FROM _knn_target_census('_knn_raw', target, task)),
        _knn_profiled AS MATERIALIZED (
            FROM _knn_profile(
                '_knn_all', '_knn_labelled', '_knn_census', '_knn_fit_plan', '_knn_widths', features IS NULL
            )
        ),
        _knn_rows AS NOT MATERIALIZED (
            SELECT
                row_number() OVER () AS row_id,
                _knn_task_marker(_knn_task(task, target, _knn_family(typeof(found.target)))) AS "task",
                _knn_key_or_position(found.key, found.nth) AS "key",
                found.target,
                CASE WHEN len(found.numbers) = len(profile.number_slots)
                    THEN found.numbers ELSE list_select(found.numbers, profile.number_slots) END AS numbers,
                CASE WHEN len(found.categories) = len(profile.category_slots)
                    THEN found.categories ELSE list_select(found.categories, profile.category_slots) END AS categories
            FROM (SELECT row_number() OVER () AS nth, * FROM _knn_all) AS found, _knn_profiled AS profile
            WHERE found.target IS NOT NULL OR target IS NULL
        ),
        _knn_unchecked AS (
            SELECT _knn_header_from_json(to_json({
                target: roles.target_name,
                target_type: roles.target_type,
                key: roles.key_name,
                task: _knn_task(task, target, roles.target_family),
                rows: profile.rows,
                unlabelled_rows: profile.unlabelled_rows,
                k: coalesce(k, 5)::DOUBLE::BIGINT,
                metric: _knn_metric(metric, p, feature_weights),
                p: nullif(_knn_power(_knn_metric(metric, p, feature_weights), p), 'infinity'),
                scale: coalesce(scale, 'minmax'),
                vote: coalesce(vote, CASE
                    WHEN _knn_task(task, target, roles.target_family) = 'regress' THEN 'distance'
                    ELSE 'uniform'
                END),
                balanced: coalesce(balanced::BOOLEAN, false),
                feature_weights: _knn_weight_method(feature_weights),
                min_support: min_support::DOUBLE,
                min_confidence: min_confidence::DOUBLE,
                learned: _knn_weight_method(feature_weights) NOT IN ('uniform', 'given'),
                classes: counted.classes,
                features: list_transform(profile.features, lambda _knn_f: struct_insert(
                    _knn_f, weight := CASE WHEN _knn_f.kind NOT IN ('group', 'identifier') THEN 1 END
                ))
            })) AS header
            FROM _knn_fit_plan AS roles, _knn_profiled AS profile, _knn_classes('_knn_census', target, task) AS counted
        ),
        _knn_checked AS MATERIALIZED (
            SELECT _knn_unless(_knn_header_problem(found.header, targets.infinite), found.header) AS header
            FROM
                _knn_unchecked AS found,
                (SELECT bool_or(census.infinite) AS infinite FROM _knn_census AS census) AS targets
        ),
        _knn_final AS (
            FROM _knn_fitted(
                '_knn_rows', '_knn_checked', _knn_metric(metric, p, feature_weights), coalesce(scale, 'minmax'),
                feature_weights, vote
            )
        )
    FROM _knn_stored('_knn_final', '_knn_rows');
COMMENT ON MACRO TABLE knn_fit IS
    'Fits a k-NN model to a table, view or file and returns it as one table. '
    'Give target to predict; without it the model finds neighbours and outliers.';
