"""Score and mine Parquet files on a Dask cluster. Each task runs the same macros in its worker's DuckDB."""

from knnsql.extras import needs_extra

with needs_extra("dask"):
    from knnsql.distributed.mining import itemsets, rules
    from knnsql.distributed.scoring import predict

__all__ = ["itemsets", "predict", "rules"]
