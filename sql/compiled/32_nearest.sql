-- The compiled twin of _knn_search_rows. The training rows stream into an index, and the queries stream past it.
--
-- An index is remembered under a digest of everything that it was built from, taken afresh in each query. So it
-- sees CTEs and uncommitted rows and is never stale. If it is known, the rows are not loaded again.

-- One row: whether the search of `begun_name` `is_loaded`, once it has been told the digest of its rows.
-- Nothing is read unless the search is as `familiar` as that says.
CREATE OR REPLACE MACRO _knn_digested(stored_name, begun_name, familiar) AS TABLE
    SELECT CASE WHEN begun.search.is_familiar = familiar::BIGINT
        THEN _knn_identify_rows(
            begun.search.handle, concat(_knn_all_present(begun.rows, digest.rows), ' ', digest.total)
        )
        ELSE 0
    END AS is_loaded
    FROM query_table(begun_name) AS begun, (
        SELECT
            count(*) AS rows,
            sum(hash(hash(stored.row_id, stored.label), hash(stored.numbers), hash(stored.categories))) AS total
        FROM query_table(stored_name) AS stored, query_table(begun_name) AS begun
        WHERE begun.search.is_familiar = familiar::BIGINT
    ) AS digest;

CREATE OR REPLACE MACRO _knn_search_rows(stored_name, training_name, queries_name, search_name) AS TABLE
    WITH
        _knn_begun AS MATERIALIZED (
            SELECT search.space.rows, _knn_begin_search(to_json({
                connection: _knn_connection(),
                query: current_query_id(),
                derivation: hash(search.derived, search.inputs, search.coded),
                space: search.space,
                k: _knn_servable(search.k, search.leaves_one_out, search.space.rows),
                mode: search.mode,
                threads: current_setting('threads'),
                memory: parse_formatted_bytes(current_setting('memory_limit')),
                folder: current_setting('temp_directory')
            })) AS search
            FROM query_table(search_name) AS search
        ),
        -- A space that no index has needs its rows in any case, so their digest is taken while they load.
        _knn_noted AS (FROM _knn_digested(stored_name, '_knn_begun', false)),
        _knn_loaded AS (
            SELECT count(_knn_load_rows({
                handle: begun.search.handle, row_id: training.row_id, label: training.label,
                numbers: training.numbers, categories: training.categories
            })) AS rows
            FROM query_table(training_name) AS training, (
                SELECT begun.search
                FROM _knn_begun AS begun, _knn_digested(stored_name, '_knn_begun', true) AS recalled
                WHERE recalled.is_loaded = 0
            ) AS begun
        )
    SELECT
        asked.* EXCLUDE (_knn_own, _knn_numbers, _knn_categories),
        _knn_find_voters(ready.handle, asked._knn_own, asked._knn_numbers, asked._knn_categories) AS voters
    FROM query_table(queries_name) AS asked, (
        -- Using both results makes the queries wait for them.
        SELECT CASE WHEN loaded.rows + noted.is_loaded >= 0 THEN begun.search.handle END AS handle
        FROM _knn_begun AS begun, _knn_loaded AS loaded, _knn_noted AS noted
    ) AS ready;
