-- knn_choose_k: every k from one search at the largest.
--
-- A voter's weight does not depend on k, so the vote at k is a sum over the first voters. Where k falls inside a
-- run of tied voters, that run casts its _knn_tie_fraction.

-- Each row of `found_name` for each k from its `first_k` to its `last_k`. Its voters up to `nearer` cast their whole
-- share, and those from there up to `through` cast `fraction` of it.
CREATE OR REPLACE MACRO _knn_at_each_k(found_name) AS TABLE
    SELECT
        stepped.*,
        _knn_tie_fraction(stepped.k, stepped.places_before, stepped.places - stepped.places_before) AS fraction
    FROM (
        SELECT run.*, unnest(range(
            greatest(run.places_before + 1, run.first_k),
            -- A small group has fewer voters than k, and gives what it has.
            1 + CASE WHEN run.through < len(run.voters.shares) THEN least(run.places, run.last_k) ELSE run.last_k END
        )) AS k
        FROM (
            SELECT
                ending.*,
                CASE WHEN ending.untied THEN ending.through
                    ELSE list_position(ending.voters.distances, ending.voters.distances[ending.through])
                END - 1 AS nearer,
                CASE WHEN ending.untied
                    THEN nearer
                    ELSE coalesce(list_sum(ending.voters.shares[:nearer]), 0)::BIGINT
                END AS places_before,
                CASE WHEN ending.untied
                    THEN ending.through
                    ELSE list_sum(ending.voters.shares[:ending.through])::BIGINT
                END AS places
            FROM (
                SELECT listed.* EXCLUDE (ends), unnest(coalesce(listed.ends, [1])) AS through
                FROM (
                    SELECT
                        found.*,
                        list_filter(range(1, len(found.voters.distances) + 1), lambda _knn_i:
                            found.voters.distances[_knn_i] IS DISTINCT FROM found.voters.distances[_knn_i + 1]
                        ) AS ends,
                        len(ends) = len(found.voters.shares)
                            AND len(ends) = list_sum(found.voters.shares)::BIGINT AS untied
                    FROM query_table(found_name) AS found
                ) AS listed
            ) AS ending
        ) AS run
    ) AS stepped;

-- The voters that remain at a smaller k. `step` is a row of _knn_at_each_k.
CREATE OR REPLACE MACRO _knn_voters_at(step) AS {
    distances: step.voters.distances[:step.through],
    labels: step.voters.labels[:step.through],
    shares: list_transform(step.voters.shares[:step.through], lambda _knn_share, _knn_i:
        CASE WHEN _knn_i > step.nearer THEN _knn_share * step.fraction ELSE _knn_share END
    ),
    variances: step.voters.variances[:step.through],
    row_ids: step.voters.row_ids[:step.through]
};

-- The sum of a list with an entry for each voter, as cast at one k.
CREATE OR REPLACE MACRO _knn_cast_sum(amounts, nearer, through, fraction) AS
    CASE WHEN fraction = 1 THEN list_sum(amounts[:through])
        ELSE coalesce(list_sum(amounts[:nearer]), 0) + fraction * list_sum(amounts[nearer + 1:through]) END;

-- The scores of one k. The type of the `task` marker picks them.
CREATE OR REPLACE MACRO _knn_k_scores
    (task DOUBLE, absolute, squared) AS {mae: absolute, mse: squared, rmse: sqrt(squared)},
    (task, absolute, squared) AS {error: absolute, brier: squared};

