-- What each DuckDB type means to a model, and how one value of it is read.

-- The family of a type, as typeof() names it. NULL where it is not supported.
CREATE OR REPLACE MACRO _knn_family(type_name) AS
    CASE
        WHEN type_name LIKE '%]' THEN
            CASE WHEN regexp_full_match(type_name, '(U?\w*INT\w*|FLOAT|DOUBLE|DECIMAL[^\[]*)\[\d*\]')
                AND type_name NOT LIKE 'INTERVAL%' THEN 'embedding' END
        WHEN type_name IN ('DOUBLE', 'FLOAT', '"NULL"') OR type_name LIKE 'DECIMAL%' THEN 'float'
        WHEN type_name LIKE '%INT' OR type_name IN ('INTEGER', 'UINTEGER', 'BIGNUM') THEN 'integer'
        WHEN type_name = 'DATE' OR type_name LIKE 'TIMESTAMP%' THEN 'timestamp'
        WHEN type_name LIKE 'TIME%' THEN 'time'
        WHEN type_name LIKE 'ENUM%' THEN 'enum'
        WHEN type_name = 'VARCHAR' THEN 'text'
        WHEN type_name IN ('INTERVAL', 'BOOLEAN', 'UUID') THEN lower(type_name)
    END;

-- The kind of feature that a family makes.
CREATE OR REPLACE MACRO _knn_kind(family) AS
    CASE
        WHEN family IN ('float', 'integer', 'timestamp', 'time', 'interval') THEN 'numeric'
        WHEN family IN ('text', 'enum', 'boolean', 'uuid') THEN 'nominal'
        WHEN family = 'embedding' THEN 'embedding'
    END;

-- epoch() gives NULL for an infinite date, which would pass for a missing one.
CREATE OR REPLACE MACRO _knn_seconds(moment) AS
    CASE WHEN isinf(moment) THEN 'infinity'::DOUBLE ELSE epoch(moment) END;

-- A numeric value as a DOUBLE, with dates and times in seconds. NULL for NaN and for every other type.
CREATE OR REPLACE MACRO _knn_number
    (x DOUBLE) AS CASE WHEN isnan(x) THEN NULL ELSE x END,
    (x TIMESTAMP) AS _knn_seconds(x),
    (x TIMESTAMPTZ) AS _knn_seconds(x),
    (x TIMESTAMPTZ_NS) AS _knn_seconds(x::TIMESTAMPTZ),
    (x TIME) AS epoch(x),
    (x TIME_NS) AS epoch(x),
    (x TIMETZ) AS epoch(x),
    (x INTERVAL) AS epoch(x),
    (x VARIANT) AS NULL::DOUBLE,
    (x) AS NULL::DOUBLE;

-- An embedding as a list of DOUBLE. NULL for every other type.
CREATE OR REPLACE MACRO _knn_vector
    (x DOUBLE[]) AS x,
    (x VARIANT) AS NULL::DOUBLE[],
    (x) AS NULL::DOUBLE[];

CREATE OR REPLACE MACRO _knn_float_level(x) AS
    CASE WHEN isnan(x) THEN NULL WHEN abs(x) < 1e18 AND x = floor(x) THEN x::BIGINT::VARCHAR ELSE x::VARCHAR END;

-- A value as the text of a category. Equal numbers read the same in every type: 1, 1.0 and 1.00 are '1'.
CREATE OR REPLACE MACRO _knn_level
    (x VARCHAR) AS x,
    (x BIGINT) AS x::VARCHAR,
    (x HUGEINT) AS x::VARCHAR,
    (x UHUGEINT) AS x::VARCHAR,
    (x FLOAT) AS _knn_float_level(x::VARCHAR::DOUBLE),
    (x DOUBLE) AS _knn_float_level(x),
    (x TIMESTAMP) AS x::VARCHAR,
    (x TIMESTAMPTZ) AS make_timestamp(epoch_us(x))::VARCHAR,
    (x) AS x::VARCHAR;

-- Text as a number of the given family, or NULL where it is none.
CREATE OR REPLACE MACRO _knn_parsed_number(text, family) AS
    CASE family
        WHEN 'timestamp' THEN _knn_seconds(try_cast(text AS TIMESTAMP))
        WHEN 'time' THEN epoch(try_cast(text AS TIME))
        WHEN 'interval' THEN epoch(try_cast(text AS INTERVAL))
        ELSE coalesce(try_cast(text AS DOUBLE), try_cast(text AS BOOLEAN)::DOUBLE)
    END;

-- Text as a category of the given family, or NULL where it is none.
CREATE OR REPLACE MACRO _knn_parsed_level(text, family) AS
    CASE
        WHEN family = 'boolean' THEN try_cast(trim(text) AS BOOLEAN)::VARCHAR
        WHEN family = 'uuid' THEN try_cast(text AS UUID)::VARCHAR
        WHEN family = 'timestamp' THEN try_cast(text AS TIMESTAMP)::VARCHAR
        WHEN family = 'time' THEN try_cast(text AS TIME)::VARCHAR
        WHEN family NOT IN ('integer', 'float') THEN text
        WHEN regexp_full_match(text, '[-+]?\d{1,38}') THEN text::HUGEINT::VARCHAR
        ELSE _knn_float_level(_knn_parsed_number(text, family))
    END;

-- Numbers as people write them: also with decimal commas, a currency sign or a percent sign.
CREATE OR REPLACE MACRO _knn_spells_number(text) AS
    regexp_full_match(text, '\s*(R?\p{Sc} ?)?[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)? ?[%\p{Sc}]?\s*');

-- What people write in a column of numbers where they have none.
CREATE OR REPLACE MACRO _knn_spells_nothing(text) AS
    lower(trim(text)) IN ('', '?', '-', '.', 'na', 'n/a', '#n/a', 'nan', 'null', 'none');

-- The category that a text would be in a file that read it as a number or a boolean: '007' is '7', 'yes' is 'true'.
CREATE OR REPLACE MACRO _knn_spelled_value(text) AS
    CASE WHEN _knn_spells_number(text) THEN _knn_parsed_level(text, 'float') ELSE _knn_parsed_level(text, 'boolean') END;

-- A stored number as the user wrote it: a date where the column held dates.
CREATE OR REPLACE MACRO _knn_readable(number, type_name) AS
    CASE _knn_family(type_name)
        WHEN 'timestamp' THEN
            regexp_replace(try(make_timestamp((number * 1e6)::BIGINT))::VARCHAR, ' 00:00:00$', '')
        WHEN 'time' THEN (TIME '00:00' + to_seconds(number))::VARCHAR
        WHEN 'interval' THEN to_seconds(number)::VARCHAR
        ELSE _knn_float_level(CASE WHEN type_name = 'FLOAT' THEN number::FLOAT::VARCHAR::DOUBLE ELSE number END)
    END;
