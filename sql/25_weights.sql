-- Feature weights. Each method gives a table of `feature`, `weight`; docs/weights.md has the formulas.

-- The methods that weigh a feature by counting its items.
CREATE OR REPLACE MACRO _knn_item_methods() AS ['knnba', 'mutual_info', 'chi2'];

-- The method that a `feature_weights` argument asks for: its text, or 'given' for a struct or map.
CREATE OR REPLACE MACRO _knn_weight_method(feature_weights) AS
    CASE
        WHEN feature_weights IS NULL THEN 'uniform'
        WHEN starts_with(typeof(feature_weights), 'STRUCT') OR starts_with(typeof(feature_weights), 'MAP') THEN 'given'
        ELSE feature_weights::VARCHAR
    END;

-- The weights that the user gave as {column: weight}, checked.
CREATE OR REPLACE MACRO _knn_given_weights(header_name, weights) AS TABLE
    SELECT
        _knn_unless(
            CASE
                WHEN known.at IS NULL THEN 'feature_weights names ' || _knn_quoted(known.name)
                    || ', which is not among the features ' || left(array_to_string(known.names, ', '), 300)
                WHEN NOT coalesce(try_cast(known.weight AS DOUBLE) BETWEEN 0 AND 1e100, false) THEN 'the weight of '
                    || _knn_quoted(known.name) || ' is ' || _knn_shown(known.weight)
                    || '; use a finite number from 0 up'
                WHEN count(*) OVER (PARTITION BY known.at) > 1 THEN
                    'feature_weights names ' || _knn_quoted(known.name) || ' twice'
            END,
            known.names[known.at]
        ) AS feature,
        try_cast(known.weight AS DOUBLE) AS weight
    FROM (
        SELECT
            given.entry.key AS name, given.entry.value AS weight, listed.names,
            list_position(listed.lowered, lower(given.entry.key)) AS "at"
        FROM
            (SELECT unnest(map_entries(to_json(weights)::MAP(VARCHAR, VARCHAR))) AS entry) AS given,
            (
                SELECT
                    list_transform(
                        _knn_of_kind(fitted.header.features, ['numeric', 'nominal', 'embedding']),
                        lambda _knn_f: _knn_f.name
                    ) AS names,
                    _knn_lowered(names) AS lowered
                FROM query_table(header_name) AS fitted
            ) AS listed
    ) AS known;

-- One row: the `share` of the largest class in a _knn_contingency.
CREATE OR REPLACE MACRO _knn_prior(cells_name) AS TABLE
    SELECT max(classes.rows) / sum(classes.rows) AS share
    FROM (SELECT sum(cells.rows) AS rows FROM query_table(cells_name) AS cells GROUP BY cells.class) AS classes;

-- KNNBA's default thresholds. The gain is the part of the way from the prior to certainty that confidence must go.
CREATE OR REPLACE MACRO _knn_default_support() AS 0.05;
CREATE OR REPLACE MACRO _knn_default_gain() AS 0.1;
CREATE OR REPLACE MACRO _knn_confidence(prior, gain) AS prior + gain * (1 - prior);

-- KNNBA: 1 / (1 - S), where S is the highest support among the feature's items that meet both thresholds.
-- Thresholds are inclusive, so a share that equals one must not lose to rounding.
CREATE OR REPLACE MACRO _knn_knnba(cells_name, min_support, min_confidence) AS TABLE
    SELECT
        items.feature,
        coalesce(1 / (1 - max(items.support) FILTER (
            items.support < 1
            AND items.support >= coalesce(min_support, _knn_default_support()) - 1e-12
            AND items.confidence >= coalesce(min_confidence, _knn_confidence(prior.share, _knn_default_gain())) - 1e-12
        )), 0) AS weight
    FROM _knn_first_pass(cells_name) AS items, _knn_prior(cells_name) AS prior
    GROUP BY items.feature;

-- `mutual_info` in nats and `chi2` (chi-squared over N) of each feature's items with the class.
-- The terms are sorted before they are added, so that row order leaves no trace in the last digit.
CREATE OR REPLACE MACRO _knn_association(cells_name) AS TABLE
    SELECT
        observed.feature,
        greatest(list_sum(list_sort(list(observed.share * ln(observed.lift)), 'ASC')), 0) AS mutual_info,
        -- The sum of (o - e)^2 / e over every cell equals this sum over the cells that have rows.
        greatest(list_sum(list_sort(list(observed.share * (observed.lift - 1)), 'ASC')), 0) AS chi2
    FROM (
        SELECT
            cells.feature,
            cells.rows / sum(cells.rows) OVER (PARTITION BY cells.feature) AS share,
            (cells.rows * sum(cells.rows) OVER (PARTITION BY cells.feature)) / (
                sum(cells.rows) OVER (PARTITION BY cells.feature, cells.item)
                * sum(cells.rows) OVER (PARTITION BY cells.feature, cells.class)
            ) AS lift
        FROM query_table(cells_name) AS cells
    ) AS observed
    GROUP BY observed.feature;

-- The weights of one of _knn_item_methods(), for a header with bins.
CREATE OR REPLACE MACRO _knn_item_weights(rows_name, header_name, method) AS TABLE
    WITH
        _knn_cells AS MATERIALIZED (FROM _knn_contingency(rows_name, header_name, 5)),
        _knn_thresholds AS MATERIALIZED (
            SELECT _knn_unless(
                'feature_weights ' || _knn_shown(method) || ' counts items, and the embedding '
                    || _knn_quoted(_knn_of_kind(fitted.header.features, ['embedding'])[1].name)
                    || ' has none; exclude it, or use ''learned'' or your own weights',
                fitted.header
            ) AS header
            FROM query_table(header_name) AS fitted
        )
    SELECT found.feature, found.weight
    FROM _knn_thresholds AS checked, query(CASE
        WHEN method = 'knnba' THEN 'FROM _knn_knnba(''_knn_cells'',
            (SELECT header.min_support FROM _knn_thresholds), (SELECT header.min_confidence FROM _knn_thresholds))'
        ELSE 'SELECT feature, ' || _knn_quoted(method) || ' AS weight FROM _knn_association(''_knn_cells'')'
    END) AS found
    WHERE checked.header IS NOT NULL;

-- Step: gives each feature its weight from the table `weights_name`, or 1 where that has none.
-- If a method finds every feature useless they all get 1, and the header says so.
CREATE OR REPLACE MACRO _knn_with_weights(header_name, weights_name) AS TABLE
    WITH _knn_weighed AS (
        SELECT fitted.header, list_transform(fitted.header.features, lambda _knn_f: CASE
            WHEN _knn_f.kind IN ('numeric', 'nominal', 'embedding')
            THEN coalesce(found.weights[list_position(found.names, _knn_f.name)], 1)
        END) AS weights
        FROM query_table(header_name) AS fitted, (
            SELECT list(listed.feature) AS names, list(listed.weight) AS weights
            FROM query_table(weights_name) AS listed
        ) AS found
    )
    SELECT struct_update(
        weighed.header,
        features := list_transform(weighed.header.features, lambda _knn_f, _knn_i: struct_update(
            _knn_f, weight := weighed.weights[_knn_i] + (list_max(weighed.weights) = 0)::DOUBLE
        )),
        note := CASE
            WHEN list_max(weighed.weights) > 0 THEN NULL
            WHEN weighed.header.feature_weights = 'given' THEN
                _knn_fail('every weight in feature_weights is 0; give at least one feature a positive weight')
            ELSE weighed.header.feature_weights || ' gave every feature weight 0, so all were set to 1'
        END
    ) AS header
    FROM _knn_weighed AS weighed;
