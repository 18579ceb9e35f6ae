-- The options of a fit: their defaults, and what is refused before a row is read.

-- The metric of a fit: the one given, or the one that `p` or KNNBA implies, or euclidean.
CREATE OR REPLACE MACRO _knn_metric(metric, p, feature_weights) AS
    coalesce(metric::VARCHAR, CASE
        WHEN p IS NOT NULL THEN 'minkowski'
        WHEN _knn_weight_method(feature_weights) = 'knnba' THEN 'manhattan'
        ELSE 'euclidean'
    END);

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
            'min_support and min_confidence are thresholds of feature_weights := ''knnba''; '
            || 'give that too, or leave them out'
    END
);

-- The same, for options as knn_fit takes them.
CREATE OR REPLACE MACRO _knn_fit_problem(
    data, target, key, task, k, metric, p, scale, feature_weights, min_support, min_confidence, vote, balanced
) AS invoke(
    lambda _knn_metric, _knn_method: _knn_options_problem(
        data, target, key, task, k, _knn_metric, p, scale, _knn_method, min_support, min_confidence, vote, balanced
    ),
    _knn_metric(metric, p, feature_weights),
    _knn_weight_method(feature_weights)
);
