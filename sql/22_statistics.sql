-- The second step of a fit: gather the statistics of the target and of each slot.

CREATE OR REPLACE MACRO _knn_max_classes() AS 10000;

-- The task that a target's type implies. Integers must also pass the test in _knn_classes.
CREATE OR REPLACE MACRO _knn_task(task, target, family) AS
    CASE
        WHEN target IS NULL THEN 'none'
        WHEN task IS NOT NULL THEN task
        WHEN family = 'float' THEN 'regress'
        ELSE 'classify'
    END;

-- All that a fit needs to know of its target, from one pass: the `rows` of each class `value`, and whether they are
-- `labelled` and any is `infinite`. Amounts are not told apart.
CREATE OR REPLACE MACRO _knn_target_census(rows_name, target, task) AS TABLE
    SELECT
        CASE WHEN _knn_task(task, target, _knn_family(typeof(found.target))) = 'classify'
            THEN found.target
        END AS value,
        found.target IS NOT NULL OR target IS NULL AS labelled,
        count(*) AS rows,
        bool_or(isinf(_knn_number(found.target))) AS infinite
    FROM query_table(rows_name) AS found
    GROUP BY ALL;

-- One row: `classes`, a list of {label, rows} by label, from a _knn_target_census.
CREATE OR REPLACE MACRO _knn_classes(census_name, target, task) AS TABLE
    SELECT CASE
        WHEN count(*) = 0 THEN []
        WHEN task IS NULL
            AND _knn_family(typeof(min(counted.value))) IN ('integer', 'timestamp', 'time', 'interval')
            AND NOT (_knn_family(typeof(min(counted.value))) = 'integer' AND (
                (count(*) <= 20 AND sum(counted.rows) >= 5 * count(*)) OR bool_and(counted.value::VARCHAR IN ('0', '1'))
            ))
        THEN _knn_fail(
            'the target ' || _knn_quoted(target) || ' has ' || count(*) || ' values of type '
            || typeof(min(counted.value)) || ' in ' || sum(counted.rows) || ' rows, which could be classes or amounts; '
            || 'give task := ''classify'' or, for a target that is or is cast to a number, task := ''regress'''
        )
        WHEN count(*) > _knn_max_classes() THEN _knn_fail(
            'the target ' || _knn_quoted(target) || ' has ' || count(*) || ' classes, past the limit of '
            || _knn_max_classes() || '; group them, or cast it to a number and use task := ''regress'''
        )
        ELSE list(
            {label: counted.value::VARCHAR, rows: counted.rows}
            -- Enums are compared as text, so that a model answers the same after a trip through Parquet.
            ORDER BY CASE WHEN typeof(counted.value) LIKE 'ENUM%' THEN counted.value::VARCHAR END ASC, counted.value ASC
        )
    END AS classes
    FROM query_table(census_name) AS counted
    WHERE counted.value IS NOT NULL;

-- Each number of the table `rows_name`, with its `slot` in the row's list.
CREATE OR REPLACE MACRO _knn_long_numbers(rows_name) AS TABLE
    SELECT
        wide.* EXCLUDE (numbers, categories), unnest(wide.numbers) AS number,
        generate_subscripts(wide.numbers, 1) AS slot
    FROM query_table(rows_name) AS wide;

-- Each category of the table `rows_name` as `level`, with its `slot` in the row's list.
CREATE OR REPLACE MACRO _knn_long_categories(rows_name) AS TABLE
    SELECT
        wide.* EXCLUDE (numbers, categories), unnest(wide.categories) AS level,
        generate_subscripts(wide.categories, 1) AS slot
    FROM query_table(rows_name) AS wide;

-- One row: the roles, the `widths` of the embeddings, and the slots of a row's two lists.
CREATE OR REPLACE MACRO _knn_layout(roles_name, widths_name) AS TABLE
    SELECT
        roles.columns, roles.numeric, roles.embedded, roles.textual, sizes.widths,
        range(1, 1 + len(roles.numeric) + coalesce(list_sum(sizes.widths), 0)::BIGINT)::INTEGER[] AS number_slots,
        range(1, 1 + len(roles.textual))::INTEGER[] AS category_slots
    FROM query_table(roles_name) AS roles, query_table(widths_name) AS sizes;

-- One row: `slots`, a list of {slot, present, low, high, mean} with an entry for each slot of `numbers`.
-- The slots come from a _knn_layout, which spares counting them in every row.
CREATE OR REPLACE MACRO _knn_number_statistics(rows_name, layout_name) AS TABLE
    SELECT coalesce(list(summary ORDER BY summary.slot ASC), []) AS slots
    FROM (
        SELECT
            long.slot, count(long.number) AS present, min(long.number) AS low, max(long.number) AS high,
            -- The mean of equal values must be that value, to the last bit.
            least(greatest(_knn_mean(long.number), low), high) AS mean
        FROM (
            SELECT unnest(wide.numbers)::DOUBLE AS number, unnest(layout.number_slots) AS slot
            FROM query_table(rows_name) AS wide, query_table(layout_name) AS layout
            WHERE len(layout.number_slots) > 0
        ) AS long
        GROUP BY long.slot
    ) AS summary;

