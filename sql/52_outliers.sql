-- knn_outliers: the local outlier factor of Breunig, Kriegel, Ng and Sander.

-- The slots that the axes of some kinds read, each once.
CREATE OR REPLACE MACRO _knn_axis_slots(header, kinds) AS
    list_distinct(_knn_field(_knn_of_kind(header.axes, kinds), 'slot'));

-- The training rows, each with a `label`: the first row that is the same on every axis. Such rows have one density,
-- so the search can treat them as one, however many there are.
CREATE OR REPLACE MACRO _knn_rows_by_place(model, header_name) AS TABLE
    SELECT
        training.row_id,
        min(training.row_id) OVER (
            PARTITION BY
                list_select(training.numbers, used.number_slots), list_select(training.categories, used.category_slots)
        )::DOUBLE AS label,
        training.numbers,
        training.categories
    FROM _knn_training_rows(model) AS training, (
        SELECT
            _knn_axis_slots(fitted.header, ['number', 'curve', 'input', 'code']) AS number_slots,
            _knn_axis_slots(fitted.header, ['mismatch', 'lookup', 'group']) AS category_slots
        FROM query_table(header_name) AS fitted
    ) AS used;

-- `kth_distance` and `lof` for each `asker` of `found_name`, whose `voters` are labelled as askers too. Training
-- rows are the askers above 0. Means are over the neighbours o, by their shares:
--   reach(p) = mean of max(distance(p, o), kth_distance(o), smallest positive distance between training neighbours)
--   lof(p)   = mean of reach(p) / reach(o)
CREATE OR REPLACE MACRO _knn_outlier_factors(found_name) AS TABLE
    WITH
        _knn_links AS NOT MATERIALIZED (
            SELECT
                found.asker, unnest(found.voters.labels)::BIGINT AS neighbor,
                unnest(found.voters.distances) AS distance, unnest(found.voters.shares) AS share
            FROM query_table(found_name) AS found
        ),
        _knn_radii AS NOT MATERIALIZED (
            SELECT found.asker, found.voters.distances[-1] AS kth_distance FROM query_table(found_name) AS found
        ),
        -- Where every row has k duplicates there is no such distance, and the unit of the scale stands in.
        _knn_least AS (
            SELECT coalesce(min(link.distance), 1) AS distance
            FROM _knn_links AS link
            WHERE link.asker > 0 AND link.distance > 0
        ),
        _knn_reaches AS MATERIALIZED (
            SELECT
                link.asker,
                max(link.distance) AS kth_distance,
                fsum(link.share * greatest(link.distance, neighbor.kth_distance, smallest.distance))
                    / fsum(link.share) AS reach
            FROM _knn_links AS link
            JOIN _knn_radii AS neighbor ON neighbor.asker = link.neighbor
            CROSS JOIN _knn_least AS smallest
            GROUP BY link.asker
        )
    SELECT own.asker, own.kth_distance, own.reach * around.density AS lof
    FROM _knn_reaches AS own
    LEFT JOIN (
        SELECT link.asker, fsum(link.share / neighbor.reach) / fsum(link.share) AS density
        FROM _knn_links AS link JOIN _knn_reaches AS neighbor ON neighbor.asker = link.neighbor
        GROUP BY link.asker
    ) AS around ON around.asker = own.asker;

-- Every column of `data`, plus kth_distance and lof: about 1 for a row as crowded as its neighbours, more for a
-- lonelier one.
--   FROM knn_outliers('houses_model') ORDER BY lof DESC LIMIT 10
CREATE OR REPLACE MACRO knn_outliers(model, data := NULL, prefix := '') AS TABLE
    WITH
        _knn_opened AS MATERIALIZED (FROM _knn_header(model)),
        _knn_axes AS MATERIALIZED (FROM _knn_space('_knn_opened')),
        -- A blank training row gets no score, but as a neighbour of other rows it needs a density.
        _knn_search AS MATERIALIZED (
            SELECT axes.* REPLACE (true AS answers_blanks), fitted.header.k, 'classes' AS mode, true AS leaves_one_out
            FROM _knn_axes AS axes, _knn_opened AS fitted
        ),
        _knn_training AS MATERIALIZED (FROM _knn_rows_by_place(model, '_knn_opened')),
        _knn_scored AS MATERIALIZED (
            SELECT row_number() OVER () AS nth, asked.* FROM _knn_queries(model, data, '_knn_opened') AS asked
        ),
        _knn_questions AS (
            SELECT training.row_id AS asker, training.row_id AS own, training.numbers, training.categories
            FROM _knn_training AS training WHERE training.row_id = training.label
            UNION ALL
            SELECT -scored.nth, scored.own, scored.numbers, scored.categories
            FROM _knn_scored AS scored
            WHERE scored.own = 0
        ),
        _knn_answers AS MATERIALIZED (
            SELECT found.asker, found.voters
            FROM _knn_nearest('_knn_training', '_knn_questions', '_knn_search') AS found
        ),
        _knn_result AS NOT MATERIALIZED (
            SELECT asked.input AS _knn_input, factor.kth_distance, factor.lof
            FROM (
                SELECT scored.nth, scored.input, CASE WHEN _knn_has_a_feature(scored.numbers, scored.categories, axes)
                    THEN coalesce(training.label::BIGINT, -scored.nth) END AS asker
                FROM _knn_scored AS scored
                LEFT JOIN _knn_training AS training ON training.row_id = scored.own
                CROSS JOIN _knn_axes AS axes
            ) AS asked
            LEFT JOIN _knn_outlier_factors('_knn_answers') AS factor ON factor.asker = asked.asker
            ORDER BY asked.nth ASC
        )
    FROM _knn_input_plus('_knn_result', prefix);
COMMENT ON MACRO TABLE knn_outliers IS
    'Every column of data plus kth_distance and lof, the local outlier factor. '
    'Without data, each training row is scored against the others.';
