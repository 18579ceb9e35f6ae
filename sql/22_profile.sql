-- The second step of a fit: read the rows, gather their statistics and refuse what would mislead.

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
        CASE WHEN _knn_task(task, target, _knn_family(typeof(found.target))) = 'classify' THEN found.target END AS value,
        found.target IS NOT NULL OR target IS NULL AS labelled,
        count(*) AS rows,
        bool_or(isinf(_knn_number(found.target))) AS infinite
    FROM query_table(rows_name) AS found
    GROUP BY ALL;

-- One row: `classes`, a list of {label, rows} by label, from a _knn_target_census.
CREATE OR REPLACE MACRO _knn_classes(census_name, target, task) AS TABLE
    SELECT CASE
        WHEN count(*) = 0 THEN []
        WHEN task IS NULL AND _knn_family(typeof(min(counted.value))) IN ('integer', 'timestamp', 'time', 'interval') AND NOT (
            _knn_family(typeof(min(counted.value))) = 'integer' AND (
                (count(*) <= 20 AND sum(counted.rows) >= 5 * count(*)) OR bool_and(counted.value::VARCHAR IN ('0', '1'))
            )
        ) THEN _knn_fail(
            'the target ' || _knn_quoted(target) || ' has ' || count(*) || ' values of type ' || typeof(min(counted.value))
            || ' in ' || sum(counted.rows) || ' rows, which could be classes or amounts; '
            || 'give task := ''classify'' or task := ''regress'''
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

-- Each number of the table `rows_name`, with its `slot` in the row's list. Then the same for categories.
CREATE OR REPLACE MACRO _knn_long_numbers(rows_name) AS TABLE
    SELECT wide.* EXCLUDE (numbers, categories), unnest(wide.numbers) AS number, generate_subscripts(wide.numbers, 1) AS slot
    FROM query_table(rows_name) AS wide;

CREATE OR REPLACE MACRO _knn_long_categories(rows_name) AS TABLE
    SELECT wide.* EXCLUDE (numbers, categories), unnest(wide.categories) AS level, generate_subscripts(wide.categories, 1) AS slot
    FROM query_table(rows_name) AS wide;

-- One row: `slots`, a list of {present, low, high, mean} with an entry for each slot of `numbers`.
-- The slots come from the one-row table `layout_name`, which spares counting them in every row.
CREATE OR REPLACE MACRO _knn_number_statistics(rows_name, layout_name) AS TABLE
    SELECT coalesce(list(summary ORDER BY summary.slot ASC), []) AS slots
    FROM (
        SELECT
            long.slot, count(long.number) AS present, min(long.number) AS low, max(long.number) AS high,
            -- The mean of equal values must be that value, to the last bit.
            least(greatest(_knn_mean(long.number), low), high) AS mean
        FROM (
            SELECT unnest(wide.numbers) AS number, unnest(layout.number_slots) AS slot
            FROM query_table(rows_name) AS wide, query_table(layout_name) AS layout
            WHERE len(layout.number_slots) > 0
        ) AS long
        GROUP BY long.slot
    ) AS summary;

-- One row: `slots`, a list with an entry for each slot of `categories`. Besides the counts it has the evidence
-- that a text column is really numbers, and the `spellings` of levels that another file may hold as numbers or
-- booleans ('007' for 7, 'yes' for true).
CREATE OR REPLACE MACRO _knn_category_statistics(rows_name, layout_name) AS TABLE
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
                regexp_full_match(found.level, '[-+]?\d[\d.,]* ?[\pL°²³/]{1,6}') AS has_unit,
                _knn_spells_nothing(found.level) AS is_blank,
                _knn_spelled_value(found.level) AS value
            FROM _knn_levels AS found
        )
    SELECT coalesce(list(summary ORDER BY summary.slot ASC), []) AS slots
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
            list_sort(list({value: seen.value, level: seen.level}) FILTER (seen.value <> seen.level), 'ASC') AS spellings
        FROM _knn_examined AS seen
        GROUP BY seen.slot
    ) AS summary;

-- One row: the `widths` of the embeddings, which must not vary. `vectors_name` has a `vectors` column.
CREATE OR REPLACE MACRO _knn_embedding_widths(vectors_name, roles_name) AS TABLE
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
    ) AS measured;

