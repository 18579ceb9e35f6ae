-- knn_impute: each gap is a query of its own, among the rows that have the value that it lacks.

-- The features that can be filled, each with its `place` in numbers || categories.
CREATE OR REPLACE MACRO _knn_fillable(header) AS
    list_transform(
        list_filter(_knn_of_kind(header.features, ['numeric', 'nominal']), lambda _knn_f: _knn_f.missing < header.rows),
        lambda _knn_f: {
            name: _knn_f.name, type: _knn_f.type, slot: _knn_f.slot, is_number: _knn_f.kind = 'numeric',
            family: _knn_family(_knn_f.type), missing: _knn_f.missing,
            place: _knn_f.slot
                + CASE WHEN _knn_f.kind = 'nominal' THEN _knn_width(header, ['numeric', 'embedding']) ELSE 0 END
        }
    );

-- Whether a row has no value for one of the _knn_fillable features.
CREATE OR REPLACE MACRO _knn_lacks(feature, numbers, categories) AS
    CASE WHEN feature.is_number THEN numbers[feature.slot] IS NULL ELSE categories[feature.slot] IS NULL END;

-- `space`, ignoring what a query lacks, and with `count` more categories in which a mismatch rules a row out.
-- Each stands for a feature that some rows lack: those that have it, and the queries that need it, hold 'has'.
CREATE OR REPLACE MACRO _knn_donor_space(space, count) AS struct_update(
    space,
    partial := true,
    category_count := space.category_count + count,
    level_slots := space.level_slots || range(space.category_count + 1, space.category_count + count + 1),
    costs := space.costs || list_resize([]::DOUBLE[], count, 'infinity'::DOUBLE)
);

-- A mean as text that reads back as `type_name`, rounded to a whole number or day where the type has no finer values.
-- The inner rounding keeps an exact half from falling on either side by the order of a sum.
CREATE OR REPLACE MACRO _knn_mean_as_text(mean, type_name, family) AS
    CASE
        WHEN family = 'float' THEN mean::VARCHAR
        WHEN family = 'integer' THEN printf('%.0f', round(round(mean, 9)) + 0)
        ELSE _knn_readable(
            CASE WHEN type_name = 'DATE' THEN round(round(mean / 86400, 9)) * 86400 ELSE mean END, type_name, family
        )
    END;

-- The level that wins among `tallies`, a sorted list of {level, votes, distance, rows}, by the rule of any other vote.
CREATE OR REPLACE MACRO _knn_winning_level(tallies, total) AS
    invoke(
        lambda _knn_vote: tallies[
            _knn_winner(_knn_vote.shares, list_max(_knn_vote.shares), _knn_vote.voters, _knn_vote.ballot)
        ].level,
        {
            shares: list_transform(tallies, lambda _knn_t: _knn_t.votes / total),
            voters: {labels: range(1, len(tallies) + 1), distances: _knn_field(tallies, 'distance')},
            ballot: {class_rows: _knn_field(tallies, 'rows')}
        }
    );

-- For each `asker` of `found_name` and the `place` of each feature it lacks, its voters' `mean` or winning `level`.
CREATE OR REPLACE MACRO _knn_fillings(donors_name, found_name) AS TABLE
    WITH
        _knn_offers AS MATERIALIZED (
            SELECT
                vote.* EXCLUDE (row_id, label),
                CASE WHEN vote.is_number THEN coalesce(donor.numbers[vote.slot], vote.label) END AS amount,
                CASE WHEN NOT vote.is_number THEN donor.categories[vote.slot] END AS level
            FROM (
                SELECT
                    found.asker, found.feature.slot, found.feature.is_number, found.feature.place,
                    unnest(found.voters.row_ids) AS row_id, unnest(found.voters.labels) AS label,
                    unnest(found.voters.distances) AS distance,
                    -- Below 1 for any k, so that no product with an amount overflows.
                    unnest(found.voters.shares) * pow(2, -17) AS share
                FROM query_table(found_name) AS found
            ) AS vote
            LEFT JOIN query_table(donors_name) AS donor ON donor.row_id = vote.row_id
        )
    SELECT offer.asker, offer.place, NULL AS level,
        -- The mean of equal values must be that value, to the last bit.
        least(
            greatest(_knn_mean(offer.share * offer.amount) / favg(offer.share), min(offer.amount)), max(offer.amount)
        ) AS mean
    FROM _knn_offers AS offer WHERE offer.is_number
    GROUP BY offer.asker, offer.place
    UNION ALL
    SELECT elected.asker, elected.place, _knn_winning_level(elected.tallies, elected.total), NULL
    FROM (
        SELECT
            tally.asker, tally.place, fsum(tally.votes) AS total,
            list_sort(
                list({level: tally.level, votes: tally.votes, distance: tally.distance, rows: known.rows}), 'ASC'
            ) AS tallies
        FROM (
            SELECT
                offer.asker, offer.place, offer.slot, offer.level, fsum(offer.share) AS votes,
                min(offer.distance) AS distance
            FROM _knn_offers AS offer WHERE NOT offer.is_number
            GROUP BY ALL
        ) AS tally
        JOIN (
            SELECT long.slot, long.level, count(*) AS rows FROM _knn_long_categories(donors_name) AS long GROUP BY ALL
        ) AS known
            ON known.slot = tally.slot AND known.level = tally.level
        GROUP BY tally.asker, tally.place
    ) AS elected;

