"""The `monitor` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import io
import sys
from typing import Any

import click

from monitor import __version__
from monitor.cli import calculator, committee, data, experiments, participant, people, record, server, statistics, watch
from monitor.cli.common import showing_progress
from monitor.errors import Refusal


class Monitor(click.Group):
    """Turns the failures that a user can mend into a message, with no traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with showing_progress():
                return super().invoke(ctx)
        except Refusal as refusal:
            raise click.ClickException(str(refusal)) from None
        except BrokenPipeError:
            raise  # as in `monitor audit stroop | head`, which click ends quietly
        except OSError as error:
            message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
            raise click.ClickException(message) from None
        except Exception as error:
            # Only a command that has loaded the database's code can have met one of its errors.
            database = sys.modules.get("monitor.store.database")
            if database and isinstance(error, database.DBAPIError):
                raise click.ClickException(database.describe_failure(error)) from None
            raise


@click.group(
    cls=Monitor,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "token_normalize_func": lambda word: word.replace("_", "-"),
    },
)
@click.version_option(__version__, prog_name="Bayes Monitor")
def monitor() -> None:
    """Watch Bayes factors as data arrive, be told when to stop, and keep a record that proves it.

    To see it at work: monitor serve --demo
    """


for module in (calculator, committee, data, experiments, participant, people, record, server, statistics, watch):
    for command in module.commands.commands.values():
        monitor.add_command(command)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")  # a redirected stream on Windows is not UTF-8
    monitor()
