"""The ``knnsql`` command: a thin layer over the facade."""

from knnsql.cli.app import main

__all__ = ["main"]
