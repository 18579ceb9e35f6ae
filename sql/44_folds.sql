-- The SQL of db.cross_validate: dealing rows into folds, and summing up their scores.

-- Mixed twice, because hash() of several values combines them with little mixing.
CREATE OR REPLACE MACRO _knn_shuffled(value, salt) AS hash(hash(hash(value), hash(salt)));

-- Each row of `data` with its `_knn_fold`, from 1. Units, which are rows or else the groups of `unit_column`, are
-- sorted by target and cut into hands of `folds`, and each hand is dealt in an order drawn from its content and `seed`.
-- Equal rows are interchangeable, so neither row order nor column order matters.
CREATE OR REPLACE MACRO _knn_folds(data, target, task, folds, seed, unit_column := NULL) AS TABLE
    WITH
        _knn_fold_data AS NOT MATERIALIZED (FROM query_table(data)),
        _knn_fold_rows AS MATERIALIZED (
            SELECT
                _knn_input AS input,
                struct_extract(_knn_input, target) AS _knn_truth,
                list_sum(
                    [UNPACK(_knn_shuffled(COLUMNS(_knn_input.*), lower(alias(COLUMNS(_knn_input.*)))))]
                ) AS _knn_content,
                _knn_level(struct_extract(_knn_input, coalesce(unit_column, target))) AS _knn_group,
                row_number() OVER () AS _knn_row
            FROM _knn_fold_data AS _knn_input
        ),
        _knn_members AS MATERIALIZED (
            SELECT
                found._knn_row AS row_id,
                CASE WHEN task = 'classify' THEN _knn_level(found._knn_truth) END AS class,
                _knn_number(found._knn_truth) AS amount,
                CASE WHEN unit_column IS NULL
                    THEN _knn_shuffled((found._knn_content, row_number() OVER (PARTITION BY found._knn_content)), seed)
                    ELSE _knn_shuffled(found._knn_group, seed)
                END AS unit
            FROM _knn_fold_rows AS found
            WHERE _knn_target(found._knn_truth, found._knn_truth) IS NOT NULL
        ),
        -- A group counts as its rarest class, which is the one that a fold could lack, or as its median amount.
        _knn_units AS (
            SELECT
                member.unit, count(*) AS rows, min((member.class_rows, member.class)) AS class,
                CASE WHEN task = 'regress' THEN quantile_disc(member.amount, 0.5) END AS amount
            FROM (
                SELECT *, count(*) OVER (PARTITION BY member.class) AS class_rows FROM _knn_members AS member
            ) AS member
            GROUP BY member.unit
        ),
        _knn_dealt AS (
            SELECT held.unit, CASE
                WHEN held.units < folds THEN _knn_fail(
                    'folds is ' || folds || ' but there are only ' || held.units
                    || CASE WHEN unit_column IS NULL THEN ' rows' ELSE ' groups' END
                    || ' with a target; use fewer folds'
                )
                ELSE row_number() OVER (PARTITION BY held.hand ORDER BY held.class ASC, hash(held.unit) ASC)
            END AS fold
            FROM (
                SELECT
                    units.*, count(*) OVER () AS units,
                    (row_number() OVER (
                        ORDER BY units.class ASC, units.rows DESC, units.amount ASC, units.unit ASC
                    ) - 1) // folds AS hand
                FROM _knn_units AS units
            ) AS held
        )
    -- Rows with no target are scored nowhere. They go in the first fold, to be counted once.
    SELECT unnest(found.input), coalesce(dealt.fold, 1) AS _knn_fold
    FROM _knn_fold_rows AS found
    LEFT JOIN _knn_members AS member ON member.row_id = found._knn_row
    LEFT JOIN _knn_dealt AS dealt ON dealt.unit = member.unit;

-- The rows of a table from _knn_folds that are, or are not, in one fold.
CREATE OR REPLACE MACRO _knn_fold(folded_name, fold, inside) AS TABLE
    SELECT folded.* EXCLUDE (_knn_fold)
    FROM query_table(folded_name) AS folded
    WHERE (folded._knn_fold = fold) = inside;

-- One row, or a refusal of the arguments that cross_validate adds to those of a fit.
CREATE OR REPLACE MACRO _knn_fold_check(data, target, folds, seed, unit_column, match_on) AS TABLE
    WITH _knn_fold_data AS NOT MATERIALIZED (FROM query_table(data))
    SELECT _knn_unless(
        coalesce(
            _knn_count_problem('folds', folds, 2, 1000),
            _knn_count_problem('seed', seed, 0, 4294967295),
            _knn_unknown_problem('group', unit_column, schema.names),
            CASE
                WHEN target IS NULL THEN 'cross_validate needs a target; give target=''<column>'''
                WHEN typeof(unit_column) LIKE '%]' THEN 'group takes one column, not a list'
                WHEN _knn_among(unit_column::VARCHAR, target) OR _knn_among(unit_column::VARCHAR, match_on) THEN
                    'group ' || _knn_shown(unit_column)
                    || ' cannot also be the target or in match_on; use another column'
            END
        ),
        true
    ) AS ok
    FROM _knn_schema('_knn_fold_data') AS schema;

-- One row: what must be the same in every fold, from a model of all the rows.
CREATE OR REPLACE MACRO _knn_fold_constants(model) AS TABLE
    SELECT fitted.header.task, fitted.header.classes[_knn_rarer_class(fitted.header.classes)].label AS positive
    FROM _knn_header(model) AS fitted;

-- `metric`, `value`, `std` from a list of the {metric, value} of every fold: the mean and the sample standard
-- deviation, or for counts of rows their sum.
CREATE OR REPLACE MACRO _knn_fold_summary(scores) AS TABLE
    SELECT
        score.metric,
        CASE WHEN ends_with(score.metric, '_rows')
            THEN sum(score.value)
            ELSE list_avg(list(score.value ORDER BY score.value ASC))
        END AS value,
        CASE WHEN ends_with(score.metric, '_rows') THEN 0
            ELSE coalesce(list_stddev_samp(list(score.value ORDER BY score.value ASC)), 0) END AS std
    FROM (
        SELECT
            unnest(scores::STRUCT(metric VARCHAR, value DOUBLE)[], recursive := true),
            generate_subscripts(scores, 1) AS place
    ) AS score
    GROUP BY score.metric
    ORDER BY ends_with(score.metric, '_rows') ASC, min(score.place) ASC;
