"""The learners' shared options on the command line, and their values in Python."""

import csv
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Option

import beliefnet as bn
from beliefnet.cli.arguments import Scheduler, Threads
from beliefnet.core.errors import InputError

Command = TypeVar("Command", bound=Callable[..., None])


def _option(kind: Any, metavar: str, text: str) -> Any:
    return Annotated[kind | None, Option(metavar=metavar, help=text)]


MACHINE = {"threads": Threads, "scheduler": Scheduler}
FILE = {
    "names": _option(list[str], "A,B", "Column names, for a file with no header."),
    "encoding": _option(str, "NAME", "The file's encoding, where the guess is wrong."),
    "sheet": _option(str, "NAME", "The sheet of a workbook."),
    "decimal": _option(str, ".|,", "The decimal mark, where the file leaves it ambiguous."),
}
READING = {
    "missing": _option(str, "model|state", "Blanks are unknown values, or a state of their own."),
    "discrete": _option(list[str], "A,B", "Columns whose values are states."),
    "continuous": _option(list[str], "A,B", "Columns whose values are measurements."),
    "bins": _option(list[str], "N|COLUMN=N|COLUMN=CUT,CUT", "Bin measurements; one cut is 65,"),
    "states": _option(list[str], "COLUMN=A,B", "A column's states, in order."),
    "blanks": _option(list[str], "TEXT|COLUMN=A,B", "More spellings of a blank."),
    "recode": _option(list[str], "COLUMN=TABLE", "A table of two columns: old label, new label."),
    "rare": _option(list[str], "N|COLUMN=N", "Pool the states with fewer than N cases."),
    "ignore": _option(list[str], "A,B", "Columns to leave out."),
    "weights": _option(str, "COLUMN", "The column that says how many cases each row stands for."),
    **FILE,
}
PRIOR_WEIGHT = {
    "ess": _option(float, "N", "How many cases the prior is worth."),
    "time_limit": _option(float, "SECONDS", "Stop then, with the best model so far."),
    "seed": _option(int, "N", "The same seed gives the same result."),
}
LEARNING = {
    "prior": _option(Path, "NETWORK", "The expert's network."),
    "rules": _option(Path, "FILE", "Forbidden and required arcs, tiers and limits."),
    "target": _option(str, "COLUMN", "The column that matters most."),
    **PRIOR_WEIGHT,
    "kappa": _option(float, "K", "The factor that each arc differing from the expert's pays."),
    "search": _option(str, "auto|tree|greedy|k2|orders|exact", "How to search for arcs."),
    "score": _option(str, "auto|bde|bdeu|k2|bic", "What the search maximises."),
    "local": _option(str, "table|tree|graph", "The form of each node's distribution."),
    "hidden": _option(list[str], "NAME=STATES", "A variable that no column holds."),
    "max_parents": _option(int, "N", "The most parents of any variable."),
    "order": _option(list[str], "A,B", "An order in which parents come before their children."),
    "orders": _option(int, "N", "How many random orders the K2 search tries."),
    "effort": _option(float, "FACTOR", "Multiplies the steps of the search."),
    **READING,
}


def taking(*groups: dict[str, Any]) -> Callable[[Command], Command]:
    """Give a command that ends in `**typed` these groups of options."""

    def extend(command: Command) -> Command:
        *own, _ = signature(command).parameters.values()
        shared = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for group in groups
            for name, kind in group.items()
        ]
        command.__signature__ = signature(command).replace(  # type: ignore[attr-defined]
            parameters=own + shared
        )
        return command

    return extend


@contextmanager
def applied(typed: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Use the machine as the options say, and yield the other options as Python takes them."""
    given = {name: value for name, value in typed.items() if value not in (None, [], ())}
    with ExitStack() as stack:
        stack.enter_context(bn.settings(given.pop("threads", None)))
        if "scheduler" in given:
            from beliefnet.data.cluster import connected

            stack.enter_context(connected(given.pop("scheduler")))
        yield {name: _PARSERS.get(name, _as_typed)(value) for name, value in given.items()}


def items(text: str) -> list[str]:
    """The items between commas; quotes protect a comma."""
    return [item.strip() for item in next(csv.reader([text], skipinitialspace=True)) if item]


def number(text: str) -> Any:
    try:
        value = float(text)
    except ValueError:
        raise InputError(f"Expected a number, not {text!r}.") from None
    return int(text) if text.strip().isdigit() else value


def by_name(texts: list[str], parse: Callable[[str], Any]) -> dict[str, Any]:
    values = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals or name.strip() in values:
            raise InputError(f"Write each of {texts} as NAME=VALUE, and each name once.")
        values[name.strip()] = parse(value)
    return values


def _as_typed(value: Any) -> Any:
    return value


def _names(texts: list[str]) -> list[str]:
    return [name for text in texts for name in items(text)]


def _for_all_or_by_name(texts: list[str], parse: Callable[[str], Any]) -> Any:
    return parse(texts[0]) if len(texts) == 1 and "=" not in texts[0] else by_name(texts, parse)


def _count_or_cuts(text: str) -> Any:
    return [number(cut) for cut in items(text)] if "," in text else number(text)


def _recoding(path: str) -> dict[Any, Any]:
    from beliefnet.data.frames import read_frame

    table = read_frame(path)
    if table.width != 2:
        raise InputError(f"{path} must have two columns, the old label and the new one.")
    return dict(table.iter_rows())


_PARSERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("discrete", "continuous", "names", "ignore", "order"), _names),
    "prior": lambda path: bn.load(path),
    "bins": lambda texts: _for_all_or_by_name(texts, _count_or_cuts),
    "rare": lambda texts: _for_all_or_by_name(texts, number),
    "blanks": lambda texts: by_name(texts, items) if "=" in texts[0] else _names(texts),
    "states": lambda texts: by_name(texts, items),
    "recode": lambda texts: by_name(texts, _recoding),
    "hidden": lambda texts: by_name(texts, number),
}
