-- The bayes vote. It needs the voters' own features, so unlike the others it joins the training rows.

-- A row's item for each feature of `evidence`.
CREATE OR REPLACE MACRO _knn_items(evidence, numbers, categories) AS
    list_transform(evidence, lambda _knn_f: _knn_item(_knn_f, numbers, categories));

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

-- Each row of `found_name`, in order, with its `bayes_weights` if that is the vote, and with classes for labels again.
CREATE OR REPLACE MACRO _knn_with_bayes_weights(bayes BOOLEAN, model, found_name, ballot_name) AS TABLE (
    WITH
        _knn_polled AS MATERIALIZED (
            SELECT row_number() OVER () AS _knn_poll, found.* REPLACE (
                CASE WHEN ballot.vote <> 'bayes' OR found.voters IS NULL THEN found.voters ELSE struct_update(
                    found.voters, labels := list_transform(found.voters.labels, lambda _knn_label: floor(_knn_label))
                ) END AS voters
            )
            FROM query_table(found_name) AS found, query_table(ballot_name) AS ballot
        ),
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
