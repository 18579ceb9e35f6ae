-- The last step of knn_tune for most votes and metrics: k, by the model's own search and vote.

-- The values tried. Their losses differ little between neighbours, and the bayes vote is costly to take.
CREATE OR REPLACE MACRO _knn_tried_ks() AS [1, 2, 3, 4, 5, 7, 9, 12, 16, 22, 32, 45];

-- Step: gives the header the k that best predicts the sample's first rows, each from all other rows of `model`.
CREATE OR REPLACE MACRO _knn_with_best_k(model, sample_name, header_name, scoring) AS TABLE
    WITH
        _knn_trial_header AS (
            SELECT *, {derives: _knn_switch(true), bayes: _knn_switch(true)} AS switches FROM query_table(header_name)
        ),
        _knn_trial_rules AS MATERIALIZED (
            SELECT ballot.* REPLACE (least(list_max(_knn_tried_ks()), greatest(1, fitted.header.rows - 1)) AS k)
            FROM _knn_ballot(model, '_knn_trial_header') AS ballot, query_table(header_name) AS fitted
        ),
        _knn_trial_search AS MATERIALIZED (
            SELECT axes.*, rules.k, rules.mode, axes.space.rows > 1 AS leaves_one_out
            FROM _knn_space('_knn_trial_header') AS axes, _knn_trial_rules AS rules
        ),
        _knn_trial_voters AS NOT MATERIALIZED (FROM _knn_electorate(model, '_knn_trial_rules')),
        _knn_trial_queries AS (
            SELECT
                sampled.label AS actual, sampled.row_id AS own, sampled.numbers, sampled.categories, 1 AS first_k,
                rules.k AS last_k
            FROM query_table(sample_name) AS sampled, _knn_trial_rules AS rules
            WHERE sampled.place <= CASE WHEN rules.vote = 'bayes' THEN 500 ELSE 1000 END
        ),
        _knn_trial_found AS (FROM _knn_nearest('_knn_trial_voters', '_knn_trial_queries', '_knn_trial_search')),
        _knn_trial_polls AS (
            SELECT step.k, step.actual, step.numbers, step.categories, _knn_voters_at(step) AS voters
            FROM _knn_at_each_k('_knn_trial_found') AS step
            WHERE step.voters IS NOT NULL AND list_contains(_knn_tried_ks(), step.k)
        ),
        _knn_trial_losses AS (
            SELECT voted.k, favg(CASE coalesce(scoring, _knn_default_scoring(fitted.header))
                WHEN 'brier' THEN round(_knn_brier(voted.probabilities, voted.actual::BIGINT), 12)
                WHEN 'error' THEN (voted.winner <> voted.actual)::DOUBLE
                WHEN 'mae' THEN abs(voted.mean - voted.actual)
                ELSE (voted.mean - voted.actual) * (voted.mean - voted.actual)
            END) AS loss
            FROM _knn_voted(model, '_knn_trial_polls', '_knn_trial_rules') AS voted, query_table(header_name) AS fitted
            GROUP BY voted.k
        )
    SELECT struct_update(fitted.header, k := coalesce(best.k, 1)) AS header
    FROM query_table(header_name) AS fitted, (
        SELECT min(equal.k) AS k
        FROM (
            FROM _knn_trial_losses AS tried QUALIFY tried.loss <= min(tried.loss) OVER () * (1 + _knn_tie_tolerance())
        ) AS equal
    ) AS best;
