-- The limits and refusals of basket mining.

-- The problem with the arguments that itemsets and rules share, or NULL.
CREATE OR REPLACE MACRO _apriori_limits_problem(min_support, min_count, max_len, max_results) AS
    coalesce(
        CASE WHEN min_support IS NOT NULL OR min_count IS NULL THEN
            _knn_share_problem('min_support', min_support)
        END,
        _knn_count_problem('min_count', coalesce(min_count::VARCHAR, '1'), 1, 1_000_000_000_000),
        _knn_count_problem('max_len', coalesce(max_len::VARCHAR, '1'), 1, 1_000_000_000),
        _knn_count_problem('max_results', max_results, 1, 1_000_000_000)
    );

-- The problem with the arguments that only rules have, or NULL.
CREATE OR REPLACE MACRO _apriori_rules_problem(min_confidence, min_lift, max_consequent, redundant) AS
    coalesce(
        _knn_share_problem('min_confidence', min_confidence),
        CASE WHEN NOT coalesce(try_cast(coalesce(min_lift::VARCHAR, '0') AS DOUBLE) BETWEEN 0 AND 1e300, false)
            THEN 'min_lift is ' || _knn_shown(min_lift) || '; use a number from 0 up, such as 1.2'
        END,
        _knn_count_problem('max_consequent', coalesce(max_consequent::VARCHAR, '1'), 1, 1_000_000_000),
        _knn_choice_problem('redundant', redundant, ['true', 'false'])
    );

-- False, or a refusal if `problem` is not NULL. It guards a branch of UNION ALL that yields no rows: the one
-- place where a check on the data still runs when the other branches turn out to be empty.
CREATE OR REPLACE MACRO _apriori_refuse_if(problem) AS
    CASE WHEN problem IS NULL THEN false ELSE _knn_fail(problem) END;

-- How many itemsets or rules may be examined on the way to `max_results` of them.
CREATE OR REPLACE MACRO _apriori_working_limit(max_results) AS greatest(max_results::BIGINT, 10_000_000);

-- Refuses a request that gives more than `most` of `what`.
CREATE OR REPLACE MACRO _apriori_too_many(most, what) AS
    _knn_fail(
        format('there are more than {:,} {}; raise min_support (or min_count), ', most::BIGINT, what)
        || CASE
            WHEN what = 'rules' THEN 'raise min_confidence, set max_consequent, '
            WHEN what LIKE '%block%' THEN 'raise memory_limit, '
            ELSE ''
        END
        || 'set a lower max_len, or raise max_results'
    );

-- `found`, unless that is more than `most` of `what`.
CREATE OR REPLACE MACRO _apriori_at_most(found, most, what) AS
    CASE WHEN found > most THEN _apriori_too_many(most, what) ELSE found END;

-- True, unless the table `result` has more than `most` rows of `what`.
CREATE OR REPLACE MACRO _apriori_within(result, most, what) AS (
    SELECT _apriori_at_most(count(*), most, what) >= 0 FROM query_table(result)
);
