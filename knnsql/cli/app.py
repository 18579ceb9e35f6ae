"""The group of commands, and how a run ends."""

import signal
import warnings
from collections.abc import Sequence

import click

from knnsql.cli import assessment, baskets, macros, models, preparation
from knnsql.cli.terminal import say
from knnsql.errors import KnnSqlError
from knnsql.session import translated_errors

REFUSED = 1
INTERRUPTED = 128 + signal.SIGINT


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="knnsql", message="knnsql %(version)s")
def commands() -> None:
    """Exact k-nearest-neighbours and Apriori on CSV files, Parquet files and DuckDB tables.

    \b
    Examples:
      knnsql predict customers.csv new.csv --target churned --tune -o scored.csv
      knnsql rules orders.csv --basket order_id --item product
    """


for module in (models, assessment, preparation, baskets, macros):
    for command in module.COMMANDS:
        commands.add_command(command)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. Every refusal and warning is one line on stderr."""
    try:
        with warnings.catch_warnings(), translated_errors():
            warnings.showwarning = lambda message, *_where, **_named: say(str(message))
            return commands.main(arguments, prog_name="knnsql", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.UsageError as error:
        say(f"{error.format_message()} See '{error.ctx.command_path if error.ctx else 'knnsql'} --help'.")
        return error.exit_code
    except (KnnSqlError, OSError) as error:
        say(str(error))
        return REFUSED
    except (click.Abort, KeyboardInterrupt):
        say("interrupted")
        return INTERRUPTED