-- `text` in the type of `x`, the value of the column `name`; or `x` where there is no text. Moments are written in UTC.
CREATE OR REPLACE MACRO _knn_filled(x, name, text) AS
    CASE WHEN text IS NULL THEN x ELSE coalesce(
        -- In lists, since cast_to_type refuses the bare type of a column of nothing but NULL.
        try(cast_to_type(
            [CASE WHEN regexp_matches(typeof(x), '^TIMESTAMP.*(TZ|ZONE)') THEN text::TIMESTAMP || '+00' ELSE text END],
            [x]
        )[1]),
        _knn_fail(
            'column ' || _knn_quoted(name) || ' has the type ' || left(typeof(x), 60)
            || ', which cannot hold the imputed ' || _knn_shown(text) || '; cast it to the type that it has in fit_on'
        )
    ) END;

-- The warning about the columns `names`, which have no value to give, or NULL if there are none.
CREATE OR REPLACE MACRO _knn_nothing_to_impute_from(names) AS
    CASE WHEN len(names) > 0 THEN
        'knnsql: there is nothing to impute '
        || array_to_string(list_transform(names, lambda _knn_name: _knn_quoted(_knn_name)), ', ')
        || ' from, so the gaps there stay NULL; give fit_on some rows that have values'
    END;

-- The `name` of each column that has rows but no value. NaN is none.
CREATE OR REPLACE MACRO _knn_empty_columns(data) AS TABLE
    SELECT counted.name
    FROM (
        SELECT
            unnest([UNPACK(alias(COLUMNS(lambda c: c <> '_knn_rows')))]) AS name,
            unnest([UNPACK(COLUMNS(lambda c: c <> '_knn_rows'))]) AS present
        FROM (SELECT count(_knn_target(COLUMNS(*), COLUMNS(*))), count(*) AS _knn_rows FROM query_table(data))
        WHERE _knn_rows > 0
    ) AS counted
    WHERE counted.present = 0;

-- One row: the `report` on the features of `data` that have no value, or NULL. It costs one scan, and no fit.
CREATE OR REPLACE MACRO _knn_unfillable(data, key, features, exclude) AS TABLE
    SELECT _knn_nothing_to_impute_from(list(empty.name)) AS report
    FROM _knn_empty_columns(data) AS empty
    WHERE _knn_is_read(empty.name, NULL, key, features, exclude, NULL);

-- The `name` of each empty column of `data` that cannot hold the values of `fit_on`, and its `type` there.
CREATE OR REPLACE MACRO _knn_mistyped_columns(data, fit_on) AS TABLE
    SELECT empty.name, wanted.column_type AS type
    FROM _knn_empty_columns(data) AS empty
    JOIN (DESCRIBE FROM query_table(data)) AS found ON found.column_name = empty.name
    JOIN (DESCRIBE FROM query_table(fit_on)) AS wanted ON lower(wanted.column_name) = lower(empty.name)
    WHERE found.column_type = '"NULL"'
        OR list_sort(list_distinct([_knn_family(found.column_type), _knn_family(wanted.column_type)]), 'ASC')
            NOT IN ([_knn_family(found.column_type)], ['float', 'integer'], ['enum', 'text']);

