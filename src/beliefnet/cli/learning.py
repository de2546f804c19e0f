"""Commands that make a model from cases."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import beliefnet as bn
from beliefnet.cli.arguments import CasesFile, Json, ModelOutput, Sequence, Time, check_output
from beliefnet.cli.console import note, show
from beliefnet.cli.options import LEARNING, MACHINE, PRIOR_WEIGHT, READING, applied, number, taking
from beliefnet.core.errors import InputError

_Count = Annotated[str | None, Option(metavar="K|auto", help="Learn a mixture of K networks.")]
_Keep = Annotated[str | None, Option(metavar="N|auto", help="How many mixtures to combine.")]
_Dynamic = Annotated[bool, Option("--dynamic", help="The rows are the steps of one sequence.")]
_Report = Annotated[Path | None, Option(metavar="HTML", help="Write a page on what was learned.")]


@taking(LEARNING, MACHINE)
def learn(
    cases: CasesFile,
    output: ModelOutput,
    report: _Report = None,
    components: _Count = None,
    keep: _Keep = None,
    sequence: Sequence = None,
    time: Time = None,
    dynamic: _Dynamic = False,
    as_json: Json = False,
    **typed: Any,
) -> None:
    """Learn arcs and probabilities from cases, an expert's network and rules."""
    _check_model_output(output, cases, typed["rules"], typed["prior"])
    check_output(report, cases, typed["rules"], typed["prior"])
    if report is not None and report.resolve() == output.resolve():
        raise InputError(f"The model and the report cannot both be written to {output}.")
    mixture = mixture_options(components, keep)
    is_dynamic = dynamic or sequence is not None or time is not None
    if bool(mixture) + is_dynamic + (report is not None) > 1:
        raise InputError("Choose one of --components, --sequence and --report.")
    with applied(typed) as options:
        model: Any
        if is_dynamic:
            model = bn.learn_dynamic(cases, sequence, time, **options)
        elif mixture:
            model = bn.learn_mixture(cases, **mixture, **options)
        else:
            model = bn.learn(cases, **options)
        bn.save(model, output)
        note(model.columns)
        _describe(model, options.get("prior"), output, as_json)
        if report is not None:
            from beliefnet.apps.report import learning_report
            from beliefnet.core.files import write_text

            write_text(report, learning_report(model, cases, **options))
            note(f"Wrote {report}.")


@taking(PRIOR_WEIGHT, READING, MACHINE)
def fit(
    network: Annotated[Path, Argument(metavar="NETWORK", help="A model file, or arcs as text.")],
    cases: CasesFile,
    output: ModelOutput,
    sequence: Sequence = None,
    time: Time = None,
    as_json: Json = False,
    **typed: Any,
) -> None:
    """Keep a model's arcs, and update its probabilities with cases."""
    _check_model_output(output, cases)
    with applied(typed | {"sequence": sequence, "time": time}) as options:
        before = bn.load(network)
        model = bn.fit(before, cases, **options)
    bn.save(model, output)
    note(model.columns)
    _describe(model, before, output, as_json)


def mixture_options(components: str | None, keep: str | None) -> dict[str, Any]:
    typed = {"components": components, "keep": keep}
    return {name: text if text == "auto" else number(text) for name, text in typed.items() if text}


def _check_model_output(output: Path, *inputs: Path | None) -> None:
    from beliefnet.formats.files import format_of

    format_of(output)
    check_output(output, *inputs)


def _describe(model: Any, before: Any, output: Path, as_json: bool) -> None:
    """What the cases changed or, with nothing to compare, the model itself."""
    from beliefnet.apps.outline import Outline

    training = model.training
    if training and training.iterations:
        ending = "converged" if training.converged else "had not converged"
        note(f"EM {ending} after {training.iterations} steps; objective {training.objective:.8g}.")
    if training and training.stopped_early:
        note("Stopped early; this is the best model so far.")
    comparable = isinstance(before, bn.Network) and isinstance(model, bn.Network)
    changes = bn.compare(before, model) if comparable else None
    if as_json:
        extras = {
            "training": training and asdict(training),
            "changes": changes and changes.to_dict(),
        }
        show(Outline(model).to_dict() | extras, as_json)
    else:
        show(changes or Outline(model), as_json)
    note(f"Wrote {output}.")
