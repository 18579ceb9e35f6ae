-- knn_describe: what a model holds, and what its owner should look at twice.

-- Up to 5,000 training rows, chosen by content, each with a `draw` that orders them as if at random and the
-- `outcome` to be predicted: a class, or the rank of an amount.
CREATE OR REPLACE MACRO _knn_leak_sample(model) AS TABLE
    WITH
        _knn_hashed AS (
            SELECT training.row_id, hash(
                list_sum(list_transform(training.numbers, lambda _knn_x: hash(_knn_x))),
                list_sum(list_transform(training.categories, lambda _knn_x: hash(_knn_x))),
                training.target::VARCHAR
            ) AS content
            FROM _knn_training_rows(model) AS training
            WHERE training.target IS NOT NULL
        ),
        -- Copies of a row are numbered, or they would sort together and seem to predict each other.
        _knn_drawn AS (
            SELECT hashed.row_id, _knn_shuffled(hashed.content, row_number() OVER (PARTITION BY hashed.content)) AS draw
            FROM _knn_hashed AS hashed
            ORDER BY draw ASC
            LIMIT 5000
        )
    SELECT
        drawn.draw, training.numbers, training.categories,
        rank() OVER (ORDER BY _knn_number(training.target) ASC, training.target::VARCHAR ASC) AS outcome
    FROM _knn_training_rows(model) AS training JOIN _knn_drawn AS drawn ON drawn.row_id = training.row_id;

-- The `slot` of each feature that alone almost determines the target, and whether it `is_number`. With the rows sorted
-- by such a feature, next rows differ in outcome at most 5% as much as any two rows do.
CREATE OR REPLACE MACRO _knn_leaks(model, header_name) AS TABLE
    WITH
        _knn_leak_rows AS MATERIALIZED (FROM _knn_leak_sample(model)),
        _knn_leak_setting AS MATERIALIZED (
            SELECT
                fitted.header.task = 'regress' AS amounts,
                len(_knn_of_kind(fitted.header.features, ['numeric'])) AS plain_numbers,
                CASE WHEN amounts THEN 2 * spread.variance ELSE spread.impurity END AS by_chance
            FROM query_table(header_name) AS fitted, (
                SELECT
                    1 - sum(same.rows * same.rows) / pow(sum(same.rows), 2) AS impurity,
                    sum(same.rows * same.outcome * same.outcome) / sum(same.rows)
                        - pow(sum(same.rows * same.outcome) / sum(same.rows), 2) AS variance
                FROM (
                    SELECT sampled.outcome, count(*) AS rows FROM _knn_leak_rows AS sampled GROUP BY sampled.outcome
                ) AS same
                HAVING sum(same.rows) >= 20 AND count(*) > 1
            ) AS spread
        ),
        _knn_steps_apart AS (
            SELECT
                true AS is_number, long.slot,
                long.outcome - lag(long.outcome) OVER (
                    PARTITION BY long.slot ORDER BY long.number ASC, long.draw ASC
                ) AS gap
            FROM _knn_long_numbers('_knn_leak_rows') AS long, _knn_leak_setting AS setting
            WHERE long.slot <= setting.plain_numbers
            UNION ALL
            SELECT
                false, long.slot,
                long.outcome - lag(long.outcome) OVER (PARTITION BY long.slot ORDER BY long.level ASC, long.draw ASC)
            FROM _knn_long_categories('_knn_leak_rows') AS long
        )
    SELECT step.is_number, step.slot
    FROM _knn_steps_apart AS step, _knn_leak_setting AS setting
    GROUP BY step.is_number, step.slot
    HAVING avg(CASE WHEN setting.amounts THEN step.gap * step.gap ELSE (step.gap <> 0)::BIGINT END)
        <= 0.05 * any_value(setting.by_chance);

-- A row for each column that the model read, with its statistics and a note, then the model's options and row counts.
--   SELECT feature, weight, note FROM knn_describe('churn')
CREATE OR REPLACE MACRO knn_describe(model) AS TABLE
    WITH
        _knn_described_header AS MATERIALIZED (FROM _knn_header(model)),
        _knn_described_rows AS NOT MATERIALIZED (FROM _knn_training_rows(model)),
        _knn_described_features AS (
            SELECT unnest(fitted.header.features) AS feature, generate_subscripts(fitted.header.features, 1) AS place
            FROM _knn_described_header AS fitted
        )
    SELECT
        listed.feature.name AS feature,
        listed.feature.kind,
        listed.feature.weight,
        listed.feature.missing,
        listed.feature.type,
        listed.feature.low AS min,
        listed.feature.high AS max,
        CASE WHEN listed.feature.kind = 'numeric' AND listed.feature.low IS NOT NULL
            THEN listed.feature.means[1]
        END AS mean,
        CASE WHEN listed.feature.low IS NOT NULL THEN 2 * spread.radius END AS sd,
        listed.feature.levels,
        CASE WHEN listed.feature.kind = 'embedding' THEN listed.feature.width END AS dimensions,
        nullif(concat_ws(
            '; ',
            CASE
                WHEN listed.feature.kind = 'identifier' THEN 'left out as an identifier'
                WHEN listed.feature.missing = fitted.header.rows AND listed.feature.kind <> 'group' THEN
                    'always NULL, so it adds nothing'
                WHEN listed.feature.constant AND listed.feature.kind <> 'group' THEN 'constant, so it adds nothing'
            END,
            CASE WHEN leak.slot IS NOT NULL THEN 'alone almost determines the target' END,
            CASE WHEN listed.feature.weight IS NOT NULL THEN fitted.header.note END
        ), '') AS note,
        fitted.header.target, fitted.header.task, fitted.header.key,
        fitted.header.k, fitted.header.metric, fitted.header.p,
        fitted.header.scale, fitted.header.feature_weights, fitted.header.min_support, fitted.header.min_confidence,
        fitted.header.vote, fitted.header.balanced, fitted.header.learned,
        _knn_all_present(fitted.header.rows, (SELECT count(*) FROM _knn_described_rows)) AS rows,
        fitted.header.unlabelled_rows
    FROM _knn_described_features AS listed
    -- The long lists are dropped, or each feature's row would carry a copy.
    CROSS JOIN (
        SELECT struct_update(whole.header, features := NULL, axes := NULL, classes := NULL) AS header
        FROM _knn_described_header AS whole
    ) AS fitted
    LEFT JOIN _knn_scale_zscore('_knn_described_rows', '_knn_described_header') AS spread
        ON spread.slot = CASE WHEN listed.feature.kind = 'numeric' THEN listed.feature.slot END
    LEFT JOIN _knn_leaks(model, '_knn_described_header') AS leak
        ON leak.slot = listed.feature.slot AND leak.is_number = (listed.feature.kind IN ('numeric', 'embedding'))
    ORDER BY listed.place ASC;
COMMENT ON MACRO TABLE knn_describe IS
    'A row for each feature of a model, with its kind, weight, statistics and a note, '
    'and the model''s options and row counts.';