-- `data` with each NULL or NaN filled from the k nearest rows of `fit_on` that have the value: their mean or their
-- vote. Rows are compared, min-max scaled, on the features that the incomplete row has. Every column keeps its type.
--   FROM knn_impute('customers', exclude := 'churned')
CREATE OR REPLACE MACRO knn_impute(
    data, features := NULL, exclude := NULL, fit_on := NULL, k := 5, key := NULL, categorical := NULL
) AS TABLE
    WITH
        _knn_donors AS MATERIALIZED (
            FROM knn_fit(
                _knn_unless(
                    _knn_count_problem('k', coalesce(k::VARCHAR, '1'), 1, _knn_max_k()), coalesce(fit_on, data)
                ),
                key := key, features := features, exclude := exclude, categorical := categorical, k := 1
            )
        ),
        _knn_opened AS MATERIALIZED (FROM _knn_header('_knn_donors')),
        -- The DuckDB command line shows this warning, and other clients keep it in duckdb_logs if logging is on.
        _knn_survey AS MATERIALIZED (
            SELECT report.fillable, list_filter(report.fillable, lambda _knn_f: _knn_f.missing > 0) AS scarce
            FROM (
                SELECT _knn_fillable(fitted.header) AS fillable, _knn_nothing_to_impute_from(_knn_field(
                    list_filter(fitted.header.features, lambda _knn_f: _knn_f.missing = fitted.header.rows), 'name'
                )) AS text
                FROM _knn_opened AS fitted
            ) AS report
            WHERE CASE WHEN report.text IS NULL THEN true ELSE write_log(report.text, level := 'warning') IS NULL END
        ),
        _knn_search AS MATERIALIZED (
            SELECT
                axes.* REPLACE (_knn_donor_space(axes.space, len(survey.scarce)) AS space, true AS answers_blanks),
                least(coalesce(k, 5)::DOUBLE::BIGINT, fitted.header.rows) AS "k", 'alike' AS mode,
                false AS leaves_one_out
            FROM _knn_space('_knn_opened') AS axes, _knn_opened AS fitted, _knn_survey AS survey
        ),
        _knn_donor_rows AS NOT MATERIALIZED (FROM _knn_training_rows('_knn_donors')),
        _knn_training AS NOT MATERIALIZED (
            SELECT donor.row_id, 0::DOUBLE AS label, donor.numbers, donor.categories || list_transform(
                survey.scarce,
                lambda _knn_f: CASE WHEN _knn_lacks(_knn_f, donor.numbers, donor.categories) THEN 'lacks' ELSE 'has' END
            ) AS categories
            FROM _knn_donor_rows AS donor, _knn_survey AS survey
        ),
        _knn_to_fill AS MATERIALIZED (
            SELECT row_number() OVER () AS nth, asked.input, asked.numbers, asked.categories
            FROM _knn_new_queries(data, '_knn_opened') AS asked
        ),
        -- Equal rows ask once. Where ties are large, distinct rows are few.
        _knn_alike_rows AS MATERIALIZED (
            SELECT min(asked.nth) AS asker, list(asked.nth) AS rows, asked.numbers, asked.categories
            FROM _knn_to_fill AS asked
            WHERE list_count(asked.numbers) < len(asked.numbers) OR list_count(asked.categories) < len(asked.categories)
            GROUP BY asked.numbers, asked.categories
        ),
        _knn_questions AS (
            SELECT gap.asker, gap.feature, -gap.feature.place AS own, gap.numbers, gap.categories || list_transform(
                survey.scarce, lambda _knn_f: CASE WHEN _knn_f.place = gap.feature.place THEN 'has' END
            ) AS categories
            FROM _knn_survey AS survey, (
                SELECT alike.asker, alike.numbers, alike.categories, unnest(list_filter(
                    survey.fillable, lambda _knn_f: _knn_lacks(_knn_f, alike.numbers, alike.categories)
                )) AS feature
                FROM _knn_alike_rows AS alike, _knn_survey AS survey
            ) AS gap
        ),
        _knn_answers AS (FROM _knn_nearest('_knn_training', '_knn_questions', '_knn_search')),
        _knn_fills AS (
            SELECT unnest(alike.rows) AS nth, filled.texts
            FROM _knn_alike_rows AS alike JOIN (
                SELECT filling.asker, map(
                    list(lower(known.feature.name)),
                    list(coalesce(
                        filling.level, _knn_mean_as_text(filling.mean, known.feature.type, known.feature.family)
                    ))
                ) AS texts
                FROM _knn_fillings('_knn_donor_rows', '_knn_answers') AS filling
                JOIN (SELECT unnest(survey.fillable) AS feature FROM _knn_survey AS survey) AS known
                    ON known.feature.place = filling.place
                GROUP BY filling.asker
            ) AS filled ON filled.asker = alike.asker
        )
    SELECT _knn_filled(
        COLUMNS(* EXCLUDE (_knn_texts)), alias(COLUMNS(* EXCLUDE (_knn_texts))),
        _knn_texts[lower(alias(COLUMNS(* EXCLUDE (_knn_texts))))]
    )
    FROM (
        SELECT unnest(asked.input), fills.texts AS _knn_texts
        FROM _knn_to_fill AS asked LEFT JOIN _knn_fills AS fills ON fills.nth = asked.nth
        ORDER BY asked.nth ASC
    );
COMMENT ON MACRO TABLE knn_impute IS
    'data with each NULL filled from the k nearest rows that have the value: their mean, or their vote. '
    'Every column keeps its type.';
