"""Commands that ask a model about one case, or about each row of a table."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import beliefnet as bn
from beliefnet.cli.arguments import (
    CaseFile,
    CasesFile,
    Findings,
    Json,
    MemoryLimit,
    ModelFile,
    RowNumber,
    Seed,
    Sequence,
    TableOutput,
    Threads,
    Time,
    Unknown,
    check_output,
    findings_of,
    gigabytes,
    load_as,
    load_static,
)
from beliefnet.cli.console import show, write_tables
from beliefnet.cli.options import FILE, MACHINE, applied, items, taking
from beliefnet.core.errors import InputError

_Target = Annotated[str, Option(metavar="NAME", help="The variable to predict.")]


def query(
    model_file: ModelFile,
    targets: Annotated[
        list[str] | None, Argument(metavar="[TARGET]...", help="Default: all.")
    ] = None,
    given: Findings = None,
    case: CaseFile = None,
    row: RowNumber = None,
    unknown: Unknown = "error",
    do: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Set a variable by intervention.")
    ] = None,
    method: Annotated[str, Option(metavar="exact|sample", help="Or estimate.")] = "exact",
    samples: Annotated[int, Option(help="For --method sample.")] = 100_000,
    seed: Seed = 0,
    memory_limit: MemoryLimit = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """The probability of each state of the targets, given the findings."""
    model = load_static(model_file)
    if do:
        model = model.do(findings_of(model, do, None, None))
    names = [model.schema.typed(name).name for name in targets] if targets else None
    posterior = model.query(
        names,
        findings_of(model, given, case, row, names, unknown),
        method=method,
        samples=samples,
        seed=seed,
        threads=threads,
        memory_limit=gigabytes(memory_limit),
    )
    show(posterior, as_json)


def explain(
    model_file: ModelFile,
    given: Findings = None,
    case: CaseFile = None,
    row: RowNumber = None,
    unknown: Unknown = "error",
    top: Annotated[int | None, Option(metavar="K", help="The K best explanations.")] = None,
    over: Annotated[
        list[str] | None, Option(metavar="A,B", help="Explain these, and sum the others out.")
    ] = None,
    memory_limit: MemoryLimit = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """The most probable values of the variables that were not observed."""
    model = load_static(model_file)
    names = [model.schema.typed(name).name for text in over or () for name in items(text)]
    found = model.explanations(
        findings_of(model, given, case, row, names, unknown),
        1 if top is None else top,
        names or None,
        threads=threads,
        memory_limit=gigabytes(memory_limit),
    )
    if top is None:
        show(found[0], as_json)
    elif as_json:
        show({"explanations": [one.to_dict() for one in found]}, as_json)
    else:
        show("\n".join(f"{rank}. {one}" for rank, one in enumerate(found, 1)), as_json)


@taking(FILE, MACHINE)
def predict(
    model_file: ModelFile,
    cases: CasesFile,
    target: _Target,
    output: TableOutput = None,
    unknown: Unknown = "error",
    **typed: Any,
) -> None:
    """For each row, its identifiers, the target's best state and each state's probability."""
    from beliefnet.apps.predictions import prediction_tables

    check_output(output, cases, model_file)
    model = load_static(model_file)
    name = model.schema.typed(target).name
    with applied(typed) as options:
        table = bn.TableFile(cases, **options)
        write_tables(prediction_tables(model, table, name, unknown), output)


@taking(FILE)
def complete(
    model_file: ModelFile,
    cases: CasesFile,
    output: TableOutput = None,
    unknown: Unknown = "error",
    threads: Threads = None,
    **typed: Any,
) -> None:
    """Fill each row's blanks with their most probable values."""
    check_output(output, cases, model_file)
    with applied(typed) as options:
        table = bn.TableFile(cases, **options)
    write_tables(
        [load_static(model_file).complete(table, unknown=unknown, threads=threads)], output
    )


def sample(
    model_file: ModelFile,
    count: Annotated[int, Option("-n", metavar="N", help="How many cases, or steps.")],
    output: TableOutput = None,
    given: Findings = None,
    seed: Seed = 0,
) -> None:
    """Draw cases from a model."""
    check_output(output, model_file)
    model = load_as(model_file, "Network", "Mixture", "DynamicNetwork")
    if given and not hasattr(model, "query"):
        raise InputError("A dynamic network is sampled without findings.")
    options = {"given": findings_of(model, given, None, None)} if given else {}
    write_tables([model.sample(count, seed=seed, **options)], output)


@taking(FILE)
def decode(
    model_file: ModelFile,
    steps: Annotated[Path, Argument(metavar="STEPS", help="A table with one row a step.")],
    output: TableOutput = None,
    sequence: Sequence = None,
    time: Time = None,
    unknown: Unknown = "error",
    threads: Threads = None,
    as_json: Json = False,
    **typed: Any,
) -> None:
    """Fill a table of steps with the most probable path of a dynamic network."""
    check_output(output, steps, model_file)
    model = load_as(model_file, "DynamicNetwork")
    with applied(typed) as reading:
        table = bn.TableFile(steps, **reading)
    options = {"sequence": sequence, "time": time, "unknown": unknown, "threads": threads}
    if as_json:
        show(model.explain(table, **options), as_json)
    if output or not as_json:
        write_tables([model.complete(table, **options)], output)
