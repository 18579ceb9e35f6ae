-- knn_evaluate and knn_confusion. docs/evaluation.md defines each metric.

-- The number of the class that precision, recall and roc_auc describe: the rarer of two, or the larger label.
CREATE OR REPLACE MACRO _knn_rarer_class(classes) AS
    CASE WHEN len(classes) = 2 THEN CASE WHEN classes[1].rows < classes[2].rows THEN 1 ELSE 2 END END;

-- One row: `metrics`, a map, from a table of `actual`, `unseen`, `winner`, `brier` and the `chance` of `positive`.
CREATE OR REPLACE MACRO _knn_class_metrics(outcomes_name) AS TABLE
    WITH
        _knn_tally AS MATERIALIZED (
            SELECT
                outcome.actual, outcome.unseen, outcome.winner, outcome.positive, outcome.commonest,
                count(*) AS rows, fsum(outcome.brier) AS brier
            FROM query_table(outcomes_name) AS outcome
            WHERE outcome.actual IS NOT NULL AND outcome.commonest IS NOT NULL
            GROUP BY ALL
        ),
        _knn_per_class AS (
            SELECT
                side.class = any_value(side.positive) AS is_positive,
                side.class = any_value(side.commonest) AS is_commonest,
                coalesce(sum(side.actual), 0) AS actual,
                coalesce(sum(side.predicted), 0) AS predicted,
                coalesce(sum(side.correct), 0) AS correct,
                fsum(side.brier) AS brier
            FROM (
                SELECT
                    cell.actual AS class, cell.unseen, cell.positive, cell.commonest, cell.rows AS actual, cell.brier,
                    CASE WHEN cell.winner = cell.actual THEN cell.rows END AS correct
                FROM _knn_tally AS cell
                UNION ALL BY NAME
                SELECT cell.winner AS class, cell.positive, cell.commonest, cell.rows AS predicted
                FROM _knn_tally AS cell
                WHERE cell.winner IS NOT NULL
            ) AS side
            GROUP BY side.class, side.unseen
        ),
        -- Rounded, so that equal chances which were summed in different ways stay tied.
        _knn_per_chance AS (
            SELECT
                count(*) FILTER (outcome.actual = outcome.positive) AS positives,
                count(*) - positives AS negatives,
                sum(negatives) OVER (ORDER BY round(outcome.chance, 12) ASC) - negatives / 2 AS beaten
            FROM query_table(outcomes_name) AS outcome
            WHERE outcome.actual IS NOT NULL AND outcome.positive IS NOT NULL
            GROUP BY round(outcome.chance, 12)
        )
    SELECT MAP {
        'accuracy': sum(class.correct) / sum(class.actual),
        'baseline_accuracy': coalesce(sum(class.actual) FILTER (class.is_commonest), 0) / sum(class.actual),
        'balanced_accuracy': favg(class.correct / nullif(class.actual, 0)),
        'macro_f1': favg(2 * class.correct / (class.actual + class.predicted)),
        'brier': greatest(fsum(class.brier), 0) / sum(class.actual),
        'precision': max(class.correct / greatest(class.predicted, 1)) FILTER (class.is_positive),
        'recall': max(class.correct / nullif(class.actual, 0)) FILTER (class.is_positive),
        'roc_auc': (
            SELECT sum(tied.positives * tied.beaten) / nullif(sum(tied.positives) * sum(tied.negatives), 0)
            FROM _knn_per_chance AS tied
        )
    } AS metrics
    FROM _knn_per_class AS class;

-- One row: `metrics`, a map, from a table of `actual` and `residual`.
CREATE OR REPLACE MACRO _knn_amount_metrics(outcomes_name) AS TABLE
    SELECT MAP {
        'mae': found.mae,
        'mse': found.mse,
        'rmse': sqrt(found.mse),
        -- A constant target has no variance to explain: it scores 1 if it is met and 0 if not.
        'r2': CASE WHEN found.variance > 0 THEN 1 - found.mse / found.variance ELSE (found.mse = 0)::DOUBLE END
    } AS metrics
    FROM (
        SELECT
            favg(abs(outcome.residual)) AS mae,
            favg(outcome.residual * outcome.residual) AS mse,
            favg((outcome.actual - centre.mean) * (outcome.actual - centre.mean)) AS variance
        FROM query_table(outcomes_name) AS outcome, (
            SELECT least(greatest(_knn_mean(outcome.actual), min(outcome.actual)), max(outcome.actual)) AS mean
            FROM query_table(outcomes_name) AS outcome
        ) AS centre
        WHERE outcome.residual IS NOT NULL
    ) AS found;

