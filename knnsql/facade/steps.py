"""Chain macros in one statement."""

from knnsql.session import Source, select_from, unique_name, with_sources


def step(macro: str, *arguments: object, **options: object) -> Source:
    """A call to a macro, as a table that another macro can read."""
    select, sources = select_from(macro, *arguments, **options)
    return Source(unique_name("step"), with_sources(select, sources), sources)