-- Whether a text column holds numbers that were misread. Digits are codes if they have leading zeros, or if there is
-- nothing else and a few of them recur as classes do.
CREATE OR REPLACE MACRO _knn_looks_numeric(summary) AS
    coalesce(summary.numeric_share >= 0.8 AND NOT (summary.all_digits AND (
        summary.zero_padded OR (summary.all_numbers AND summary.levels <= 20 AND summary.present >= 5 * summary.levels)
    )), false);

-- One feature of the header, from its column's role and the statistics of its slots.
CREATE OR REPLACE MACRO _knn_feature(role, numbers, category, rows, counts_rows) AS
    CASE
        WHEN role.watched AND category.levels = category.present AND category.levels >= 10
            AND (NOT _knn_looks_numeric(category) OR _knn_named_like_an_id(role.name))
            THEN {name: role.name, type: role.type, kind: 'identifier', width: 0, missing: rows - category.present}
        WHEN role.family = 'text' AND NOT role.declared AND _knn_looks_numeric(category) THEN _knn_fail(
            'column ' || _knn_quoted(role.name) || ' is text, but nearly all of it is numbers (it has '
            || _knn_shown(category.example) || '); cast it to a number, or list it in categorical if these are codes'
        )
        WHEN counts_rows THEN _knn_fail(format(
            'column "{}" just counts the rows, from {:.0f} to {:.0f}; name it in key, exclude or features',
            role.name, numbers[1].low, numbers[1].high
        ))
        WHEN len(list_filter(numbers, lambda _knn_s: isinf(_knn_s.low) OR isinf(_knn_s.high))) > 0 THEN _knn_infinite(role.name)
        WHEN role.kind IN ('nominal', 'group') THEN {
            name: role.name, type: role.type, kind: role.kind, width: 1,
            missing: rows - category.present,
            constant: category.levels + (category.present < rows)::INTEGER = 1,
            levels: category.levels,
            spellings: CASE WHEN role.family IN ('text', 'enum') THEN category.spellings END
        }
        ELSE {
            name: role.name, type: role.type, kind: role.kind, width: len(numbers),
            missing: rows - coalesce(list_max(list_transform(numbers, lambda _knn_s: _knn_s.present)), 0),
            constant: len(list_filter(numbers, lambda _knn_s: _knn_s.low < _knn_s.high)) = 0,
            low: list_min(list_transform(numbers, lambda _knn_s: _knn_s.low)),
            high: list_max(list_transform(numbers, lambda _knn_s: _knn_s.high)),
            means: list_transform(numbers, lambda _knn_s: coalesce(_knn_s.mean, 0))
        }
    END;

-- One row: the `slots` of integer columns that hold each number of a range once. Only columns whose range fits
-- are counted, so most fits never read the rows here.
CREATE OR REPLACE MACRO _knn_row_counters(rows_name, suspects_name) AS TABLE
    SELECT coalesce(list(counted.slot), []) AS slots
    FROM (
        SELECT long.slot
        FROM (
            SELECT unnest(suspects.slots) AS slot, unnest(list_select(wide.numbers, suspects.slots)) AS number
            FROM query_table(rows_name) AS wide, query_table(suspects_name) AS suspects
            WHERE len(suspects.slots) > 0
        ) AS long
        GROUP BY long.slot
        HAVING count(DISTINCT long.number) = count(*) AND max(long.number) - min(long.number) + 1 = count(*)
    ) AS counted;

-- The slots of the `nth` embedding, which follow the plain numbers and the embeddings before it.
CREATE OR REPLACE MACRO _knn_embedding_slots(plain_numbers, widths, nth) AS
    list_transform(range(widths[nth]), lambda _knn_i: (1 + plain_numbers + list_sum(widths[:nth]) - widths[nth] + _knn_i)::BIGINT);

