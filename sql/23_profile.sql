-- The third step of a fit: turn statistics into features, leave out identifiers and refuse what would mislead.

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
        WHEN len(list_filter(numbers, lambda _knn_s: isinf(_knn_s.low) OR isinf(_knn_s.high))) > 0 THEN
            _knn_infinite(role.name)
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
    list_transform(range(widths[nth]), lambda _knn_i:
        (1 + plain_numbers + list_sum(widths[:nth]) - widths[nth] + _knn_i)::BIGINT
    );

-- One row: the `features` of the header, the row counts, and the slots to keep once identifiers are left out.
-- `all_name` has every row and `labelled_name` those with a target. `screens` says whether to refuse row counters.
CREATE OR REPLACE MACRO _knn_profile(all_name, labelled_name, census_name, roles_name, widths_name, screens) AS TABLE
    WITH
        _knn_layout AS MATERIALIZED (
            SELECT
                range(
                    1, 1 + len(roles.numeric) + coalesce(list_sum(sizes.widths), 0)::BIGINT
                )::INTEGER[] AS number_slots,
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
                    SELECT
                        coalesce(sum(census.rows) FILTER (census.labelled), 0)::BIGINT AS rows,
                        coalesce(sum(census.rows), 0)::BIGINT AS all_rows
                    FROM query_table(census_name) AS census
                ) AS counts,
                query_table(roles_name) AS roles, query_table(widths_name) AS sizes,
                _knn_number_statistics(labelled_name, '_knn_layout') AS numbers,
                _knn_category_statistics(labelled_name, '_knn_layout') AS categories
        ),
        _knn_suspects AS (
            SELECT list_filter(range(1, len(summary.numeric) + 1), lambda _knn_s:
                screens AND summary.all_rows >= 10 AND summary.numeric[_knn_s].family = 'integer'
                AND summary.numbers[_knn_s].high - summary.numbers[_knn_s].low + 1
                    BETWEEN summary.rows AND summary.all_rows
            ) AS slots
            FROM _knn_summary AS summary
        ),
        _knn_placed AS (
            SELECT
                listed.role,
                CASE listed.role.kind
                    WHEN 'numeric' THEN [list_position(listed.numeric_positions, listed.role.position)]
                    WHEN 'embedding' THEN _knn_embedding_slots(
                        len(listed.numeric_positions), listed.widths,
                        list_position(listed.vector_positions, listed.role.position)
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
                _knn_feature(
                    measured.role, measured.numbers, measured.category, measured.rows, measured.counts_rows
                ) AS feature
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
                list_sort(
                    flatten(list(described.number_slots) FILTER (described.feature.kind <> 'identifier')), 'ASC'
                ) AS number_slots,
                list_sort(
                    list(described.category_slot) FILTER (described.feature.kind IN ('nominal', 'group')), 'ASC'
                ) AS category_slots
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
