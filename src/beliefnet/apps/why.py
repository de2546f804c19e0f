"""Why a target has the probability that it has."""

from dataclasses import asdict, dataclass
from math import inf
from typing import Any

from beliefnet.apps.sensitivity import Sensitivity, sensitivities
from beliefnet.core.checks import whole_number
from beliefnet.core.errors import InputError
from beliefnet.core.text import Report, aligned, printable, probability_text
from beliefnet.models.findings import Given
from beliefnet.models.model import Model, checked_model


@dataclass(frozen=True)
class Influence:
    """`shift` is the target's probability less what it would be `without` this finding."""

    variable: str
    without: float
    shift: float


@dataclass(frozen=True, repr=False)
class Reasons(Report):
    """`conflict` is log(product of the findings' own probabilities / their joint probability).

    Above zero, the findings are rarer together than they would be if they were unrelated.
    """

    target: str
    state: str
    probability: float
    prior: float
    findings: tuple[Influence, ...]
    conflict: float
    sensitivities: tuple[Sensitivity, ...]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        lines = [
            f"P({printable(f'{self.target}={self.state}')}) = {probability_text(self.probability)}"
            f" ({probability_text(self.prior)} before any finding)"
        ]
        if self.findings:
            moves = [
                (one.variable, f"{one.shift:+.4f}", f"{probability_text(one.without)} without it")
                for one in self.findings
            ]
            lines += ["How far each finding moved it:", aligned(moves, "  ")]
        if len(self.findings) > 1:
            verdict = "conflict: check them" if self.conflict > 1e-9 else "do not conflict"
            lines.append(f"The findings {verdict} (measure {self.conflict:.3g}).")
        if self.sensitivities:
            slopes = [
                (one, f"= {probability_text(one.value)}", f"slope {one.derivative:+.3g}")
                for one in self.sensitivities
            ]
            lines += ["The probabilities that it is most sensitive to:", aligned(slopes, "  ")]
        return "\n".join(lines)


def why(
    model: Model, target: str, given: Given = None, *, state: object = None, top: int = 5
) -> Reasons:
    """What made a state of the target (by default its most probable) as probable as it is."""
    variable = checked_model(model, "why").schema.named(target)
    if variable.is_continuous:
        raise InputError(f"`why` explains the probability of a state; {target!r} is continuous.")
    findings = model.findings.stated(given)
    posterior = model.query([target], findings)
    code = variable.code(posterior[target].best if state is None else state)

    def chance(some: Given) -> float:
        return float(model.query([target], some)[target].probabilities[code])

    probability = float(posterior[target].probabilities[code])
    influences = []
    alone = 0.0
    for name, finding in findings.items():
        without = chance({other: value for other, value in findings.items() if other != name})
        influences.append(Influence(name, without, probability - without))
        alone += model.engine.log_evidence(model.findings.read({name: finding}))
    return Reasons(
        target,
        variable.labels[code],
        probability,
        chance(None),
        tuple(sorted(influences, key=lambda one: -abs(one.shift))),
        alone - posterior.log_evidence,
        tuple(sensitivities(model, findings, target, code, whole_number(top, "top", least=0))),
    )


def contradiction(model: Model, given: Given) -> list[str]:
    """Of impossible findings, some that cannot hold together but can without any one of them."""
    kept = dict(given or {})
    for name in list(kept):
        others = {other: finding for other, finding in kept.items() if other != name}
        if model.engine.log_evidence(model.findings.read(others)) == -inf:
            kept = others
    return list(kept)