-- Whether a text column holds numbers that were misread. Digits are codes if they have leading zeros, or if there is
-- nothing else and a few of them recur as classes do.
CREATE OR REPLACE MACRO _knn_looks_numeric(summary) AS
    coalesce(summary.numeric_share >= 0.8 AND NOT (summary.all_digits AND (
        summary.zero_padded OR (summary.all_numbers AND summary.levels <= 20 AND summary.present >= 5 * summary.levels)
    )), false);

-- One row: `slots`, a list with an entry for each slot of `categories`. Besides the counts it says whether the
-- text `looks_numeric`, with an `example`, and has the `spellings` of levels that another file may hold as numbers or
-- booleans ('007' for 7, 'yes' for true).
CREATE OR REPLACE MACRO _knn_category_statistics(needed BOOLEAN, rows_name, layout_name) AS TABLE (
    WITH
        _knn_levels AS (
            SELECT long.slot, long.level, count(*) AS rows
            FROM (
                SELECT unnest(wide.categories) AS level, unnest(layout.category_slots) AS slot
                FROM query_table(rows_name) AS wide, query_table(layout_name) AS layout
                WHERE len(layout.category_slots) > 0
            ) AS long
            GROUP BY long.slot, long.level
        ),
        _knn_examined AS (
            SELECT
                found.*,
                _knn_spells_number(found.level) AS is_number,
                regexp_full_match(found.level, '[-+]?\d[\d.,]* ?[' || _knn_letters() || '°²³/]{1,6}') AS has_unit,
                _knn_spells_nothing(found.level) AS is_blank,
                _knn_spelled_value(found.level) AS value
            FROM _knn_levels AS found
        )
    SELECT coalesce(list({
        slot: summary.slot, present: summary.present, levels: summary.levels, spellings: summary.spellings,
        looks_numeric: _knn_looks_numeric(summary), example: summary.example
    } ORDER BY summary.slot ASC), []) AS slots
    FROM (
        SELECT
            seen.slot,
            coalesce(sum(seen.rows) FILTER (seen.level IS NOT NULL), 0)::BIGINT AS present,
            count(seen.level) AS levels,
            -- '2.5 km' is a measurement, where '2 years' among a few such levels may well be a category.
            CASE WHEN count(*) > 20 OR bool_or(seen.has_unit AND regexp_matches(seen.level, '\d[.,]\d+ '))
                THEN sum(seen.rows) FILTER (seen.is_number OR seen.has_unit)
                ELSE sum(seen.rows) FILTER (seen.is_number)
            END / sum(seen.rows) FILTER (NOT seen.is_blank) AS numeric_share,
            bool_and(NOT regexp_matches(seen.level, '[.,]')) FILTER (seen.is_number OR seen.has_unit) AS all_digits,
            bool_and(seen.is_number) AS all_numbers,
            bool_or(regexp_matches(seen.level, '^0\d')) AS zero_padded,
            coalesce(min(seen.level) FILTER (NOT seen.is_number), min(seen.level)) AS example,
            list_sort(
                list({value: seen.value, level: seen.level}) FILTER (seen.value <> seen.level), 'ASC'
            ) AS spellings
        FROM _knn_examined AS seen
        GROUP BY seen.slot
    ) AS summary
), (needed TINYINT, rows_name, layout_name) AS TABLE (
    SELECT []::STRUCT(
        slot INTEGER, present BIGINT, levels BIGINT, spellings STRUCT(value VARCHAR, level VARCHAR)[],
        looks_numeric BOOLEAN, example VARCHAR
    )[] AS slots
);

-- One row: the `widths` of the embeddings, which must not vary. `vectors_name` has a `vectors` column.
CREATE OR REPLACE MACRO _knn_embedding_widths(needed BOOLEAN, vectors_name, roles_name) AS TABLE (
    SELECT coalesce(list(
        CASE WHEN measured.shortest < measured.longest THEN _knn_fail(
            'column ' || _knn_quoted(measured.name) || ' has lists of ' || measured.shortest || ' and of '
            || measured.longest || ' numbers; an embedding needs one length'
        ) ELSE coalesce(measured.longest, 0) END ORDER BY measured.slot ASC
    ), []) AS widths
    FROM (
        SELECT long.slot, any_value(long.name) AS name, min(long.length) AS shortest, max(long.length) AS longest
        FROM (
            SELECT
                unnest(list_transform(wide.vectors, lambda _knn_v: len(_knn_v))) AS length,
                generate_subscripts(wide.vectors, 1) AS slot,
                unnest(roles.embedded).name AS name
            FROM query_table(vectors_name) AS wide, query_table(roles_name) AS roles
            WHERE len(roles.embedded) > 0
        ) AS long
        GROUP BY long.slot
    ) AS measured
), (needed TINYINT, vectors_name, roles_name) AS TABLE (SELECT []::BIGINT[] AS widths);
