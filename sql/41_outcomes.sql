-- Labelled rows as queries, so that a prediction can be set beside the truth.

-- The target as a feature, which lets _knn_encoded find it by name and convert it to its training type.
CREATE OR REPLACE MACRO _knn_target_feature(header) AS cast_to_type(
    {
        name: header.target, type: header.target_type, width: 1, missing: 0, levels: len(header.classes),
        kind: CASE WHEN header.task = 'regress' THEN 'numeric' ELSE 'nominal' END,
        spellings: list_filter(
            list_transform(header.classes, lambda _knn_c:
                {value: _knn_spelled_value(_knn_c.label), level: _knn_c.label}
            ),
            lambda _knn_s: _knn_s.value <> _knn_s.level
        )
    },
    header.features[1]
);

-- The rows of `data` as queries whose `input` is the truth: `actual`, an amount or the number of a class, and
-- `unseen`, the name of a class that training lacked, whose number is 0. A NULL target gives a NULL `actual`.
CREATE OR REPLACE MACRO _knn_new_cases(data, header_name, ballot_name) AS TABLE
    WITH
        _knn_with_target AS (
            SELECT
                [_knn_target_feature(fitted.header)]
                    || list_filter(fitted.header.features, lambda _knn_f: _knn_f.kind <> 'identifier') AS features,
                fitted.header.rows
            FROM query_table(header_name) AS fitted
            WHERE fitted.header.task <> 'none'
        ),
        _knn_split AS (
            SELECT
                CASE WHEN known.amounts = 1 THEN encoded.numbers[1]
                    WHEN encoded.categories[1] IS NOT NULL THEN
                        coalesce(list_position(known.levels, encoded.categories[1]), 0)
                END AS actual,
                CASE WHEN known.amounts = 0 THEN encoded.categories[1] END AS level,
                encoded.numbers[1 + known.amounts:] AS numbers,
                encoded.categories[2 - known.amounts:] AS categories
            FROM _knn_encoded(data, '_knn_with_target') AS encoded, (
                SELECT
                    list_transform(ballot.classes, lambda _knn_class: _knn_level(_knn_class)) AS levels,
                    (len(ballot.classes) = 0)::INTEGER AS amounts
                FROM query_table(ballot_name) AS ballot
            ) AS known
        )
    SELECT
        {actual: split.actual, unseen: CASE WHEN split.actual = 0 THEN split.level END} AS input,
        0::BIGINT AS own, split.numbers, split.categories
    FROM _knn_split AS split;

-- Each row of `data`, or each training row, with the truth as `input` and its nearest as `voters`.
-- `ballot_name` is a _knn_ballot, whose `k` says how many.
CREATE OR REPLACE MACRO _knn_cases(model, data, header_name, ballot_name) AS TABLE
    WITH
        _knn_case_data AS NOT MATERIALIZED (FROM query_table(coalesce(data, model))),
        _knn_case_voters AS NOT MATERIALIZED (FROM _knn_electorate(model, ballot_name)),
        _knn_case_new AS (FROM _knn_new_cases('_knn_case_data', header_name, ballot_name)),
        _knn_case_own AS (
            SELECT
                {actual: training.outcome, unseen: NULL::VARCHAR} AS input, training.row_id AS own, training.numbers,
                training.categories
            FROM _knn_case_voters AS training
        ),
        _knn_case_queries AS (FROM query_table(CASE WHEN data IS NULL THEN '_knn_case_own' ELSE '_knn_case_new' END)),
        _knn_case_search AS MATERIALIZED (
            SELECT axes.*, ballot.k, ballot.mode, data IS NULL AS leaves_one_out
            FROM _knn_space(header_name) AS axes, query_table(ballot_name) AS ballot
        )
    FROM _knn_nearest('_knn_case_voters', '_knn_case_queries', '_knn_case_search');

-- The header of a model, unless scoring it on `data` would score it on rows whose targets it learned from.
CREATE OR REPLACE MACRO _knn_fair_header(model, data) AS TABLE
    SELECT _knn_unless(
        CASE WHEN data IS NULL AND fitted.header.learned THEN
            'the model''s weights or options were learned from the targets of its training rows, so scores on those '
            || 'rows would flatter it; give data that it has not seen, or use cross_validate'
        END,
        fitted.header
    ) AS header, fitted.switches
    FROM _knn_header(model) AS fitted;

-- One row: the `mean` target of the training rows, which stands in for an amount that could not be predicted.
CREATE OR REPLACE MACRO _knn_mean_target(model) AS TABLE
    SELECT _knn_mean(_knn_number(training.target)) AS mean FROM _knn_training_rows(model) AS training;

-- The squared distance from the probabilities, `votes` / `total`, to the truth, which is at position `actual` or
-- nowhere. No prediction counts as probability 0 for every class.
CREATE OR REPLACE MACRO _knn_brier(votes, actual, total := 1) AS
    coalesce(list_dot_product(votes, votes) / (total * total), 0) - 2 * coalesce(votes[actual] / total, 0) + 1;

-- A score, unless its sum overflowed.
CREATE OR REPLACE MACRO _knn_score(value) AS
    CASE WHEN NOT isfinite(value)
        THEN _knn_fail('the errors are too large for DOUBLE; scale the target')
        ELSE value
    END;

CREATE OR REPLACE MACRO _knn_nothing_to_score() AS
    _knn_fail('there are no rows to score: the data is empty, or its target is NULL in every row');
