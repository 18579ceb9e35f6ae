-- knn_explain: who voted, with what say, and which features set each voter apart from the query.

-- One row: that of _knn_space, with the model's `features`, each listing its `terms` (places in _knn_terms),
-- and whether the terms `add_up` to the distance.
CREATE OR REPLACE MACRO _knn_legend(header_name) AS TABLE
    SELECT
        axes.*,
        fitted.header.metric IN ('euclidean', 'manhattan', 'minkowski', 'hamming') AS add_up,
        list_transform(_knn_of_kind(fitted.header.features, ['numeric', 'nominal', 'embedding']), lambda _knn_f: {
            name: _knn_f.name, type: _knn_f.type, family: _knn_family(_knn_f.type), kind: _knn_f.kind,
            slot: _knn_f.slot, width: _knn_f.width,
            terms: list_filter(range(1, len(axes.owners) + 1), lambda _knn_t: axes.owners[_knn_t] = _knn_f.name)
        }) AS features
    FROM _knn_space(header_name) AS axes, query_table(header_name) AS fitted;

-- A row's value of a feature as text, in the units that it came in. An embedding shows its first four numbers.
CREATE OR REPLACE MACRO _knn_value_shown(feature, numbers, categories) AS
    CASE
        WHEN feature.kind = 'nominal' THEN categories[feature.slot]
        WHEN feature.kind = 'numeric' THEN _knn_readable(numbers[feature.slot], feature.type, feature.family)
        WHEN numbers[feature.slot] IS NOT NULL THEN
            '[' || array_to_string(numbers[feature.slot:feature.slot + least(feature.width, 4) - 1]::FLOAT[], ', ')
            || CASE WHEN feature.width > 4 THEN ', ...]' ELSE ']' END
    END;

-- Each row of `rows_name` with its place `at` in the model's space and its features' values as `shown`.
CREATE OR REPLACE MACRO _knn_portrayed(rows_name, legend_name) AS TABLE
    SELECT
        full_row.* EXCLUDE (numbers, categories),
        _knn_located(full_row.numbers, full_row.categories, legend.space) AS "at"
    FROM query_table(legend_name) AS legend, (
        SELECT
            raw.* REPLACE (
                _knn_all_numbers(legend.derives, raw.numbers, raw.categories, legend) AS numbers,
                _knn_all_categories(legend.derives, raw.numbers, raw.categories, legend) AS categories
            ),
            list_transform(legend.features, lambda _knn_f:
                _knn_value_shown(_knn_f, raw.numbers, raw.categories)
            ) AS shown
        FROM query_table(rows_name) AS raw, query_table(legend_name) AS legend
    ) AS full_row;

-- A {feature, value, neighbor_value, share} for each feature, largest share first, from the `terms` of a distance
-- and their `total`.
CREATE OR REPLACE MACRO _knn_contributions(terms, total, own_values, neighbor_values, legend) AS
    list_transform(
        list_sort(list_transform(legend.features, lambda _knn_f, _knn_i: {
            negated: CASE WHEN legend.add_up
                THEN -coalesce(list_sum(list_select(terms, _knn_f.terms)) / nullif(total, 0), 0)
            END,
            name: _knn_f.name,
            nth: _knn_i
        }), 'ASC'),
        lambda _knn_part: {
            feature: _knn_part.name,
            value: own_values[_knn_part.nth],
            neighbor_value: neighbor_values[_knn_part.nth],
            share: abs(_knn_part.negated)
        }
    );

-- A row for each voter of each row of `data`: the columns of knn_neighbors, plus vote_share and contributions.
-- Rows tied for the last place all vote, so there may be more than k. A row with no voter appears once, with NULLs.
--   FROM knn_explain('churn', 'new_customers')
CREATE OR REPLACE MACRO knn_explain(model, data := NULL, prefix := '') AS TABLE
    WITH
        _knn_opened AS MATERIALIZED (FROM _knn_header(model)),
        _knn_rules AS MATERIALIZED (FROM _knn_ballot(model, '_knn_opened')),
        _knn_key AS MATERIALIZED (FROM _knn_legend('_knn_opened')),
        _knn_search AS MATERIALIZED (
            SELECT legend.* EXCLUDE (features, add_up), rules.k, 'voters' AS mode, data IS NULL AS leaves_one_out
            FROM _knn_key AS legend, _knn_rules AS rules
        ),
        _knn_training AS NOT MATERIALIZED (FROM _knn_electorate(model, '_knn_rules')),
        _knn_questions AS (FROM _knn_queries(model, data, '_knn_opened')),
        _knn_answers AS (FROM _knn_nearest('_knn_training', '_knn_questions', '_knn_search')),
        _knn_decided AS MATERIALIZED (
            SELECT
                row_number() OVER () AS nth, voted.input, voted.numbers, voted.categories,
                coalesce(voted.voters.row_ids, [NULL]) AS row_ids, voted.voters.distances, voted.vote_shares
            FROM _knn_voted(model, '_knn_answers', '_knn_rules') AS voted
        ),
        _knn_voter_rows AS MATERIALIZED (
            FROM _knn_training_rows(model) AS training
            WHERE training.row_id IN (SELECT unnest(decided.row_ids) FROM _knn_decided AS decided)
        ),
        -- Ranked before anything bulky is joined to them.
        _knn_votes AS (
            SELECT vote.*, CASE WHEN vote.row_id IS NOT NULL THEN row_number() OVER (
                PARTITION BY vote.nth
                ORDER BY vote.distance ASC, voter.key ASC NULLS LAST, voter.target ASC, voter.content ASC
            ) END AS place
            FROM (
                SELECT
                    decided.nth, unnest(decided.row_ids) AS row_id, unnest(decided.distances) AS distance,
                    unnest(decided.vote_shares) AS vote_share
                FROM _knn_decided AS decided
            ) AS vote
            LEFT JOIN (
                SELECT called.row_id, called.key, called.target, hash(called.numbers, called.categories) AS content
                FROM _knn_voter_rows AS called
            ) AS voter ON voter.row_id = vote.row_id
        ),
        _knn_compared AS (
            SELECT
                vote.* EXCLUDE (row_id), asker.input, asker.shown, voter.key, voter.target,
                voter.shown AS neighbor_shown, _knn_terms(voter.at, asker.at, legend.space) AS terms
            FROM _knn_votes AS vote
            JOIN _knn_portrayed('_knn_decided', '_knn_key') AS asker ON asker.nth = vote.nth
            LEFT JOIN _knn_portrayed('_knn_voter_rows', '_knn_key') AS voter ON voter.row_id = vote.row_id
            CROSS JOIN _knn_key AS legend
        ),
        _knn_result AS NOT MATERIALIZED (
            SELECT
                pair.input AS _knn_input, pair.place AS neighbor_rank, pair.key AS neighbor_key,
                pair.distance AS neighbor_distance, pair.target AS neighbor_target, pair.vote_share,
                CASE WHEN pair.place IS NOT NULL
                    THEN _knn_contributions(pair.terms, pair.total, pair.shown, pair.neighbor_shown, legend)
                END AS contributions
            FROM
                (SELECT compared.*, list_sum(compared.terms) AS total FROM _knn_compared AS compared) AS pair,
                _knn_key AS legend
            ORDER BY pair.nth ASC, pair.place ASC
        )
    FROM _knn_input_plus('_knn_result', prefix);
COMMENT ON MACRO TABLE knn_explain IS
    'A row for each voter of each row of data: the columns of knn_neighbors, its vote_share, '
    'and in contributions each feature''s two values and share of the distance.';
