"""What to say when an optional extra is not installed."""

from collections.abc import Iterator
from contextlib import contextmanager

from knnsql.errors import KnnSqlError


class MissingExtraError(KnnSqlError, ImportError):
    """A part of knnsql was used without the extra that it needs."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into an error that gives the install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'{error.name} is not installed; run pip install ".[{extra}]" in a checkout of knnsql,'
            f' or pip install "knnsql[{extra}] @ git+<the repository\'s URL>"'
        ) from error
