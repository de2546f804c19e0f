"""Commands that turn a model's answers into advice."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import beliefnet as bn
from beliefnet.cli.arguments import (
    CaseFile,
    Findings,
    Json,
    ModelFile,
    RowNumber,
    findings_of,
    load_static,
)
from beliefnet.cli.console import show
from beliefnet.cli.options import by_name, number
from beliefnet.core.errors import InputError


def decide(
    model_file: ModelFile,
    utilities: Annotated[
        Path | None, Argument(metavar="[UTILITIES]", help="Columns: action, variables, utility.")
    ] = None,
    given: Findings = None,
    case: CaseFile = None,
    row: RowNumber = None,
    cost: Annotated[
        list[str] | None, Option(metavar="NAME=COST", help="The cost of observing a variable.")
    ] = None,
    target: Annotated[
        str | None,
        Option(metavar="NAME", help="With no utilities: rank what would tell most about this."),
    ] = None,
    as_json: Json = False,
) -> None:
    """The best action, and what is worth observing before taking it."""
    if (utilities is None) == (target is None):
        raise InputError("Give either a table of utilities or --target.")
    model = load_static(model_file)
    costs = {model.schema.typed(name).name: c for name, c in by_name(cost or [], number).items()}
    if target is None:
        findings = findings_of(model, given, case, row)
        show(bn.decide(model, utilities, findings, costs=costs), as_json)
    else:
        name = model.schema.typed(target).name
        findings = findings_of(model, given, case, row, [name])
        ranking = bn.mutual_information(model, name, findings, costs)
        show({"mutual_information": ranking} if as_json else ranking, as_json)


def why(
    model_file: ModelFile,
    target: Annotated[str, Argument(metavar="TARGET")],
    given: Findings = None,
    case: CaseFile = None,
    row: RowNumber = None,
    state: Annotated[str | None, Option(help="Default: the most probable one.")] = None,
    top: Annotated[int, Option(metavar="K", help="How many probabilities to list.")] = 5,
    as_json: Json = False,
) -> None:
    """Which findings, and which of the model's probabilities, an answer rests on."""
    model = load_static(model_file)
    name = model.schema.typed(target).name
    findings = findings_of(model, given, case, row, [name])
    show(bn.why(model, name, findings, state=state, top=top), as_json)
