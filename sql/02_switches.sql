-- Leaving a step out of a plan, where the types of a table show that it cannot be needed.
--
-- A table macro cannot see the types of its input, but an overloaded one is picked by the type of a subquery.
-- So a switch is a NULL whose type says yes (BOOLEAN) or no (TINYINT), and an optional step has an overload for each.

-- `condition` must be constant, as typeof() and _knn_field_names are, and not NULL.
CREATE OR REPLACE MACRO _knn_switch(condition) AS
    struct_extract({'true': NULL::BOOLEAN, 'false': NULL::TINYINT}, condition::VARCHAR);

CREATE OR REPLACE MACRO _knn_is_on(switch) AS typeof(switch) = 'BOOLEAN';

-- One of two CTEs. The other is never bound.
CREATE OR REPLACE MACRO _knn_either
    (switch BOOLEAN, yes_name, no_name) AS TABLE (FROM query_table(yes_name)),
    (switch TINYINT, yes_name, no_name) AS TABLE (FROM query_table(no_name));

-- The names of a struct's fields, as a constant. A NULL struct has none, until it is given one more.
CREATE OR REPLACE MACRO _knn_field_names(fields) AS
    struct_keys(struct_insert(cast_to_type(NULL, fields), _knn_last_field := 1))[:-2];

-- Whether the type of each field of a struct is matched by the regular expression `types`.
CREATE OR REPLACE MACRO _knn_has_only(fields, types) AS
    regexp_full_match(typeof(struct_values(fields)), 'TUPLE\(((' || types || ')(, |\)))*');

-- Whether `types` matches a part of any of them.
CREATE OR REPLACE MACRO _knn_has_some(fields, types) AS regexp_matches(typeof(struct_values(fields)), types);
