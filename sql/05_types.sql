-- What each DuckDB type means to a model, and how one value of it is read.

-- The family of a type, as typeof() names it. NULL where it is not supported.
CREATE OR REPLACE MACRO _knn_family(type_name) AS json_extract_string(
    '{
        "DOUBLE": "float", "FLOAT": "float", "DECIMAL": "float", "NULL": "float", "INT": "integer", "BIGNUM": "integer",
        "DOUBLE[": "embedding", "FLOAT[": "embedding", "DECIMAL[": "embedding", "INT[": "embedding",
        "DATE": "timestamp", "TIMESTAMP": "timestamp", "TIME": "time", "INTERVAL": "interval",
        "VARCHAR": "text", "ENUM": "enum", "BOOLEAN": "boolean", "UUID": "uuid"
    }',
    -- The type's stem, and [ if it is a list.
    regexp_replace(
        type_name,
        '(?s)^(?:(ENUM)\(.*\)|"?(INTERVAL|TIMESTAMP|TIME|DOUBLE|FLOAT|DECIMAL|NULL|BIGNUM|DATE|VARCHAR|BOOLEAN|UUID)[^\[]*|[A-Z]*(INT)(?:EGER)?)(?:(\[)\d*\])?$|^.*$',
        '/\1\2\3\4'
    )
);

-- The kind of feature that a family makes.
CREATE OR REPLACE MACRO _knn_kind(family) AS
    CASE
        WHEN family IN ('float', 'integer', 'timestamp', 'time', 'interval') THEN 'numeric'
        WHEN family IN ('text', 'enum', 'boolean', 'uuid') THEN 'nominal'
        WHEN family = 'embedding' THEN 'embedding'
    END;

-- Whether values of one family are read as those of another with no conversion.
CREATE OR REPLACE MACRO _knn_alike(a, b) AS
    replace(replace(a, 'integer', 'float'), 'enum', 'text') = replace(replace(b, 'integer', 'float'), 'enum', 'text');

-- epoch() gives NULL for an infinite date, which would pass for a missing one.
CREATE OR REPLACE MACRO _knn_seconds(moment) AS
    CASE WHEN isinf(moment) THEN 'infinity'::DOUBLE ELSE epoch(moment) END;

-- A numeric value as a DOUBLE, with dates and times in seconds. NULL for every other type.
CREATE OR REPLACE MACRO _knn_double
    (x DOUBLE) AS x,
    (x TIMESTAMP) AS _knn_seconds(x),
    (x TIMESTAMPTZ) AS _knn_seconds(x),
    (x TIMESTAMPTZ_NS) AS _knn_seconds(x::TIMESTAMPTZ),
    (x TIME) AS epoch(x),
    (x TIME_NS) AS epoch(x),
    (x TIMETZ) AS epoch(x),
    (x INTERVAL) AS epoch(x),
    (x VARIANT) AS NULL::DOUBLE,
    (x) AS NULL::DOUBLE;

-- The same, with NULL for NaN. The cast does nothing but let this macro be created before `x` has a type.
CREATE OR REPLACE MACRO _knn_number
    (x DOUBLE) AS CASE WHEN isnan(x) THEN NULL ELSE x END,
    (x VARIANT) AS NULL::DOUBLE,
    (x) AS _knn_double(cast_to_type(x, x));

-- A list of numbers with NULL for NaN. Looking first spares most lists a copy.
CREATE OR REPLACE MACRO _knn_without_nan(numbers) AS
    CASE WHEN list_contains(numbers, 'nan')
        THEN list_transform(numbers, lambda _knn_x: CASE WHEN NOT isnan(_knn_x) THEN _knn_x END)
        ELSE numbers
    END;

-- An embedding as a list of DOUBLE, or of FLOAT if it is one. NULL for every other type.
CREATE OR REPLACE MACRO _knn_vector
    (x DOUBLE[]) AS x::DOUBLE[],
    (x FLOAT[]) AS x::FLOAT[],
    (x VARIANT) AS NULL::FLOAT[],
    (x) AS NULL::FLOAT[];