-- `metric`, `value` for a model on `data`. `positive` is the label of the class that precision, recall and roc_auc
-- describe, or NULL for none, unless `by_rarity` leaves that to the model. A metric that is undefined has no row.
CREATE OR REPLACE MACRO _knn_metrics(model, data, by_rarity, positive) AS TABLE
    WITH
        _knn_judged AS MATERIALIZED (FROM _knn_fair_header(model, data)),
        _knn_judged_rules AS MATERIALIZED (FROM _knn_ballot(model, '_knn_judged')),
        _knn_judged_cases AS (FROM _knn_cases(model, data, '_knn_judged', '_knn_judged_rules')),
        _knn_landmarks AS (
            SELECT
                CASE WHEN by_rarity THEN _knn_rarer_class(fitted.header.classes) WHEN positive IS NOT NULL
                    THEN list_position(_knn_field(fitted.header.classes, 'label'), positive)
                END AS "positive",
                list_position(rules.class_rows, list_max(rules.class_rows)) AS commonest,
                fallback.mean
            FROM _knn_judged AS fitted, _knn_judged_rules AS rules, _knn_mean_target(model) AS fallback
        ),
        _knn_outcomes AS MATERIALIZED (
            SELECT
                voted.input.actual, voted.input.unseen, voted.winner, landmarks.positive, landmarks.commonest,
                voted.voters IS NULL AS unpredicted,
                CASE WHEN landmarks.commonest IS NOT NULL THEN _knn_brier(
                    list_transform(voted.probabilities, lambda _knn_p: coalesce(_knn_p, 0)), voted.input.actual::BIGINT
                ) END AS brier,
                coalesce(voted.probabilities[landmarks.positive], 0) AS chance,
                CASE WHEN landmarks.commonest IS NULL
                    THEN coalesce(voted.mean, landmarks.mean) - voted.input.actual
                END AS residual
            FROM _knn_voted(model, '_knn_judged_cases', '_knn_judged_rules') AS voted, _knn_landmarks AS landmarks
        ),
        _knn_listed AS (
            SELECT unnest(map_entries(CASE WHEN counts.scored = 0 THEN _knn_nothing_to_score() ELSE map_concat(
                CASE WHEN len(rules.classes) > 0 THEN classes.metrics ELSE amounts.metrics END,
                MAP {'unlabelled_rows': nullif(counts.unlabelled, 0), 'unpredicted_rows': nullif(counts.unpredicted, 0)}
            ) END)) AS entry
            FROM
                _knn_judged_rules AS rules,
                _knn_class_metrics('_knn_outcomes') AS classes,
                _knn_amount_metrics('_knn_outcomes') AS amounts,
                (
                    SELECT
                        count(outcome.actual) AS scored,
                        (count(*) - scored)::DOUBLE AS unlabelled,
                        count(outcome.actual) FILTER (outcome.unpredicted)::DOUBLE AS unpredicted
                    FROM _knn_outcomes AS outcome
                ) AS counts
            WHERE rules.vote IS NOT NULL
        )
    SELECT listed.entry.key AS metric, _knn_score(listed.entry.value) AS value
    FROM _knn_listed AS listed
    WHERE listed.entry.value IS NOT NULL;

-- Rows of metric, value: how well the model predicts the target column of `data`.
--   FROM knn_evaluate('churn', 'last_month')
CREATE OR REPLACE MACRO knn_evaluate(model, data := NULL) AS TABLE FROM _knn_metrics(model, data, true, NULL);
COMMENT ON MACRO TABLE knn_evaluate IS
    'Rows of metric, value: accuracy, brier and more for classes, or mae, mse, rmse and r2 for amounts. '
    'Without data, each training row is predicted from the others.';

-- A class as knn_confusion shows it: in the target's type, except that an enum could not hold an unseen class.
CREATE OR REPLACE MACRO _knn_shown_class(class) AS
    struct_extract(
        {same: class, text: class::VARCHAR}, CASE WHEN typeof(class) LIKE 'ENUM%' THEN 'text' ELSE 'same' END
    );

-- A row of actual, predicted, count for each pair that occurs. `predicted` is NULL where there was no prediction.
--   FROM knn_confusion('churn', 'last_month')
CREATE OR REPLACE MACRO knn_confusion(model, data := NULL) AS TABLE
    WITH
        _knn_judged AS MATERIALIZED (
            SELECT _knn_unless(
                CASE WHEN fitted.header.task = 'regress' THEN 'knn_confusion counts classes, but the target '
                    || _knn_quoted(fitted.header.target) || ' is an amount; use knn_evaluate' END,
                fitted.header
            ) AS header, fitted.switches
            FROM _knn_fair_header(model, data) AS fitted
        ),
        _knn_judged_rules AS MATERIALIZED (FROM _knn_ballot(model, '_knn_judged')),
        _knn_judged_cases AS (FROM _knn_cases(model, data, '_knn_judged', '_knn_judged_rules')),
        _knn_tally AS (
            SELECT voted.input.actual::BIGINT AS actual, voted.input.unseen, voted.winner, count(*) AS rows
            FROM _knn_voted(model, '_knn_judged_cases', '_knn_judged_rules') AS voted
            WHERE voted.input.actual IS NOT NULL
            GROUP BY ALL
        ),
        _knn_named AS (
            SELECT
                cell.*,
                _knn_shown_class(rules.classes[cell.actual]) AS known,
                _knn_shown_class(rules.classes[cell.winner]) AS predicted,
                try(cast_to_type(cell.unseen, known)) AS novel
            -- The outer join leaves one row when there is nothing to count.
            FROM (FROM _knn_judged_rules AS rules WHERE rules.vote IS NOT NULL) AS rules
            LEFT JOIN _knn_tally AS cell ON true
        )
    SELECT
        CASE
            WHEN named.unseen IS NULL THEN named.known
            WHEN _knn_level(named.novel) = named.unseen THEN named.novel
            ELSE _knn_fail(
                'the target was ' || typeof(named.known) || ' in training, but the data has the value '
                || _knn_shown(named.unseen) || '; correct or cast it'
            )
        END AS actual,
        named.predicted,
        coalesce(named.rows, _knn_nothing_to_score()) AS count
    FROM _knn_named AS named
    ORDER BY 1 ASC, 2 ASC NULLS LAST;
COMMENT ON MACRO TABLE knn_confusion IS
    'A row of actual, predicted, count for each pair of classes that occurs. '
    'Without data, each training row is predicted from the others.';
