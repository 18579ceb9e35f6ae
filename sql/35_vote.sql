-- The vote: from a row's `voters`, as _knn_nearest gives them, to a prediction.

-- Each row of `found_name` with `weights`: the say of each of its voters, on any scale.
CREATE OR REPLACE MACRO _knn_weighed_votes(model, found_name, ballot_name) AS TABLE
    SELECT plain.* REPLACE (
        CASE WHEN NOT ballot.balanced THEN plain.weights ELSE list_transform(
            plain.weights, lambda _knn_w, _knn_i: _knn_w / ballot.class_rows[plain.voters.labels[_knn_i]::BIGINT]
        ) END AS weights
    )
    FROM (
        SELECT found.* EXCLUDE (bayes_weights), CASE ballot.vote
            WHEN 'uniform' THEN found.voters.shares
            -- 1/d, times the least distance so that it cannot overflow. Exact matches then take the whole vote.
            WHEN 'distance' THEN list_transform(found.voters.distances, lambda _knn_d, _knn_i:
                found.voters.shares[_knn_i] * CASE WHEN _knn_d = 0 THEN 1 ELSE found.voters.distances[1] / _knn_d END
            )
            WHEN 'softmax' THEN list_transform(found.voters.distances, lambda _knn_d, _knn_i:
                found.voters.shares[_knn_i]
                    * exp(_knn_term(found.voters.distances[1], 1, ballot.p) - _knn_term(_knn_d, 1, ballot.p))
            )
            ELSE found.bayes_weights
        END AS weights
        FROM _knn_with_bayes_weights(
            (SELECT may_be_bayes FROM query_table(ballot_name)), model, found_name, ballot_name
        ) AS found, query_table(ballot_name) AS ballot
    ) AS plain, query_table(ballot_name) AS ballot;

-- The number of the class that wins with these `probabilities`. A tie goes to the class with the nearest voter,
-- then to the one with more training rows, then to the smaller label.
CREATE OR REPLACE MACRO _knn_winner(probabilities, best, voters, ballot) AS
    CASE WHEN best > 0.5 + _knn_tie_tolerance() THEN list_position(probabilities, best) ELSE list_reduce(
        list_filter(
            list_transform(voters.labels::BIGINT[], lambda _knn_class, _knn_i: {
                distance: voters.distances[_knn_i], rarity: -ballot.class_rows[_knn_class], class: _knn_class
            }),
            lambda _knn_voter: probabilities[_knn_voter.class] >= best * (1 - _knn_tie_tolerance())
        ),
        lambda _knn_a, _knn_b: CASE WHEN _knn_b < _knn_a THEN _knn_b ELSE _knn_a END
    ).class END;

-- Each row of `found_name` with the outcome of its vote: `winner` (the number of a class) and `probabilities`
-- (a list by class), or `mean` and `spread`. The optimiser drops whichever the caller does not use.
CREATE OR REPLACE MACRO _knn_voted(model, found_name, ballot_name) AS TABLE
    WITH
        _knn_totalled AS (
            SELECT weighed.*, list_sum(weighed.weights) AS total
            FROM _knn_weighed_votes(model, found_name, ballot_name) AS weighed
        ),
        _knn_counted AS (
            SELECT
                totalled.*,
                list_transform(
                    _knn_by_class(totalled.weights, totalled.voters.labels, ballot),
                    lambda _knn_votes: _knn_votes / totalled.total
                ) AS probabilities,
                list_transform(totalled.weights, lambda _knn_w: _knn_w / totalled.total) AS vote_shares
            FROM _knn_totalled AS totalled, query_table(ballot_name) AS ballot
        ),
        _knn_averaged AS (
            SELECT
                counted.*,
                list_max(counted.probabilities) AS best,
                -- Rounding must not take a mean outside its values, or equal values would get a spread.
                least(
                    greatest(
                        list_dot_product(counted.vote_shares, counted.voters.labels), list_min(counted.voters.labels)
                    ),
                    list_max(counted.voters.labels)
                ) AS mean
            FROM _knn_counted AS counted
        )
    SELECT
        averaged.*,
        CASE WHEN averaged.best IS NOT NULL
            THEN _knn_winner(averaged.probabilities, averaged.best, averaged.voters, ballot)
        END AS winner,
        sqrt(
            list_dot_product(averaged.vote_shares, averaged.voters.variances) + list_dot_product(
                averaged.vote_shares,
                list_transform(averaged.voters.labels, lambda _knn_y:
                    (_knn_y - averaged.mean) * (_knn_y - averaged.mean)
                )
            )
        ) AS spread
    FROM _knn_averaged AS averaged, query_table(ballot_name) AS ballot;
