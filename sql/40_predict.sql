-- knn_predict and knn_neighbors.

-- The probabilities of a unanimous vote for each class, unless the classes are too many to list them all.
CREATE OR REPLACE MACRO _knn_unanimous_maps(classes) AS
    CASE WHEN len(classes) <= 50 THEN list_transform(classes, lambda _knn_won, _knn_w:
        map(classes, list_transform(classes, lambda _knn_class, _knn_c: (_knn_c = _knn_w)::DOUBLE))
    ) END;

-- map() checks the keys of every row, which takes longer than a narrow search. Picking a ready-made map does not.
-- Nor does a cast, but that needs constant keys, so it serves the commonest classes: 0 and 1, or false and true.
CREATE OR REPLACE MACRO _knn_class_map(rules, probabilities, winner) AS
    CASE
        WHEN rules.is_binary THEN cast_to_type({'0': probabilities[1], '1': probabilities[2]}, rules.unanimous[1])
        WHEN probabilities = map_values(rules.unanimous[winner]) THEN rules.unanimous[winner]
        ELSE map(rules.classes, probabilities)
    END;

-- Each row of a _knn_voted with the columns that a prediction adds. The type of the `task` marker picks them.
CREATE OR REPLACE MACRO _knn_predictions(task DOUBLE, voted_name, ballot_name) AS TABLE (
    SELECT voted.input AS _knn_input, voted.mean AS prediction, voted.spread FROM query_table(voted_name) AS voted
), (task, voted_name, ballot_name) AS TABLE (
    SELECT
        voted.input AS _knn_input,
        rules.classes[voted.winner] AS prediction,
        voted.probabilities[voted.winner] AS probability,
        CASE WHEN voted.winner IS NOT NULL THEN _knn_class_map(rules, voted.probabilities, voted.winner) END
            AS probabilities
    FROM query_table(voted_name) AS voted, (
        SELECT
            ballot.classes, _knn_unanimous_maps(ballot.classes) AS unanimous,
            ballot.classes::VARCHAR = '[0, 1]'
                OR (typeof(ballot.classes) = 'BOOLEAN[]' AND len(ballot.classes) = 2) AS is_binary
        FROM query_table(ballot_name) AS ballot
    ) AS rules
);

-- Every column of `data`, plus prediction, probability and probabilities (classes) or prediction and spread (amounts).
--   FROM knn_predict('churn', 'new/*.parquet')
CREATE OR REPLACE MACRO knn_predict(model, data := NULL, prefix := '') AS TABLE
    WITH
        _knn_opened AS MATERIALIZED (FROM _knn_header(model)),
        _knn_rules AS MATERIALIZED (FROM _knn_ballot(model, '_knn_opened')),
        _knn_search AS MATERIALIZED (
            SELECT axes.*, rules.k, rules.mode, data IS NULL AS leaves_one_out
            FROM _knn_space('_knn_opened') AS axes, _knn_rules AS rules
        ),
        _knn_training AS NOT MATERIALIZED (FROM _knn_electorate(model, '_knn_rules')),
        _knn_questions AS (FROM _knn_queries(model, data, '_knn_opened')),
        _knn_answers AS (FROM _knn_nearest('_knn_training', '_knn_questions', '_knn_search')),
        _knn_votes AS (FROM _knn_voted(model, '_knn_answers', '_knn_rules')),
        _knn_result AS NOT MATERIALIZED (
            FROM _knn_predictions((SELECT task FROM _knn_rules), '_knn_votes', '_knn_rules')
        )
    FROM _knn_input_plus('_knn_result', prefix);
COMMENT ON MACRO TABLE knn_predict IS
    'Every column of data plus prediction, with probability and probabilities for classes or spread for amounts. '
    'Without data, each training row is predicted from the others.';

