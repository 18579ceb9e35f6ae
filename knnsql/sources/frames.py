"""Relations, pandas and Polars frames, and Arrow data as Sources."""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from knnsql.errors import KnnSqlError
from knnsql.quoting import identifier
from knnsql.session import Session, Source, translated_errors, unique_name

if TYPE_CHECKING:
    import pandas as pd


def as_source(session: Session, data: Any) -> Source:
    """Scan an object where it lies. Only what could not be scanned twice on this connection is copied."""
    with translated_errors():
        relation = _relation(session.con, data)
        return Source(unique_name("data"), relation.sql_query(), relation, _coded_columns(data))


def refuse_repeated(names: Iterable[str], where: str) -> None:
    """Refuse columns that DuckDB would silently rename, so that they could no longer be matched by name."""
    for name, count in Counter(name.lower() for name in names).items():
        if count > 1:
            raise KnnSqlError(
                f"{where} has {count} columns named {identifier(name)}, ignoring case; rename or drop one"
            )


def _relation(con: DuckDBPyConnection, data: Any) -> DuckDBPyRelation:
    if isinstance(data, DuckDBPyRelation):
        return _on_connection(con, data)
    # Libraries are recognised by name, so that none is imported for another's data.
    kinds = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(data).__mro__}
    if ("pandas", "DataFrame") in kinds:
        return con.from_df(_scannable(data))
    if ("polars", "LazyFrame") in kinds:
        data = data.collect()
    elif ("pyarrow", "Scanner") in kinds:
        data = data.to_table()
    elif not kinds & {("polars", "DataFrame"), ("pyarrow", "Table"), ("pyarrow", "Dataset")}:
        data = _read_stream(data)
    refuse_repeated(data.columns if hasattr(data, "to_arrow") else data.schema.names, "the data")
    return con.from_arrow(data)


def _coded_columns(data: Any) -> tuple[str, ...]:
    """The pandas categoricals of numbers, unless ordered: DuckDB sees only the numbers."""
    if not hasattr(type(data), "iloc"):
        return ()
    return tuple(
        str(name)
        for name, dtype in data.dtypes.items()
        if dtype.name == "category" and not dtype.ordered and dtype.categories.dtype.kind in "iuf"
    )


def _on_connection(con: DuckDBPyConnection, relation: DuckDBPyRelation) -> DuckDBPyRelation:
    try:
        relation.cross(con.sql("SELECT 1"))
    except duckdb.Error:  # It belongs to another connection, where the same names may mean other tables.
        return con.from_arrow(relation.to_arrow_table())
    [statement] = con.extract_statements(relation.sql_query())
    return relation.materialize() if statement.named_parameters else relation


def _read_stream(data: Any) -> Any:
    import pyarrow as pa

    if type(data).__name__ == "Series" or not hasattr(data, "__arrow_c_stream__"):
        raise KnnSqlError(
            f"data is of type {type(data).__name__}; pass the name of a table, file or glob, a Path, a DuckDB"
            " relation, a pandas or Polars DataFrame, or an Arrow table"
        )
    try:
        return pa.table(data)
    except pa.ArrowException as error:
        raise KnnSqlError(f"cannot read the {type(data).__name__} as a table: {error}") from error


def _scannable(frame: "pd.DataFrame") -> "pd.DataFrame":
    if not len(frame.columns):
        raise KnnSqlError("the data frame has no columns; pass one that has")
    refuse_repeated(map(str, frame.columns), "the data frame")
    # An index called id is the key. Any other would turn into a feature that nobody asked for.
    is_key = str(frame.index.name).lower() == "id" and "id" not in {str(name).lower() for name in frame.columns}
    frame = frame.reset_index() if is_key else frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind in "Oc" or dtype.name.startswith("Sparse"):
            frame.isetitem(position, _scannable_column(frame.iloc[:, position]).array)
    return frame


def _scannable_column(column: "pd.Series[Any]") -> "pd.Series[Any]":
    import pandas as pd

    match column.dtype:
        case pd.CategoricalDtype(categories=pd.IntervalIndex() | pd.PeriodIndex()):
            return column.cat.rename_categories(str)
        case pd.IntervalDtype():
            return column.astype("string")
        case pd.PeriodDtype():
            return column.dt.to_timestamp()
        case pd.SparseDtype():
            return pd.Series(column.to_numpy())
        case dtype if dtype.kind == "c":
            raise KnnSqlError(f"column {identifier(str(column.name))} is {dtype}; split it into real numbers")
        case dtype if dtype.name == "object":
            # DuckDB types such a column from a sample, and would round a 1.5 far down among integers.
            held = pd.api.types.infer_dtype(column, skipna=True)
            exact = {"mixed-integer-float": "Float64", "mixed-integer": "string"}
            if held in exact:
                return column.astype(pd.api.types.pandas_dtype(exact[held]))
            return column.convert_dtypes() if held == "integer" else column
    return column
