-- The weights 'learned' and 'waknn': SQL draws a bounded sample, and a UDF learns from it.
-- docs/tuning.md has the method.

CREATE OR REPLACE MACRO _knn_most_sample_rows() AS 20000;

-- Wide tables give fewer rows, about a million values in all.
CREATE OR REPLACE MACRO _knn_sample_size(header) AS
    least(
        _knn_most_sample_rows(),
        greatest(256, 1000000 // _knn_width(header, ['numeric', 'embedding', 'nominal', 'group']))
    );

-- Training rows with their `label` and `place`, from 1. A hash of its values decides whether a row is drawn and
-- where it is placed, so the order of the rows and of the columns leaves no trace.
CREATE OR REPLACE MACRO _knn_learning_sample(rows_name, header_name) AS TABLE
    WITH
        _knn_draw_setting AS MATERIALIZED (
            SELECT
                _knn_slots_by_name(fitted.header.features, ['numeric', 'embedding']) AS number_slots,
                _knn_slots_by_name(fitted.header.features, ['nominal', 'group']) AS category_slots,
                _knn_field(fitted.header.classes, 'label') AS labels,
                -- A rare class is drawn as if it held a tenth of an equal share, or the sample could miss it.
                list_transform(fitted.header.classes, lambda _knn_c:
                    greatest(1, fitted.header.rows / 10 / len(fitted.header.classes) / _knn_c.rows)
                ) AS boosts,
                _knn_sample_size(fitted.header) AS size
            FROM query_table(header_name) AS fitted
        ),
        _knn_draw_contents AS (
            SELECT
                training.row_id,
                list_position(setting.labels, training.target::VARCHAR) AS class,
                coalesce(class, _knn_number(training.target)) AS label,
                coalesce(setting.boosts[class], 1) AS boost,
                hash(
                    hash(list_select(training.numbers, setting.number_slots)),
                    hash(list_select(training.categories, setting.category_slots)),
                    hash(label)
                ) AS content
            FROM query_table(rows_name) AS training, _knn_draw_setting AS setting
        ),
        -- Equal rows are told apart by a count, or all their copies would be drawn together.
        _knn_draw_lots AS (
            SELECT found.*, hash(hash(found.content, row_number() OVER (PARTITION BY found.content))) AS lot
            FROM _knn_draw_contents AS found
        ),
        _knn_drawn AS MATERIALIZED (
            SELECT lowest.row_id, lowest.label, lowest.lot
            FROM (
                FROM _knn_draw_lots AS lots ORDER BY lots.lot / lots.boost ASC LIMIT _knn_most_sample_rows()
            ) AS lowest
            QUALIFY row_number() OVER (ORDER BY lowest.lot / lowest.boost ASC)
                <= (SELECT setting.size FROM _knn_draw_setting AS setting)
        )
    SELECT placed.place, placed.row_id, placed.label, training.numbers, training.categories
    FROM (SELECT drawn.*, row_number() OVER (ORDER BY hash(drawn.lot) ASC) AS place FROM _knn_drawn AS drawn) AS placed
    JOIN (
        -- Filtered first, or the join may copy every training row into its hash table.
        FROM query_table(rows_name) AS whole
        WHERE (whole.row_id IN (SELECT drawn.row_id FROM _knn_drawn AS drawn)) IS true
    ) AS training ON training.row_id = placed.row_id;

-- The chosen header, as JSON. With Python, compiled/60_learned.sql replaces this.
CREATE OR REPLACE MACRO _knn_choice(request, numbers, categories, labels) AS _knn_fail(
    'knn_tune, like the feature_weights ''learned'' and ''waknn'', needs Python to fit; '
    || 'use knnsql.connect or knnsql.register'
)::VARCHAR;

-- One row: the `header` with the best of what `request_name` leaves open. That table has one row, with the fields
-- of Request in knnsql/kernels/learning/problem.py.
CREATE OR REPLACE MACRO _knn_chosen(sample_name, request_name) AS TABLE
    SELECT _knn_header_from_json(_knn_choice(to_json(request), drawn.numbers, drawn.categories, drawn.labels)) AS header
    FROM query_table(request_name) AS request, (
        SELECT
            list_transform(
                flatten(list_select(listed.numbers, listed.ordering)), lambda _knn_x: coalesce(_knn_x, 'nan')
            ) AS numbers,
            flatten(list_select(listed.categories, listed.ordering)) AS categories,
            list_select(listed.labels, listed.ordering) AS labels
        FROM (
            -- Sorting inside list() would take several more copies of the rows.
            SELECT
                list(sampled.numbers) AS numbers, list(sampled.categories) AS categories, list(sampled.label) AS labels,
                list_grade_up(list(sampled.place), 'ASC') AS ordering
            FROM query_table(sample_name) AS sampled
        ) AS listed
    ) AS drawn;

-- Weightings are the ready-made weights that compete: a row each, with its `place` among equals, its `weights` by
-- feature, and the `options` that a model records if they win.

-- Where WAKNN starts: the mutual information of each feature.
CREATE OR REPLACE MACRO _knn_information_weighting(rows_name, header_name) AS TABLE
    WITH
        _knn_information_bins AS MATERIALIZED (FROM _knn_with_bins(rows_name, header_name, 5)),
        _knn_information_cells AS (FROM _knn_contingency(rows_name, '_knn_information_bins', 5))
    -- Rounded, so that the order in which threads add up cannot steer the climb.
    SELECT
        1 AS place, coalesce(json_group_object(found.feature, round(found.mutual_info, 9)), '{}') AS weights,
        json('{}') AS options
    FROM _knn_association('_knn_information_cells') AS found;

-- One row: the `weightings` of a table, as a request lists them.
CREATE OR REPLACE MACRO _knn_listed_weightings(weightings_name) AS TABLE
    SELECT
        coalesce(list({weights: listed.weights, options: listed.options} ORDER BY listed.place ASC), []) AS weightings
    FROM query_table(weightings_name) AS listed;

CREATE OR REPLACE MACRO _knn_default_scoring(header) AS CASE WHEN header.task = 'regress' THEN 'rmse' ELSE 'brier' END;

-- Step: gives a header of equal weights those of its `feature_weights`, 'learned' or 'waknn'.
CREATE OR REPLACE MACRO _knn_learned(rows_name, header_name) AS TABLE
    WITH
        _knn_learn_header AS MATERIALIZED (FROM query_table(header_name)),
        _knn_learn_sample AS MATERIALIZED (FROM _knn_learning_sample(rows_name, '_knn_learn_header')),
        _knn_learn_climbs AS MATERIALIZED (
            SELECT true AS climbs FROM _knn_learn_header AS fitted WHERE fitted.header.feature_weights = 'waknn'
        ),
        _knn_learn_rows AS NOT MATERIALIZED (
            SELECT training.* FROM query_table(rows_name) AS training, _knn_learn_climbs
        ),
        _knn_learn_start AS (
            SELECT start.*
            FROM _knn_information_weighting('_knn_learn_rows', '_knn_learn_header') AS start, _knn_learn_climbs
        ),
        _knn_learn_request AS (
            SELECT
                fitted.header, []::VARCHAR[] AS free, fitted.header.feature_weights = 'learned' AS learns,
                listed.weightings, _knn_default_scoring(fitted.header) AS scoring
            FROM _knn_learn_header AS fitted, _knn_listed_weightings('_knn_learn_start') AS listed
        )
    FROM _knn_chosen('_knn_learn_sample', '_knn_learn_request');
