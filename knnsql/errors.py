"""The one exception that knnsql raises."""

PREFIX = "knnsql: "


class KnnSqlError(Exception):
    """A refusal: the message names the argument or column, the value received and the remedy.

    Attributes:
        sql: The statement that failed, if there was one.
    """

    def __init__(self, message: str, sql: str | None = None) -> None:
        super().__init__(PREFIX + message.removeprefix(PREFIX))
        self.sql = sql

    @classmethod
    def from_duckdb(cls, error: Exception, sql: str | None = None) -> "KnnSqlError":
        """Restate a DuckDB error on one line, without DuckDB's wrapping and its echo of the query."""
        text = str(error).split("\n\nLINE ")[0].split("\n\nAt:")[0]
        _, found, refusal = text.partition(PREFIX)
        return cls(" ".join((refusal if found else text).split("\n")).strip(), sql)
