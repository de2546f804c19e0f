"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import beliefnet as bn
from beliefnet.core.errors import InputError

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
CasesFile = Annotated[Path, Argument(metavar="CASES", help="A table: CSV, Parquet, xlsx or ARFF.")]
ModelOutput = Annotated[
    Path, Option("--output", "-o", metavar="MODEL", help="The extension names the format.")
]
TableOutput = Annotated[
    Path | None,
    Option("--output", "-o", metavar="TABLE", help="Write here, not as CSV to standard output."),
]
Findings = Annotated[
    list[str] | None,
    Option(
        "--given",
        "-g",
        metavar="NAME=VALUE",
        help="A finding: a state, a number, one of several as a|b, or likelihoods as a:0.8|b:0.3.",
    ),
]
CaseFile = Annotated[
    Path | None,
    Option(
        "--case",
        metavar="FILE",
        help="Take findings from a row of this table, or from a UAI .evid file.",
    ),
]
RowNumber = Annotated[int | None, Option(min=1, help="The row of --case, counting from 1.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
Threads = Annotated[int | None, Option(help="Default: all cores.")]
MemoryLimit = Annotated[
    float | None, Option(metavar="GB", help="Working memory for an exact answer. Default: 1.5.")
]
Unknown = Annotated[
    str, Option(metavar="error|blank", help="What to do with a state that the model lacks.")
]
Sequence = Annotated[
    str | None, Option(metavar="COLUMN", help="The column that tells sequences apart.")
]
Time = Annotated[str | None, Option(metavar="COLUMN", help="The column that orders the steps.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Work on this Dask scheduler's cluster.")
]


def load_as(path: Path, *kinds: str) -> Any:
    """The model in a file, if it is one of the `kinds` that a command takes."""
    model = bn.load(path)
    kind = type(model).__name__
    if kind not in kinds:
        raise InputError(f"{path} holds a {kind}, and this command takes a {' or a '.join(kinds)}.")
    return model


def load_static(path: Path) -> Any:
    return load_as(path, "Network", "Mixture")


def gigabytes(amount: float | None) -> float | None:
    return None if amount is None else amount * 1e9


def findings_of(
    model: Any,
    given: list[str] | None,
    case: Path | None,
    row: int | None,
    asked: list[str] | None = None,
    unknown: str = "error",
) -> dict[str, Any]:
    """The findings of `--case`, less the variables `asked` about, then those of `--given`."""
    from beliefnet.models.findings import parse_findings

    if case is None and row is not None:
        raise InputError("--row picks a row of the table that --case names.")
    found = {} if case is None else _case_findings(model, case, row, asked or [], unknown)
    kept = {name: value for name, value in found.items() if name not in (asked or ())}
    return kept | parse_findings(given or (), model.schema)


def _case_findings(
    model: Any, case: Path, row: int | None, asked: list[str], unknown: str
) -> dict[str, Any]:
    from beliefnet.core.files import extension

    if extension(case) == ".evid":
        return bn.load_evidence(case, model)
    import numpy as np

    from beliefnet.data.frames import read_row

    records = model.records(read_row(case, row, list(model.columns)), unknown, ignore=asked)
    (rows,) = records.map(lambda rows: rows)
    codes, numbers = rows.codes[:, 0], rows.numbers[:, 0]
    return model.schema.values_of(
        codes, numbers, model.schema.merged(codes >= 0, ~np.isnan(numbers))
    )


def check_output(output: Path | None, *inputs: Path | None) -> None:
    """Refuse, before any long work, an output that cannot be written or would replace an input."""
    from beliefnet.core.files import check_writable

    if output is None:
        return
    check_writable(output)
    for source in inputs:
        if source is not None and output.exists() and source.exists() and output.samefile(source):
            raise InputError(f"Writing {output} would replace an input. Choose another name.")