-- A number as the text of a category.
CREATE OR REPLACE MACRO _knn_float_level(x) AS
    CASE WHEN isnan(x) THEN NULL WHEN abs(x) < 1e18 AND x = floor(x) THEN x::BIGINT::VARCHAR ELSE x::VARCHAR END;

-- The same for a number that came from a column of this type. 0.1 as a FLOAT is not 0.1 as a DOUBLE.
CREATE OR REPLACE MACRO _knn_number_level(number, type_name) AS
    CASE WHEN type_name = 'FLOAT' AND number % 1 <> 0 THEN number::FLOAT::VARCHAR ELSE _knn_float_level(number) END;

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
        ELSE try_cast(text AS DOUBLE)
    END;

-- Text as the category of a number. Whole numbers keep every digit, which a DOUBLE would not.
CREATE OR REPLACE MACRO _knn_parsed_code(text) AS
    CASE WHEN regexp_full_match(text, '[-+]?\d{1,38}') THEN text::HUGEINT::VARCHAR
        ELSE invoke(lambda _knn_x: _knn_float_level(_knn_x), try_cast(text AS DOUBLE)) END;

CREATE OR REPLACE MACRO _knn_parsed_boolean(text) AS try_cast(trim(text) AS BOOLEAN)::VARCHAR;

-- Text as a category of the given family, or NULL where it is none.
CREATE OR REPLACE MACRO _knn_parsed_level(text, family) AS
    CASE
        WHEN family IN ('integer', 'float') THEN _knn_parsed_code(text)
        WHEN family = 'boolean' THEN _knn_parsed_boolean(text)
        WHEN family = 'uuid' THEN try_cast(text AS UUID)::VARCHAR
        WHEN family = 'timestamp' THEN try_cast(text AS TIMESTAMP)::VARCHAR
        WHEN family = 'time' THEN try_cast(text AS TIME)::VARCHAR
        ELSE text
    END;

-- The letters of living scripts, roughly, for use in [...]. The exact class \pL takes milliseconds to compile.
CREATE OR REPLACE MACRO _knn_letters() AS 'A-Za-zªµº\x{C0}-\x{1FFF}\x{3040}-\x{D7FF}';

-- Numbers as people write them: in any script, with decimal commas, a currency or percent sign, or in brackets.
CREATE OR REPLACE MACRO _knn_spells_number(text) AS regexp_full_match(
    text, '\s*\(?(R?\p{Sc} ?)?[-+−]?(\p{Nd}[\p{Nd}.,٫٬]*|[.,]\d+)([eE][-+]?\d+)? ?[%\p{Sc}]?\)?\s*'
);

-- What people write in a column of numbers where they have none.
CREATE OR REPLACE MACRO _knn_spells_nothing(text) AS
    lower(trim(text)) IN ('', '?', '-', '.', 'na', 'n/a', '#n/a', 'nan', 'null', 'none');

-- The category that a text would be in a file that read it as a number or a boolean: '007' is '7', 'yes' is 'true'.
CREATE OR REPLACE MACRO _knn_spelled_value(text) AS
    CASE WHEN _knn_spells_number(text) THEN _knn_parsed_code(text) ELSE _knn_parsed_boolean(text) END;

-- A stored number as the user wrote it: a date where the column held dates.
-- Finding the type's `family` takes longer than the rest, so callers do that once for all rows.
CREATE OR REPLACE MACRO _knn_readable(number, type_name, family) AS
    CASE family
        WHEN 'timestamp' THEN
            regexp_replace(try(make_timestamp((number * 1e6)::BIGINT))::VARCHAR, ' 00:00:00$', '')
        WHEN 'time' THEN (TIME '00:00' + to_seconds(number))::VARCHAR
        WHEN 'interval' THEN to_seconds(number)::VARCHAR
        ELSE _knn_number_level(number, type_name)
    END;
