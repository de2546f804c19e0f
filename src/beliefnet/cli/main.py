"""The `beliefnet` command. Commands import the library only when they run."""

import gc
import os
import re
import signal
import sys
import warnings
from typing import Annotated

import typer

import beliefnet as bn
from beliefnet.cli import advice, files, learning, questions, recommending, validation
from beliefnet.cli.console import ProgressBars, note
from beliefnet.cli.options import LEARNING
from beliefnet.core.errors import BeliefnetError, BeliefnetWarning
from beliefnet.core.progress import display

BAD_INPUT = 2
_ASSIGNED = re.compile(r'\b(decimal|method|missing|search|unknown)="([\w.,]+)"')
_MENTIONED = re.compile(f"`({'|'.join(LEARNING)}|memory_limit)`")

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help starts three times as fast
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    learning.learn,
    learning.fit,
    questions.query,
    questions.explain,
    questions.predict,
    questions.complete,
    questions.sample,
    questions.decode,
    advice.decide,
    advice.why,
    recommending.recommend,
    validation.evaluate,
    validation.cross_validate,
    validation.strength,
    validation.compare,
    files.show,
    files.explore,
    files.convert,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"beliefnet {bn.__version__}")  # type: ignore[attr-defined]
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Bayesian networks from an expert's knowledge and a table of cases."""


def run(arguments: list[str]) -> int:
    """Run one command line, and return its exit status."""
    shown_before = display.set(ProgressBars())
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", BeliefnetWarning)
            warnings.showwarning = lambda message, *_, **__: note(f"Note: {_with_flags(message)}")
            app(_one_flag_a_finding(arguments), prog_name="beliefnet")
    except SystemExit as stop:
        return int(stop.code or 0)
    except BeliefnetError as error:
        note(f"Error: {_with_flags(error)}")
    except OSError as error:  # named files raise InputError, so this is mostly standard output
        note(f"Error: {error}")
    except MemoryError:
        note("Error: this machine has too little memory for the job.")
    finally:
        display.reset(shown_before)
    return BAD_INPUT


def _with_flags(message: object) -> str:
    """The library names options as Python spells them."""
    text = _ASSIGNED.sub(r"`--\1 \2`", str(message))
    return _MENTIONED.sub(lambda match: f"`--{match[1].replace('_', '-')}`", text)


def _one_flag_a_finding(arguments: list[str]) -> list[str]:
    """`--given a=1 b=2` means `--given a=1 --given b=2`."""
    spelled: list[str] = []
    for argument in arguments:
        continues = len(spelled) > 1 and spelled[-2] in ("--given", "-g")
        if continues and "=" in argument and not argument.startswith("-"):
            spelled.append("--given")
        spelled.append(argument)
    return spelled


def main() -> None:
    # A label that the terminal cannot show must not end the run.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Leave through the `finally` blocks that remove half-written files.
    for stop in signal.Signals:
        if stop.name in ("SIGTERM", "SIGHUP") and signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
    gc.set_threshold(100_000)  # imports and model files make many objects, and few cycles
    status = run(sys.argv[1:])
    if status == BAD_INPUT:  # results that could not be written must not fail again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()  # spares the last collection
    sys.exit(status)