-- One row: the `features` of the header, the row counts, and the slots to keep once identifiers are left out.
-- `all_name` has every row and `labelled_name` those with a target.
CREATE OR REPLACE MACRO _knn_profile(all_name, labelled_name, census_name, roles_name, widths_name, screens) AS TABLE
    WITH
        _knn_layout AS MATERIALIZED (
            SELECT
                range(1, 1 + len(roles.numeric) + coalesce(list_sum(sizes.widths), 0)::BIGINT)::INTEGER[] AS number_slots,
                range(1, 1 + len(roles.textual))::INTEGER[] AS category_slots
            FROM query_table(roles_name) AS roles, query_table(widths_name) AS sizes
        ),
        _knn_summary AS MATERIALIZED (
            SELECT
                roles.numeric, roles.embedded, roles.textual, roles.columns, sizes.widths,
                numbers.slots AS numbers, categories.slots AS categories,
                counts.rows, counts.all_rows
            FROM
                (
                    SELECT coalesce(sum(census.rows) FILTER (census.labelled), 0)::BIGINT AS rows, coalesce(sum(census.rows), 0)::BIGINT AS all_rows
                    FROM query_table(census_name) AS census
                ) AS counts,
                query_table(roles_name) AS roles, query_table(widths_name) AS sizes,
                _knn_number_statistics(labelled_name, '_knn_layout') AS numbers,
                _knn_category_statistics(labelled_name, '_knn_layout') AS categories
        ),
        _knn_suspects AS (
            SELECT list_filter(range(1, len(summary.numeric) + 1), lambda _knn_s:
                screens AND summary.all_rows >= 10 AND summary.numeric[_knn_s].family = 'integer'
                AND summary.numbers[_knn_s].high - summary.numbers[_knn_s].low + 1 BETWEEN summary.rows AND summary.all_rows
            ) AS slots
            FROM _knn_summary AS summary
        ),
        _knn_placed AS (
            SELECT
                listed.role,
                CASE listed.role.kind
                    WHEN 'numeric' THEN [list_position(listed.numeric_positions, listed.role.position)]
                    WHEN 'embedding' THEN _knn_embedding_slots(
                        len(listed.numeric_positions), listed.widths, list_position(listed.vector_positions, listed.role.position)
                    )
                    ELSE []
                END AS number_slots,
                list_position(listed.text_positions, listed.role.position) AS category_slot
            FROM (
                SELECT
                    unnest(summary.columns) AS role, summary.widths,
                    _knn_positions(summary.numeric) AS numeric_positions,
                    _knn_positions(summary.embedded) AS vector_positions,
                    _knn_positions(summary.textual) AS text_positions
                FROM _knn_summary AS summary
            ) AS listed
        ),
        _knn_described AS (
            SELECT
                measured.* EXCLUDE (numbers, category, rows, counts_rows),
                _knn_feature(measured.role, measured.numbers, measured.category, measured.rows, measured.counts_rows) AS feature
            FROM (
                SELECT
                    placed.*,
                    list_select(summary.numbers, placed.number_slots) AS numbers,
                    summary.categories[placed.category_slot] AS category,
                    summary.rows,
                    list_has_any(counters.slots, placed.number_slots) AS counts_rows
                FROM
                    _knn_placed AS placed, _knn_summary AS summary,
                    _knn_row_counters(all_name, '_knn_suspects') AS counters
                WHERE summary.rows > 0
            ) AS measured
        ),
        _knn_kept AS (
            SELECT
                list(described ORDER BY described.role.position ASC) AS described,
                list_sort(flatten(list(described.number_slots) FILTER (described.feature.kind <> 'identifier')), 'ASC') AS number_slots,
                list_sort(list(described.category_slot) FILTER (described.feature.kind IN ('nominal', 'group')), 'ASC') AS category_slots
            FROM _knn_described AS described
        )
    SELECT
        list_transform(kept.described, lambda _knn_d: struct_insert(_knn_d.feature, slot := coalesce(
            list_position(kept.number_slots, _knn_d.number_slots[1]),
            list_position(kept.category_slots, _knn_d.category_slot)
        ))) AS features,
        coalesce(kept.number_slots, []) AS number_slots,
        coalesce(kept.category_slots, []) AS category_slots,
        summary.rows,
        summary.all_rows - summary.rows AS unlabelled_rows
    FROM _knn_kept AS kept, _knn_summary AS summary;
