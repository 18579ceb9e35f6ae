-- Items, `feature = value`: what Apriori's first pass counts, and what the bayes vote is trained on.
-- Steps of a fit take the names of a table of training rows and of a one-row table with a `header`.

-- The features that have items. An embedding has none.
CREATE OR REPLACE MACRO _knn_itemised(header) AS _knn_of_kind(header.features, ['numeric', 'nominal']);

-- A row's item for one feature: its category or the number of its bin. NULL is an item too.
CREATE OR REPLACE MACRO _knn_item(feature, numbers, categories) AS
    CASE
        WHEN feature.kind = 'nominal' THEN categories[feature.slot]
        ELSE _knn_bin(numbers[feature.slot], feature.cuts)::VARCHAR
    END;

-- Step: gives each numeric feature its `cuts`, and each feature its number of `items`.
CREATE OR REPLACE MACRO _knn_with_bins(rows_name, header_name, bins) AS TABLE
    WITH _knn_cuts AS (
        SELECT coalesce(list(binned.cuts ORDER BY binned.slot ASC), []) AS by_slot
        FROM (
            SELECT long.slot, coalesce(_knn_bin_cuts(list(long.number), bins), []) AS cuts
            FROM _knn_long_numbers(rows_name) AS long
            WHERE long.slot <= (
                SELECT len(_knn_of_kind(fitted.header.features, ['numeric'])) FROM query_table(header_name) AS fitted
            )
            GROUP BY long.slot
        ) AS binned
    )
    SELECT struct_update(fitted.header, features := list_transform(fitted.header.features, lambda _knn_f: struct_update(
        _knn_f,
        cuts := CASE WHEN _knn_f.kind = 'numeric' THEN cuts.by_slot[_knn_f.slot] END,
        items := (_knn_f.missing > 0)::BIGINT + CASE _knn_f.kind
            WHEN 'nominal' THEN _knn_f.levels
            -- No value lies above a cut at the maximum.
            WHEN 'numeric' THEN
                len(cuts.by_slot[_knn_f.slot]) + coalesce(cuts.by_slot[_knn_f.slot][-1] < _knn_f.high, false)::BIGINT
        END
    ))) AS header
    FROM query_table(header_name) AS fitted, _knn_cuts AS cuts;

-- The contingency tables: `feature`, `item`, `class`, `rows`, for a header with bins. A regression target is
-- binned like a feature. `class` numbers the classes or bins, and `class_name` names them.
CREATE OR REPLACE MACRO _knn_contingency(rows_name, header_name, bins) AS TABLE
    WITH
        _knn_target_cuts AS MATERIALIZED (
            SELECT _knn_bin_cuts(list(_knn_number(training.target)), bins) AS cuts
            FROM query_table(rows_name) AS training, query_table(header_name) AS fitted
            WHERE fitted.header.task = 'regress'
        ),
        _knn_row_items AS (
            SELECT
                unnest(range(1, len(used.features) + 1)) AS nth,
                unnest(list_transform(used.features, lambda _knn_f:
                    _knn_item(_knn_f, training.numbers, training.categories)
                )) AS item,
                CASE WHEN used.task = 'regress'
                    THEN _knn_bin(_knn_number(training.target), binned.cuts)
                    ELSE list_position(used.labels, training.target::VARCHAR)
                END AS class
            FROM query_table(rows_name) AS training, _knn_target_cuts AS binned, (
                SELECT
                    list_transform(
                        _knn_itemised(fitted.header),
                        lambda _knn_f: {kind: _knn_f.kind, slot: _knn_f.slot, cuts: _knn_f.cuts}
                    ) AS features,
                    _knn_field(fitted.header.classes, 'label') AS labels,
                    fitted.header.task
                FROM query_table(header_name) AS fitted
            ) AS used
        )
    SELECT
        used.names[cells.nth] AS feature, cells.item, cells.class, cells.rows,
        coalesce(used.classes[cells.class].label, _knn_bin_label(cells.class, binned.cuts)) AS class_name
    FROM
        (SELECT items.*, count(*) AS rows FROM _knn_row_items AS items GROUP BY ALL) AS cells,
        _knn_target_cuts AS binned,
        (
            SELECT
                _knn_field(_knn_itemised(fitted.header), 'name') AS names, fitted.header.classes
            FROM query_table(header_name) AS fitted
        ) AS used;

-- Apriori's first pass, from a table of contingency cells: a row per item with its `count`, `support`,
-- `majority_class` (the smaller label among equals) and `confidence`.
CREATE OR REPLACE MACRO _knn_first_pass(cells_name) AS TABLE
    SELECT
        cells.feature,
        cells.item,
        sum(cells.rows)::BIGINT AS count,
        sum(cells.rows) / sum(sum(cells.rows)) OVER (PARTITION BY cells.feature) AS support,
        arg_min(cells.class_name, (-cells.rows, cells.class)) AS majority_class,
        max(cells.rows) / sum(cells.rows) AS confidence
    FROM query_table(cells_name) AS cells
    GROUP BY cells.feature, cells.item;
