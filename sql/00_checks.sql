-- Refusals, and the small helpers that word them.

-- Stops the query with a message that names the cause. With || a NULL message would let it go on.
CREATE OR REPLACE MACRO _knn_fail(message) AS error(concat('knnsql: ', message));

-- `value`, unless `problem` is not NULL. As the argument of query_table() or query() it refuses while
-- the statement is bound, before any row is read, and the optimiser cannot remove it.
--   FROM query_table(_knn_unless(CASE WHEN k < 1 THEN 'k must be at least 1' END, data))
CREATE OR REPLACE MACRO _knn_unless(problem, value) AS
    -- error(NULL) is NULL. Naming `problem` only once halves the time to bind it.
    CASE WHEN error('knnsql: ' || problem) IS NULL THEN value END;

-- A name as SQL text, for messages and for query().
CREATE OR REPLACE MACRO _knn_quoted(name) AS '"' || replace(name, '"', '""') || '"';

-- A value as it appears in a message.
CREATE OR REPLACE MACRO _knn_shown(value) AS coalesce('''' || left(value::VARCHAR, 60) || '''', 'NULL');

-- The problem with an argument that must be one of `choices`, or NULL.
CREATE OR REPLACE MACRO _knn_choice_problem(argument, value, choices) AS
    CASE WHEN NOT coalesce(list_contains(choices, value::VARCHAR), false) THEN
        concat(argument, ' is ', _knn_shown(value), '; use one of ', trim(choices::VARCHAR, '[]'))
    END;

-- The problem with an argument that must be a whole number from `low` to `high`, or NULL.
CREATE OR REPLACE MACRO _knn_count_problem(argument, value, low, high) AS
    CASE WHEN NOT coalesce(
        try_cast(value::VARCHAR AS DOUBLE) BETWEEN low AND high AND try_cast(value::VARCHAR AS DOUBLE) % 1 = 0,
        false
    ) THEN concat(argument, ' is ', _knn_shown(value), '; use a whole number from ', low, ' to ', high) END;

-- The problem with an argument that must be a share, or NULL.
CREATE OR REPLACE MACRO _knn_share_problem(argument, value) AS
    CASE WHEN NOT coalesce(try_cast(value::VARCHAR AS DOUBLE) BETWEEN 0 AND 1, false) THEN
        concat(argument, ' is ', _knn_shown(value), '; use a share from 0 to 1, such as 0.05 for 5%')
    END;
