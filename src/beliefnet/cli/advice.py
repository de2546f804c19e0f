"""Commands that turn a model's answers into advice."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import beliefnet as bn
from beliefnet.cli.arguments import (
    CaseFile,
    Findings,
    Json,
    ModelFile,
    RowNumber,
    Unknown,
    findings_of,
    load_static,
)
from beliefnet.cli.console import show
from beliefnet.cli.options import FILE, by_name, number, taking
from beliefnet.core.errors import InputError


@taking({"decimal": FILE["decimal"]})
def decide(
    model_file: ModelFile,
    utilities: Annotated[
        Path | None, Argument(metavar="[UTILITIES]", help="Columns: action, variables, utility.")
    ] = None,
    given: Findings = None,
    case: CaseFile = None,
    row: RowNumber = None,
    unknown: Unknown = "error",
    cost: Annotated[
        list[str] | None, Option(metavar="NAME=COST", help="The cost of observing a variable.")
    ] = None,
    target: Annotated[
        str | None,
        Option(metavar="NAME", help="With no utilities: rank what would tell most about this."),
    ] = None,
    as_json: Json = False,
    **typed: Any,
) -> None:
    """The best action, and what is worth observing before taking it."""
    if (utilities is None) == (target is None):
        raise InputError("Give either a table of utilities or --target.")
    model = load_static(model_file)
    costs = {model.schema.typed(name).name: c for name, c in by_name(cost or [], number).items()}
    if utilities is not None:
        findings = findings_of(model, given, case, row, unknown=unknown)
        show(bn.decide(model, bn.TableFile(utilities, **typed), findings, costs=costs), as_json)
    else:
        name = model.schema.typed(str(target)).name
        findings = findings_of(model, given, case, row, [name], unknown)
        ranking = bn.mutual_information(model, name, findings, costs)
        show({"mutual_information": ranking} if as_json else ranking, as_json)


def why(
    model_file: ModelFile,
    target: Annotated[str, Argument(metavar="TARGET")],
    given: Findings = None,
    case: CaseFile = None,
    row: RowNumber = None,
    unknown: Unknown = "error",
    state: Annotated[str | None, Option(help="Default: the most probable one.")] = None,
    top: Annotated[int, Option(metavar="K", help="How many probabilities to list.")] = 5,
    as_json: Json = False,
) -> None:
    """Which findings, and which of the model's probabilities, an answer rests on."""
    model = load_static(model_file)
    name = model.schema.typed(target).name
    findings = findings_of(model, given, case, row, [name], unknown)
    show(bn.why(model, name, findings, state=state, top=top), as_json)