-- A row for each k up to `max_k`, with error and brier (classes) or mae, mse and rmse (amounts), and `best`.
--   FROM knn_choose_k('churn', max_k := 15)
CREATE OR REPLACE MACRO knn_choose_k(model, data := NULL, max_k := 25, scoring := NULL) AS TABLE
    WITH
        _knn_judged AS MATERIALIZED (
            FROM _knn_header(_knn_unless(_knn_count_problem('max_k', coalesce(max_k::VARCHAR, '1'), 1, 1000), model))
        ),
        _knn_judged_rules AS MATERIALIZED (
            SELECT ballot.* REPLACE (_knn_unless(
                CASE WHEN scoring IS NOT NULL THEN _knn_choice_problem(
                    'scoring', scoring,
                    CASE WHEN ballot.mode = 'amounts' THEN ['rmse', 'mse', 'mae'] ELSE ['brier', 'error'] END
                ) END,
                greatest(1, least(coalesce(max_k::DOUBLE::BIGINT, 25), fitted.header.rows - (data IS NULL)::INTEGER))
            ) AS k)
            FROM _knn_ballot(model, '_knn_judged') AS ballot, _knn_judged AS fitted
            WHERE ballot.vote IS NOT NULL
        ),
        _knn_whole_polls AS (
            SELECT found.input.actual, found.numbers, found.categories, found.voters, 1 AS first_k, rules.k AS last_k
            FROM _knn_cases(model, data, '_knn_judged', '_knn_judged_rules') AS found, _knn_judged_rules AS rules
            WHERE found.input.actual IS NOT NULL
        ),
        _knn_cut_polls AS (
            SELECT
                step.actual, step.numbers, step.categories, step.k AS first_k, step.k AS last_k,
                CASE WHEN step.voters IS NOT NULL THEN _knn_voters_at(step) END AS voters
            FROM _knn_at_each_k('_knn_whole_polls') AS step
        ),
        -- Bayes weights do depend on k, so that vote is taken once for each.
        _knn_polls AS (
            FROM _knn_either((SELECT may_be_bayes FROM _knn_judged_rules), '_knn_cut_polls', '_knn_whole_polls')
        ),
        -- `series` holds the lists to sum: the weights of each class with a voter, or the weights and their residuals.
        -- It is materialised so that the steps below, which are max_k times the work, run on every thread.
        _knn_series AS MATERIALIZED (
            SELECT
                weighed.voters, weighed.first_k, weighed.last_k, rules.mode = 'amounts' AS amounts,
                fallback.mean - weighed.actual AS fallback_residual,
                CASE WHEN NOT amounts THEN list_sort(list_distinct(weighed.voters.labels), 'ASC') END AS present,
                list_position(present, weighed.actual) AS actual_at,
                list_select(rules.class_rows, present::BIGINT[]) AS class_rows,
                list_transform(present, lambda _knn_class:
                    weighed.voters.distances[list_position(weighed.voters.labels, _knn_class)]
                ) AS class_distances,
                CASE WHEN amounts
                    THEN [weighed.weights, list_transform(weighed.weights, lambda _knn_w, _knn_i:
                        _knn_w * (weighed.voters.labels[_knn_i] - weighed.actual)
                    )]
                    ELSE list_transform(present, lambda _knn_class:
                        list_transform(weighed.weights, lambda _knn_w, _knn_i:
                            _knn_w * (weighed.voters.labels[_knn_i] = _knn_class)::DOUBLE
                        )
                    )
                END AS series
            FROM
                _knn_weighed_votes(model, '_knn_polls', '_knn_judged_rules') AS weighed,
                _knn_judged_rules AS rules, _knn_mean_target(model) AS fallback
        ),
        _knn_sums AS (
            SELECT step.*, list_transform(step.series, lambda _knn_s:
                _knn_cast_sum(_knn_s, step.nearer, step.through, step.fraction)
            ) AS sums
            FROM _knn_at_each_k('_knn_series') AS step
        ),
        _knn_estimates AS (
            SELECT
                summed.*,
                CASE WHEN summed.amounts
                    THEN coalesce(summed.sums[2] / summed.sums[1], summed.fallback_residual)
                END AS residual,
                CASE WHEN NOT summed.amounts THEN list_sum(summed.sums) END AS total,
                summed.sums[summed.actual_at] AS actual_votes
            FROM _knn_sums AS summed
        ),
        _knn_losses AS (
            SELECT
                found.k,
                CASE
                    WHEN found.amounts THEN abs(found.residual)
                    -- Most votes are clear, and looking for the winner takes longer than all the sums.
                    WHEN found.actual_votes > 0.501 * found.total THEN 0
                    WHEN found.actual_at IS NULL OR found.actual_votes < 0.999 * list_max(found.sums) THEN 1
                    ELSE invoke(
                        lambda _knn_shares: found.actual_at <> _knn_winner(
                            _knn_shares,
                            list_max(_knn_shares),
                            {labels: range(1, len(_knn_shares) + 1), distances: found.class_distances},
                            {class_rows: found.class_rows}
                        ),
                        list_transform(found.sums, lambda _knn_votes: _knn_votes / found.total)
                    )::DOUBLE
                END AS absolute,
                CASE WHEN found.amounts THEN found.residual * found.residual
                    ELSE _knn_brier(found.sums, found.actual_at, total := found.total) END AS squared
            FROM _knn_estimates AS found
        ),
        _knn_by_k AS (
            SELECT losses.k, _knn_score(favg(losses.absolute)) AS absolute, _knn_score(favg(losses.squared)) AS squared
            FROM _knn_losses AS losses
            GROUP BY losses.k
        ),
        _knn_ranked AS (
            SELECT
                scored.*,
                CASE WHEN scoring IN ('error', 'mae') THEN scored.absolute ELSE scored.squared END AS loss,
                loss <= min(loss) OVER () * (1 + _knn_tie_tolerance()) AS is_least
            FROM _knn_by_k AS scored
        )
    SELECT
        coalesce(ranked.k, _knn_nothing_to_score()) AS k,
        unnest(_knn_k_scores(rules.task, ranked.absolute, ranked.squared)),
        ranked.k = min(ranked.k) FILTER (ranked.is_least) OVER () AS best
    FROM _knn_judged_rules AS rules LEFT JOIN _knn_ranked AS ranked ON true
    ORDER BY 1 ASC;
COMMENT ON MACRO TABLE knn_choose_k IS
    'A row for each k up to max_k, from one search: error and brier, or mae, mse and rmse, and best. '
    'Without data, each training row is predicted from the others.';
