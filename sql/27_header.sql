-- The header of a model of equal weights, before it has axes.

-- The first problem that only the data can show, or NULL.
CREATE OR REPLACE MACRO _knn_header_problem(header, infinite_target) AS
    CASE
        WHEN header.rows = 0 THEN 'there are no training rows' || CASE WHEN header.unlabelled_rows > 0
            THEN ': the target ' || _knn_quoted(header.target) || ' is NULL in all ' || header.unlabelled_rows
            ELSE '; the data is empty' END
        WHEN coalesce(len(_knn_of_kind(header.features, ['numeric', 'nominal', 'embedding'])), 0) = 0 THEN
            'no column is left to be a feature' || coalesce(
                ' (' || _knn_quoted(_knn_of_kind(header.features, ['identifier'])[1].name)
                    || ' looks like an identifier)',
                ''
            ) || '; name some in features'
        WHEN header.k > header.rows THEN _knn_k_problem(header.k, header.rows)
        WHEN _knn_width(header, ['numeric', 'embedding', 'nominal', 'group']) > _knn_max_dimensions() THEN
            'the features have ' || _knn_width(header, ['numeric', 'embedding', 'nominal', 'group'])
            || ' dimensions, past the limit of ' || _knn_max_dimensions() || '; use fewer'
        WHEN header.task <> 'regress' THEN NULL
        WHEN _knn_family(header.target_type) NOT IN ('integer', 'float') THEN
            'task ''regress'' needs numbers, but the target ' || _knn_quoted(header.target) || ' is '
            || header.target_type || '; cast it'
        WHEN infinite_target THEN
            _knn_infinite(header.target)
        WHEN header.vote = 'bayes' OR header.balanced THEN
            'vote := ''bayes'' and balanced need classes, but the target ' || _knn_quoted(header.target)
            || ' is an amount; leave them out, or give task := ''classify'''
    END;

-- One row: the `header`, or a refusal. The one row of `options_name` has the options that the header records.
CREATE OR REPLACE MACRO _knn_plain_header(options_name, roles_name, profile_name, census_name, target, task) AS TABLE
    WITH _knn_unchecked AS (
        SELECT _knn_header_from_json(to_json(struct_update(
            options,
            target := roles.target_name,
            target_type := roles.target_type,
            key := roles.key_name,
            task := roles.task,
            rows := profile.rows,
            unlabelled_rows := profile.unlabelled_rows,
            p := nullif(_knn_power(options.metric, options.p), 'infinity'),
            vote := coalesce(options.vote, CASE WHEN roles.task = 'regress' THEN 'distance' ELSE 'uniform' END),
            learned := options.feature_weights NOT IN ('uniform', 'given'),
            classes := counted.classes,
            features := list_transform(profile.features, lambda _knn_f: struct_insert(
                _knn_f, weight := CASE WHEN _knn_f.kind NOT IN ('group', 'identifier') THEN 1 END
            ))
        ))) AS header
        FROM
            query_table(options_name) AS options, query_table(profile_name) AS profile,
            (SELECT *, _knn_task(task, target, target_family) AS "task" FROM query_table(roles_name)) AS roles,
            _knn_classes(census_name, target, task) AS counted
    )
    SELECT _knn_unless(_knn_header_problem(found.header, targets.infinite), found.header) AS header
    FROM
        _knn_unchecked AS found,
        (SELECT bool_or(census.infinite) AS infinite FROM query_table(census_name) AS census) AS targets;
