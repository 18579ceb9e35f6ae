-- The compiled twin of _knn_search_rows. The training rows stream into an index, and the queries stream past it.
--
-- An index is remembered under a digest of everything that it was built from, taken afresh in each query. So it
-- sees CTEs and uncommitted rows and is never stale. If it is known, the rows are not loaded again.
CREATE OR REPLACE MACRO _knn_search_rows(stored_name, training_name, queries_name, search_name) AS TABLE
    WITH
        _knn_begun AS MATERIALIZED (
            SELECT _knn_begin_search(to_json({
                connection: _knn_connection(),
                query: current_query_id(),
                digest: concat_ws(' ', digest.total, hash(search.derived, search.inputs, search.coded)),
                space: search.space,
                k: _knn_servable(search.k, search.leaves_one_out, search.space, digest.rows),
                mode: search.mode,
                threads: current_setting('threads'),
                memory: parse_formatted_bytes(current_setting('memory_limit')),
                folder: current_setting('temp_directory')
            })) AS search
            FROM query_table(search_name) AS search, (
                SELECT
                    count(*) AS rows,
                    sum(hash(hash(stored.row_id, stored.label), hash(stored.numbers), hash(stored.categories))) AS total
                FROM query_table(stored_name) AS stored
            ) AS digest
        ),
        _knn_loaded AS (
            SELECT count(_knn_load_rows({
                handle: begun.search.handle, row_id: training.row_id, label: training.label,
                numbers: training.numbers, categories: training.categories
            })) + coalesce(max(training.nth), 0) AS rows
            -- Numbering the rows keeps them on one thread. Several would spend longer queueing for the GIL.
            FROM
                (SELECT row_number() OVER () AS nth, * FROM query_table(training_name)) AS training, _knn_begun AS begun
            WHERE begun.search.is_loaded = 0
        )
    SELECT
        asked.* EXCLUDE (_knn_own, _knn_numbers, _knn_categories),
        _knn_find_voters(ready.handle, asked._knn_own, asked._knn_numbers, asked._knn_categories) AS voters
    FROM query_table(queries_name) AS asked, (
        -- Using the count makes the queries wait for the rows.
        SELECT CASE WHEN loaded.rows >= 0 THEN begun.search.handle END AS handle
        FROM _knn_begun AS begun, _knn_loaded AS loaded
    ) AS ready;