-- The `place` of each training row by key and, where keys repeat, by target. No rows if the keys can stand for
-- their own places: they are distinct integers that a DOUBLE holds.
CREATE OR REPLACE MACRO _knn_key_ranks(model, header_name) AS TABLE
    SELECT training.row_id, rank() OVER (ORDER BY training.key ASC NULLS LAST, training.target ASC NULLS LAST) AS place
    FROM _knn_training_rows(model) AS training, (
        SELECT count(*) = 0 OR (
            _knn_family(typeof(any_value(training.key))) = 'integer' AND max(abs(_knn_number(training.key))) < 9e15
            AND count(DISTINCT _knn_number(training.key)) = count(*)
        ) AS are_places
        FROM _knn_training_rows(model) AS training, query_table(header_name) AS fitted
        -- Without a key column the keys are positions.
        WHERE fitted.header.key IS NOT NULL
    ) AS keys
    WHERE keys.are_places IS NOT true;

-- Each row of `data`, or each training row, with its `k` nearest as `voters`. `k` defaults to the model's.
CREATE OR REPLACE MACRO _knn_k_nearest(model, data, header_name, k) AS TABLE
    WITH
        _knn_search AS MATERIALIZED (
            SELECT
                axes.*, coalesce(k::DOUBLE::BIGINT, fitted.header.k) AS "k", 'nearest' AS mode,
                data IS NULL AS leaves_one_out
            FROM _knn_space(header_name) AS axes, query_table(header_name) AS fitted
        ),
        _knn_ranks AS MATERIALIZED (FROM _knn_key_ranks(model, header_name)),
        -- Ties go to the smaller label, so it must sort like the key.
        _knn_training AS NOT MATERIALIZED (
            SELECT
                training.row_id, coalesce(ranked.place, _knn_number(training.key)) AS label, training.numbers,
                training.categories
            FROM _knn_training_rows(model) AS training LEFT JOIN _knn_ranks AS ranked ON ranked.row_id = training.row_id
        ),
        _knn_questions AS (FROM _knn_queries(model, data, header_name))
    FROM _knn_nearest('_knn_training', '_knn_questions', '_knn_search');

-- A row for each of the k nearest of each row of `data`: its columns, plus neighbor_rank, neighbor_key,
-- neighbor_distance and neighbor_target. A row with no neighbour stands once, with NULLs.
--   FROM knn_neighbors('houses_model', 'for_sale', k := 3, max_distance := 0.2)
CREATE OR REPLACE MACRO knn_neighbors(model, data := NULL, k := NULL, max_distance := NULL, prefix := '') AS TABLE
    WITH
        _knn_opened AS MATERIALIZED (FROM _knn_header(_knn_unless(
            coalesce(
                _knn_count_problem('k', coalesce(k::VARCHAR, '1'), 1, _knn_max_k()),
                CASE WHEN max_distance IS NOT NULL
                    AND NOT coalesce(_knn_number(try_cast(max_distance AS DOUBLE)) >= 0, false)
                    THEN 'max_distance is ' || _knn_shown(max_distance) || '; use a number from 0 up' END
            ),
            model
        ))),
        _knn_pairs_found AS (
            SELECT
                near.nth, near.input,
                -- The extra NULL keeps one row for an input that has no neighbour.
                unnest(
                    CASE WHEN len(near.distances) > 0 THEN range(1, len(near.distances) + 1) ELSE [NULL] END
                ) AS place,
                unnest(near.row_ids[:len(near.distances)]) AS row_id,
                unnest(near.distances) AS distance
            FROM (
                SELECT
                    row_number() OVER () AS nth, found.input, found.voters.row_ids,
                    list_filter(found.voters.distances, lambda _knn_d:
                        max_distance IS NULL OR _knn_d <= max_distance::DOUBLE * (1 + _knn_tie_tolerance())
                    ) AS distances
                FROM _knn_k_nearest(model, data, '_knn_opened', k) AS found
            ) AS near
        ),
        _knn_result AS NOT MATERIALIZED (
            SELECT
                pair.input AS _knn_input, pair.place AS neighbor_rank, training.key AS neighbor_key,
                pair.distance AS neighbor_distance, training.target AS neighbor_target
            FROM _knn_pairs_found AS pair
            LEFT JOIN _knn_training_rows(model) AS training ON training.row_id = pair.row_id
            ORDER BY pair.nth ASC, pair.place ASC
        )
    FROM _knn_input_plus('_knn_result', prefix);
COMMENT ON MACRO TABLE knn_neighbors IS
    'A row for each of the k nearest training rows of each row of data, with neighbor_rank, neighbor_key, '
    'neighbor_distance and neighbor_target.';
