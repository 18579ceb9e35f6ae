-- The third step of a fit: turn statistics into features, leave out identifiers and refuse what would mislead.

-- One row: the positions of the columns that are `identifiers`, and the slots to keep once they are left out.
-- Storing the rows waits for this, but not for the statistics of the numbers, so the two run side by side.
CREATE OR REPLACE MACRO _knn_kept_slots(layout_name, categories_name) AS TABLE
    SELECT
        found.identifiers,
        list_filter(found.number_slots, lambda _knn_s:
            list_contains(found.identifiers, found.numeric[_knn_s].position) IS NOT true
        ) AS number_slots,
        list_filter(found.category_slots, lambda _knn_s:
            found.textual[_knn_s].kind <> 'numeric'
            AND NOT list_contains(found.identifiers, found.textual[_knn_s].position)
        ) AS category_slots
    FROM (
        SELECT layout.*, list_transform(
            list_filter(categories.slots, lambda _knn_c:
                layout.textual[_knn_c.slot].watched AND _knn_c.levels = _knn_c.present AND _knn_c.levels >= 10
                AND (NOT _knn_c.looks_numeric OR layout.textual[_knn_c.slot].named_like_an_id)
            ),
            lambda _knn_c: layout.textual[_knn_c.slot].position
        ) AS identifiers
        FROM query_table(layout_name) AS layout, query_table(categories_name) AS categories
    ) AS found;

-- One feature of the header, from its column's role and the statistics of its slots.
CREATE OR REPLACE MACRO _knn_feature(role, numbers, category, rows, is_identifier, counts_rows) AS
    CASE
        WHEN is_identifier
            THEN {name: role.name, type: role.type, kind: 'identifier', width: 0, missing: rows - category.present}
        WHEN role.family = 'text' AND NOT role.declared AND category.looks_numeric THEN _knn_fail(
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
            missing: rows - coalesce(list_max(_knn_field(numbers, 'present')), 0),
            constant: len(list_filter(numbers, lambda _knn_s: _knn_s.low < _knn_s.high)) = 0,
            low: list_min(_knn_field(numbers, 'low')),
            high: list_max(_knn_field(numbers, 'high')),
            means: list_transform(numbers, lambda _knn_s: coalesce(_knn_s.mean, 0))
        }
    END;

-- One row: the `slots` of integer columns that hold each number of a range once. Only columns whose range fits
-- are counted, so most fits never read the rows here.
CREATE OR REPLACE MACRO _knn_row_counters(needed BOOLEAN, rows_name, suspects_name) AS TABLE (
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
    ) AS counted
), (needed TINYINT, rows_name, suspects_name) AS TABLE (SELECT []::BIGINT[] AS slots);

-- The slots of the `nth` embedding, which follow the plain numbers and the embeddings before it.
CREATE OR REPLACE MACRO _knn_embedding_slots(plain_numbers, widths, nth) AS
    list_transform(range(widths[nth]), lambda _knn_i:
        (1 + plain_numbers + list_sum(widths[:nth]) - widths[nth] + _knn_i)::BIGINT
    );

-- One row: the `features` of the header and the row counts. `all_name` has every row and `labelled_name` those with
-- a target. The switch `screens` says whether to refuse row counters.
CREATE OR REPLACE MACRO _knn_profile(
    screens, all_name, labelled_name, census_name, layout_name, categories_name, kept_name
) AS TABLE
    WITH
        _knn_summary AS MATERIALIZED (
            SELECT
                layout.numeric, layout.embedded, layout.textual, layout.columns, layout.widths, kept.*, counts.*,
                numbers.slots AS numbers, categories.slots AS categories
            FROM
                (
                    SELECT
                        coalesce(sum(census.rows) FILTER (census.labelled), 0)::BIGINT AS rows,
                        coalesce(sum(census.rows), 0)::BIGINT AS all_rows
                    FROM query_table(census_name) AS census
                ) AS counts,
                query_table(layout_name) AS layout, query_table(kept_name) AS kept,
                _knn_number_statistics(labelled_name, layout_name) AS numbers,
                query_table(categories_name) AS categories
        ),
        _knn_suspects AS (
            SELECT list_filter(range(1, len(summary.numeric) + 1), lambda _knn_s:
                summary.all_rows >= 10 AND summary.numeric[_knn_s].family = 'integer'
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
                WHERE summary.rows > 0
            ) AS listed
        ),
        _knn_measured AS (
            SELECT
                placed.role,
                list_select(summary.numbers, placed.number_slots) AS numbers,
                summary.categories[placed.category_slot] AS category,
                summary.rows,
                list_contains(summary.identifiers, placed.role.position) AS is_identifier,
                list_has_any(counters.slots, placed.number_slots) AS counts_rows,
                coalesce(
                    list_position(summary.number_slots, placed.number_slots[1]),
                    list_position(summary.category_slots, placed.category_slot)
                ) AS slot
            FROM
                _knn_placed AS placed, _knn_summary AS summary,
                _knn_row_counters(screens, all_name, '_knn_suspects') AS counters
        )
    SELECT described.features, summary.rows, summary.all_rows - summary.rows AS unlabelled_rows
    FROM _knn_summary AS summary, (
        SELECT list(struct_insert(
            _knn_feature(
                measured.role, measured.numbers, measured.category, measured.rows, measured.is_identifier,
                measured.counts_rows
            ),
            slot := measured.slot
        ) ORDER BY measured.role.position ASC) AS features
        FROM _knn_measured AS measured
    ) AS described;
