-- Step, for Mahalanobis: turns the number axes into inputs of blends whose plain distance is the wanted one.
CREATE OR REPLACE MACRO _knn_whitened(rows_name, header_name) AS TABLE
    WITH
        _knn_inputs AS MATERIALIZED (
            SELECT _knn_of_kind(fitted.header.axes, ['number']) AS axes, _knn_field(axes, 'radius') AS radii
            FROM query_table(header_name) AS fitted
        ),
        -- One row of each batch has the moments of them all. Integers add up alike however rows fall into batches.
        _knn_batches AS (
            SELECT _knn_moments(_knn_centred(training.numbers, inputs.axes)) AS moments
            FROM query_table(rows_name) AS training, _knn_inputs AS inputs
        ),
        _knn_totals AS (
            SELECT coalesce(list(summed.total ORDER BY summed.cell ASC), []) AS moments
            FROM (
                SELECT long.cell, sum(long.moment)::DOUBLE AS total
                FROM (
                    SELECT unnest(batch.moments) AS moment, generate_subscripts(batch.moments, 1) AS cell
                    FROM _knn_batches AS batch
                ) AS long
                GROUP BY long.cell
            ) AS summed
        )
    SELECT struct_update(fitted.header, axes :=
        list_transform(fitted.header.axes, lambda _knn_a: struct_update(
            _knn_a, kind := CASE WHEN _knn_a.kind = 'number' THEN 'input' ELSE _knn_a.kind END
        ))
        || list_transform(
            _knn_whitening(totals.moments, fitted.header.rows, inputs.radii),
            lambda _knn_row: _knn_axis(NULL, 'blend', NULL, 1, loadings := _knn_row)
        )
    ) AS header
    FROM query_table(header_name) AS fitted, _knn_inputs AS inputs, _knn_totals AS totals;
