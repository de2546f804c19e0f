"""Commands that say how far a model can be trusted."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import beliefnet as bn
from beliefnet.cli.arguments import (
    CasesFile,
    Json,
    ModelFile,
    Unknown,
    check_output,
    load_as,
    load_static,
)
from beliefnet.cli.console import note, show
from beliefnet.cli.options import FILE, LEARNING, MACHINE, applied, taking
from beliefnet.core.text import aligned


@taking(FILE, MACHINE)
def evaluate(
    model_file: ModelFile,
    cases: CasesFile,
    target: Annotated[str | None, Option(metavar="NAME", help="Judge its predictions.")] = None,
    weights: Annotated[
        str | None, Option(metavar="COLUMN", help="How many cases each row stands for.")
    ] = None,
    unknown: Unknown = "error",
    as_json: Json = False,
    **typed: Any,
) -> None:
    """How well a model fits cases, and predicts a target, beside a baseline."""
    model = load_static(model_file)
    name = None if target is None else model.schema.typed(target).name
    with applied(typed) as options:
        table = bn.TableFile(cases, **options)
        show(bn.evaluate(model, table, name, unknown=unknown, weights=weights), as_json)


@taking(LEARNING, MACHINE)
def cross_validate(
    cases: CasesFile,
    folds: Annotated[int, Option(metavar="K", help="How many parts to split into.")] = 5,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="Rows that share it stay in one fold.")
    ] = None,
    as_json: Json = False,
    **typed: Any,
) -> None:
    """Learn on all folds but one, and evaluate on that one, in turn."""
    with applied(typed) as options:
        show(bn.cross_validate(cases, group=group, folds=folds, **options), as_json)


@taking(LEARNING, MACHINE)
def strength(
    cases: CasesFile,
    samples: Annotated[int, Option(metavar="N", help="How many bootstrap samples.")] = 100,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="TABLE", help="For `show --strengths`.")
    ] = None,
    as_json: Json = False,
    **typed: Any,
) -> None:
    """How often each arc, and its direction, is found again in resampled cases."""
    from beliefnet.data.frames import write_table

    check_output(output, cases)
    with applied(typed) as options:
        table = bn.arc_strength(cases, samples=samples, **options)
    if output is not None:
        write_table(table, output)
        note(f"Wrote {output}.")
    rows = [[f"{c:.2f}" if isinstance(c, float) else c for c in row] for row in table.iter_rows()]
    show({"arcs": table.to_dicts()} if as_json else aligned([table.columns, *rows]), as_json)


def compare(
    before: Annotated[Path, Argument(metavar="BEFORE")],
    after: Annotated[Path, Argument(metavar="AFTER")],
    as_json: Json = False,
) -> None:
    """The arcs and probabilities that differ between two networks."""
    show(bn.compare(load_as(before, "Network"), load_as(after, "Network")), as_json)
