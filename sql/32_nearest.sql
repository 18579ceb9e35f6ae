-- The exact search in plain SQL. With Python, compiled/32_nearest.sql replaces _knn_search_rows.

-- The part of a vote that each of `tied` rows casts when `nearer` rows come before them.
CREATE OR REPLACE MACRO _knn_tie_fraction(k, nearer, tied) AS greatest(0, least(1, (k - nearer) / tied));

-- The search proper, over rows that already have their derived values: see _knn_nearest. A query is in the columns
-- _knn_own, _knn_numbers and _knn_categories; if _knn_own is NULL it gets no voters.
CREATE OR REPLACE MACRO _knn_search_rows(stored_name, training_name, queries_name, search_name) AS TABLE
    WITH
        _knn_setting AS MATERIALIZED (
            SELECT
                search.space, search.mode,
                _knn_servable(search.k, search.leaves_one_out, _knn_all_present(search.space.rows, found.rows)) AS k
            FROM query_table(search_name) AS search, (SELECT count(*) AS rows FROM query_table(stored_name)) AS found
        ),
        _knn_places AS MATERIALIZED (
            SELECT
                placed.row_id, placed.label, placed.at, placed.at.segment,
                _knn_sketch(placed.at, setting.space, true) AS sketch
            FROM _knn_setting AS setting, (
                SELECT
                    training.row_id,
                    coalesce(training.label, _knn_damaged('a training row does not fit its header')) AS label,
                    _knn_located(training.numbers, training.categories, setting.space) AS "at"
                FROM query_table(training_name) AS training, _knn_setting AS setting
            ) AS placed
        ),
        -- Of equal queries only the first asks. Where ties are large, distinct queries are few.
        _knn_numbered AS MATERIALIZED (
            SELECT asked.*, min(asked._knn_nth) OVER (
                PARTITION BY asked._knn_own, asked._knn_numbers, encode(to_json(asked._knn_categories))
            ) AS _knn_asker
            FROM (SELECT row_number() OVER () AS _knn_nth, * FROM query_table(queries_name)) AS asked
        ),
        _knn_askers AS MATERIALIZED (
            SELECT
                placed.nth, placed.own, placed.at, placed.at.segment,
                _knn_sketch(placed.at, setting.space, NOT setting.space.partial) AS sketch
            FROM _knn_setting AS setting, (
                SELECT
                    asked._knn_nth AS nth,
                    asked._knn_own AS own,
                    _knn_located(
                        asked._knn_numbers, asked._knn_categories, setting.space, NOT setting.space.partial
                    ) AS "at"
                FROM _knn_numbered AS asked, _knn_setting AS setting
                WHERE asked._knn_own IS NOT NULL AND asked._knn_nth = asked._knn_asker
            ) AS placed
        ),
        _knn_probes AS MATERIALIZED (
            SELECT
                asker.nth, asker.segment,
                list_transform(asker.sketch, lambda _knn_x: coalesce(_knn_x, 0)) AS known,
                CASE WHEN setting.space.partial
                    THEN list_transform(asker.sketch, lambda _knn_x: (_knn_x IS NULL)::DOUBLE)
                END AS ignored
            FROM _knn_askers AS asker, _knn_setting AS setting
        ),
        _knn_sketches AS MATERIALIZED (
            SELECT
                place.row_id, place.segment, place.sketch,
                CASE WHEN setting.space.partial
                    THEN list_transform(place.sketch, lambda _knn_x: _knn_x * _knn_x * 1.000001)
                END AS squares,
                -- This size balances the sample's pairs against the exact distances, 40 times dearer, that it saves.
                hash(place.row_id) % sizes.rows::UBIGINT
                    < 4 * setting.k + sqrt(40 * setting.k * sizes.rows) AS is_sampled
            FROM _knn_places AS place
            JOIN (
                SELECT counted.segment, count(*) AS rows FROM _knn_places AS counted GROUP BY counted.segment
            ) AS sizes
                ON sizes.segment = place.segment
            CROSS JOIN _knn_setting AS setting
        ),
        -- The k-th exact distance among a few rows that look near in a sample bounds the real one.
        _knn_sample AS MATERIALIZED (FROM _knn_sketches AS place WHERE place.is_sampled),
        _knn_guesses AS MATERIALIZED (
            SELECT pair.nth, unnest(arg_min(pair.row_id, pair.apart, 2 * setting.k + 2)) AS row_id
            FROM _knn_sketched_pairs('_knn_probes', '_knn_sample', '_knn_setting') AS pair, _knn_setting AS setting
            GROUP BY pair.nth
        ),
        _knn_bounds AS (
            SELECT
                guess.nth,
                CASE WHEN count(*) >= any_value(guess.k) THEN list_max(min(guess.distance, guess.k)) END AS distance
            FROM _knn_measured_pairs('_knn_guesses', '_knn_askers', '_knn_places', '_knn_setting') AS guess
            GROUP BY guess.nth
        ),
        _knn_reaches AS MATERIALIZED (
            -- Past 1e150 the squares overflow and the sketch tells nothing. Every number is at most NaN.
            SELECT bounded.* REPLACE (CASE WHEN bounded.reach < 1e150 THEN bounded.reach ELSE 'nan' END AS reach)
            FROM (
                SELECT probe.*, _knn_sketch_reach(bound.distance, probe.known, setting.space) AS reach
                FROM _knn_probes AS probe
                LEFT JOIN _knn_bounds AS bound ON bound.nth = probe.nth
                CROSS JOIN _knn_setting AS setting
            ) AS bounded
        ),
        _knn_candidates AS MATERIALIZED (
            SELECT pair.nth, pair.row_id
            FROM _knn_sketched_pairs('_knn_reaches', '_knn_sketches', '_knn_setting') AS pair
            WHERE pair.apart <= pair.reach
        ),
        _knn_measured AS MATERIALIZED (
            FROM _knn_measured_pairs('_knn_candidates', '_knn_askers', '_knn_places', '_knn_setting')
        ),
        _knn_within AS (
            SELECT
                measured.* REPLACE (CASE
                    WHEN NOT isfinite(last.distance) THEN
                        _knn_fail('a distance is too large for DOUBLE; scale the features')
                    WHEN measured.distance >= last.distance * (1 - _knn_tie_tolerance()) THEN last.distance
                    ELSE measured.distance
                END AS distance),
                last.distance AS last_distance
            FROM _knn_measured AS measured
            JOIN (
                SELECT measured.nth, list_max(min(measured.distance, measured.k)) AS distance
                FROM _knn_measured AS measured GROUP BY measured.nth
            ) AS last ON last.nth = measured.nth AND measured.distance <= last.distance * (1 + _knn_tie_tolerance())
        ),
        -- Nearer rows are tied in runs, each of which takes the distance of its first row.
        _knn_tied AS (
            SELECT
                run.nth, run.row_id, run.label, run.k,
                max(run.start) OVER (PARTITION BY run.nth ORDER BY run.distance ASC) AS distance
            FROM (
                SELECT near.*, CASE
                    WHEN near.distance < near.last_distance
                        AND near.distance <= (1 + _knn_tie_tolerance()) * lag(near.distance) OVER (
                            PARTITION BY near.nth ORDER BY near.distance ASC
                        )
                    THEN NULL ELSE near.distance
                END AS start
                FROM _knn_within AS near
            ) AS run
        ),
        _knn_entries AS (
            SELECT
                tied.nth, tied.k, tied.distance, tied.label,
                CASE WHEN setting.mode IN ('classes', 'amounts') THEN 0 ELSE tied.row_id END AS entry_id,
                count(*) AS rows
            FROM _knn_tied AS tied, _knn_setting AS setting
            GROUP BY ALL
        ),
        _knn_shared AS (
            SELECT
                entry.*,
                row_number() OVER (
                    PARTITION BY entry.nth ORDER BY entry.distance ASC, entry.label ASC, entry.entry_id ASC
                ) AS place,
                sum(entry.rows) OVER (PARTITION BY entry.nth, entry.distance) AS tied,
                entry.rows * _knn_tie_fraction(
                    entry.k, sum(entry.rows) OVER (PARTITION BY entry.nth ORDER BY entry.distance ASC) - tied, tied
                ) AS share
            FROM _knn_entries AS entry
        ),
        _knn_elected AS (
            SELECT voter.nth, {
                distances: list(voter.distance ORDER BY voter.place ASC),
                labels: list(voter.label::DOUBLE ORDER BY voter.place ASC),
                shares: list(voter.share ORDER BY voter.place ASC),
                variances: list(0::DOUBLE),
                row_ids: list(voter.entry_id ORDER BY voter.place ASC)
            } AS voters
            FROM _knn_shared AS voter, _knn_setting AS setting
            WHERE voter.place <= voter.k OR setting.mode <> 'nearest'
            GROUP BY voter.nth
        )
    SELECT asked.* EXCLUDE (_knn_nth, _knn_asker, _knn_own, _knn_numbers, _knn_categories), elected.voters
    FROM _knn_numbered AS asked LEFT JOIN _knn_elected AS elected ON elected.nth = asked._knn_asker
    ORDER BY asked._knn_nth ASC;

