-- The vote: from a row's `voters`, as _knn_nearest gives them, to a prediction.

-- What is not a model has an untyped NULL for a target, and must still bind to be refused.
CREATE OR REPLACE MACRO _knn_with_a_type(x BIT) AS '', (x) AS x;

-- A model's classes in the type of its target.
CREATE OR REPLACE MACRO _knn_typed_classes(header, target) AS
    list_transform(header.classes, lambda _knn_c: cast_to_type(_knn_c.label, _knn_with_a_type(target)));

-- One row: what a vote needs of the model. `task` is the typed marker, and `classes` are in the target's type.
CREATE OR REPLACE MACRO _knn_ballot(model, header_name) AS TABLE
    SELECT
        marker.task,
        fitted.switches.bayes AS may_be_bayes,
        _knn_typed_classes(fitted.header, marker.target) AS classes,
        range(1, len(fitted.header.classes) + 1)::DOUBLE[] AS class_numbers,
        _knn_field(fitted.header.classes, 'rows') AS class_rows,
        CASE WHEN fitted.header.task = 'none'
            THEN _knn_fail(
                'the model has no target, so it finds only neighbours and outliers; fit it with target := ''<column>'''
            )
            ELSE fitted.header.vote
        END AS vote,
        fitted.header.balanced,
        CASE WHEN fitted.header.metric = 'cosine' THEN 1 ELSE coalesce(fitted.header.p, 1) END AS p,
        fitted.header.k,
        CASE
            WHEN fitted.header.vote = 'bayes' THEN 'voters'
            WHEN fitted.header.task = 'regress' THEN 'amounts'
            ELSE 'classes'
        END AS mode,
        list_filter(_knn_itemised(fitted.header), lambda _knn_f: _knn_f.weight > 0 AND NOT _knn_f.constant) AS evidence
    FROM query_table(header_name) AS fitted, (
        SELECT any_value(stored.task) AS task, any_value(stored.target) AS target
        FROM _knn_model_table(model) AS stored
        WHERE false
    ) AS marker;

-- The training rows with the `label` that they vote for: the number of their class, or their amount.
CREATE OR REPLACE MACRO _knn_electorate(model, ballot_name) AS TABLE
    SELECT
        training.row_id,
        CASE WHEN len(ballot.classes) = 0
            THEN _knn_number(training.target)
            ELSE list_position(ballot.classes, training.target)
        END AS label,
        training.numbers,
        training.categories
    FROM _knn_training_rows(model) AS training, query_table(ballot_name) AS ballot;

-- A row's item for each feature of `evidence`.
CREATE OR REPLACE MACRO _knn_items(evidence, numbers, categories) AS
    list_transform(evidence, lambda _knn_f: _knn_item(_knn_f, numbers, categories));

-- The sum of `weights` over the voters of each class.
CREATE OR REPLACE MACRO _knn_by_class(weights, labels, ballot) AS
    list_transform(ballot.class_numbers, lambda _knn_class:
        list_dot_product(weights, list_transform(labels, lambda _knn_label: (_knn_label = _knn_class)::DOUBLE))
    );

-- Naive Bayes trained on the voters, as a weight for each: its class's score, split among the class's voters.
-- A class of n votes scores (n + 1) times, for each feature, (votes with the query's item + 1) / (n + items).
CREATE OR REPLACE MACRO _knn_bayes_weights(voters, items, voter_items, ballot) AS
    invoke(
        lambda _knn_counts: invoke(
            lambda _knn_scores: list_transform(voters.labels::BIGINT[], lambda _knn_c, _knn_i: coalesce(
                exp(_knn_scores[_knn_c] - list_max(_knn_scores)) * voters.shares[_knn_i] / _knn_counts.votes[_knn_c], 0
            )),
            -- Logarithms, since a product over hundreds of features underflows.
            list_transform(_knn_counts.votes, lambda _knn_votes, _knn_c: CASE WHEN _knn_votes > 0 THEN
                ln(_knn_votes + 1) + coalesce(list_sum(list_sort(
                    list_transform(_knn_counts.agreeing, lambda _knn_same, _knn_nth:
                        ln((_knn_same[_knn_c] + 1) / (_knn_votes + ballot.evidence[_knn_nth].items))
                    ),
                    'ASC'
                )), 0)
            END)
        ),
        {
            votes: _knn_by_class(voters.shares, voters.labels, ballot),
            agreeing: list_transform(items, lambda _knn_item, _knn_nth: _knn_by_class(
                list_transform(voter_items, lambda _knn_theirs, _knn_i:
                    CASE WHEN _knn_theirs[_knn_nth] IS NOT DISTINCT FROM _knn_item THEN voters.shares[_knn_i] ELSE 0 END
                ),
                voters.labels,
                ballot
            ))
        }
    );

-- Each row of `found_name`, in order, with its `bayes_weights` if that is the vote.
CREATE OR REPLACE MACRO _knn_with_bayes_weights(bayes BOOLEAN, model, found_name, ballot_name) AS TABLE (
    WITH
        _knn_polled AS MATERIALIZED (SELECT row_number() OVER () AS _knn_poll, * FROM query_table(found_name)),
        _knn_called AS MATERIALIZED (
            SELECT
                polled._knn_poll, unnest(polled.voters.row_ids) AS row_id,
                generate_subscripts(polled.voters.row_ids, 1) AS place
            FROM _knn_polled AS polled, query_table(ballot_name) AS ballot
            WHERE ballot.vote = 'bayes'
        ),
        _knn_witnesses AS (
            SELECT training.row_id, _knn_items(ballot.evidence, training.numbers, training.categories) AS items
            FROM _knn_training_rows(model) AS training, query_table(ballot_name) AS ballot
            WHERE training.row_id IN (SELECT called.row_id FROM _knn_called AS called)
        ),
        _knn_heard AS (
            SELECT called._knn_poll, list_select(list(witness.items), list_grade_up(list(called.place), 'ASC')) AS items
            FROM _knn_called AS called JOIN _knn_witnesses AS witness ON witness.row_id = called.row_id
            GROUP BY called._knn_poll
        )
    SELECT polled.* EXCLUDE (_knn_poll), CASE WHEN ballot.vote = 'bayes' THEN _knn_bayes_weights(
        polled.voters, _knn_items(ballot.evidence, polled.numbers, polled.categories), heard.items, ballot
    ) END AS bayes_weights
    FROM _knn_polled AS polled
    LEFT JOIN _knn_heard AS heard ON heard._knn_poll = polled._knn_poll
    CROSS JOIN query_table(ballot_name) AS ballot
    ORDER BY polled._knn_poll ASC
), (bayes TINYINT, model, found_name, ballot_name) AS TABLE (
    SELECT *, NULL::DOUBLE[] AS bayes_weights FROM query_table(found_name)
);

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