-- Each row of `queries_name` (own, numbers, categories and any other columns), in order, with its `voters` among
-- the rows of `training_name` (row_id, label, numbers, categories) other than the one whose id is `own`.
-- `voters` is NULL if there are none, and otherwise a struct of lists in order of distance:
--   distances   tied distances are made equal
--   labels
--   shares      the votes cast: 1 a row, or r/m for each of m rows tied for the last r places
--   variances   of the labels of an entry that stands for several rows
--   row_ids
-- The table `search_name` has one row: that of _knn_space, with `k`, `leaves_one_out` and a `mode`:
--   voters      each entry is one row
--   nearest     the same, but only the first k are kept, ties going to the smaller label
--   alike       an entry may also stand for other rows with its label at its very point
--               A query with a negative `own` is after the value in place -own of numbers || categories. An entry may
--               then stand for rows at one distance with one such value, or have row id 0 and their mean as its label
--   classes     an entry may stand for several rows with one label at one distance, and its row id is 0
--   amounts     the same for rows with any labels, and it has their mean
CREATE OR REPLACE MACRO _knn_nearest(training_name, queries_name, search_name) AS TABLE
    WITH
        _knn_full_rows AS NOT MATERIALIZED (
            SELECT
                training.row_id,
                training.label,
                _knn_all_numbers(search.derives, training.numbers, training.categories, search) AS numbers,
                _knn_all_categories(search.derives, training.numbers, training.categories, search) AS categories
            FROM query_table(training_name) AS training, query_table(search_name) AS search
        ),
        _knn_full_queries AS NOT MATERIALIZED (
            SELECT
                asked.*,
                CASE WHEN _knn_has_a_feature(asked.numbers, asked.categories, search) THEN asked.own END AS _knn_own,
                _knn_all_numbers(search.derives, asked.numbers, asked.categories, search) AS _knn_numbers,
                _knn_all_categories(search.derives, asked.numbers, asked.categories, search) AS _knn_categories
            FROM query_table(queries_name) AS asked, query_table(search_name) AS search
        )
    FROM _knn_search_rows(training_name, '_knn_full_rows', '_knn_full_queries', search_name);
