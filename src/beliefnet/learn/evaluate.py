"""How well a model fits cases that it has not seen."""

from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np

from beliefnet.core.errors import InputError, unknown_name
from beliefnet.core.progress import warn
from beliefnet.core.rows import Rows
from beliefnet.core.settings import settings
from beliefnet.core.text import Report, aligned, printable
from beliefnet.core.types import BLANK, Floats
from beliefnet.core.variable import Schema
from beliefnet.data.column import Column
from beliefnet.data.frames import numbers_in
from beliefnet.data.options import USUAL
from beliefnet.data.raw import RawTable, Weights
from beliefnet.data.series import to_series
from beliefnet.data.sources import Source, open_source
from beliefnet.learn.metrics import (
    CalibrationBin,
    Metrics,
    calibration,
    number_metrics,
    state_metrics,
)
from beliefnet.models.batches import chunk_marginals, describe_impossible_rows
from beliefnet.models.model import Model

_TITLES = {"auc": "AUC", "brier": "Brier score", "rmse": "RMSE", "mae": "MAE"}


@dataclass(frozen=True, repr=False)
class Evaluation(Report, Metrics):
    """`log_likelihood` is the mean over the cases. The metrics are of the rows that have a target.

    `baseline` holds those of always predicting the target's distribution with no evidence.
    """

    cases: float = 0.0
    log_likelihood: float = 0.0
    target: str | None = None
    baseline: Metrics | None = None
    calibration: list[CalibrationBin] = field(default_factory=list)
    folds: tuple["Evaluation", ...] = ()

    @property
    def total_log_likelihood(self) -> float:
        return self.cases * self.log_likelihood

    def to_dict(self) -> dict[str, Any]:
        result = vars(self) | {
            "total_log_likelihood": self.total_log_likelihood,
            "baseline": self.baseline and _present(asdict(self.baseline)),
            "calibration": [one._asdict() for one in self.calibration] or None,
            "folds": [fold.to_dict() for fold in self.folds] or None,
        }
        return _present(result)

    def __str__(self) -> str:
        folds = f" in {len(self.folds)} folds" if self.folds else ""
        lines = [
            f"Log-likelihood: {self.log_likelihood:.6g} a case, {self.cases:,.10g} cases{folds}"
        ]
        if self.baseline is not None:
            rows = [
                (
                    _TITLES.get(name, name.replace("_", " ")),
                    f"{getattr(self, name):.4g}",
                    f"{low:.4g}",
                )
                for name, low in _present(asdict(self.baseline)).items()
            ]
            heading = f"Predicting {printable(str(self.target))}:"
            lines += [heading, aligned([("", "model", "baseline"), *rows], "  ")]
        if self.calibration:
            rows = [(f"{p:.3f}", f"{o:.3f}", f"{n:,.0f}") for p, o, n in self.calibration]
            lines += ["Calibration:", aligned([CalibrationBin._fields, *rows], "  ")]
        return "\n".join(lines)


class Outcomes(NamedTuple):
    """Row by row. The last three are empty with no target."""

    weights: Floats
    log_likelihoods: Floats
    truth: Floats  # the target's code or number; NaN where it is blank
    predicted: Floats
    baseline: Floats

    @property
    def has_truth(self) -> bool:
        """Whether any row that counts shows the target."""
        return bool(len(self.truth) and self.weights[~np.isnan(self.truth)].any())

    @classmethod
    def joined(cls, parts: list["Outcomes"]) -> "Outcomes":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def evaluate(
    model: Model,
    cases: Any,
    target: str | None = None,
    *,
    weights: Any = None,
    unknown: str = "error",
    threads: int | None = None,
) -> Evaluation:
    """The log-likelihood of the cases and, for a target, the quality of its predictions.

    `weights` says how many cases each row stands for: a column's name, or a number for each row.
    """
    if not isinstance(model, Model):
        raise InputError(f"evaluate takes a network or a mixture, not {model!r}.")
    with settings(threads):
        names = [*(column.name for column in model.about.columns), *model.schema.names]
        opened = open_source(cases, USUAL, list(dict.fromkeys(names)), keeps_empty_rows=True)
        outcomes = outcomes_of(model, opened, target, unknown)
        weighted = outcomes._replace(weights=row_weights(opened, weights, len(outcomes.weights)))
        return summarise(weighted, model, target)


def row_weights(table: Source, given: Any, length: int) -> Floats:
    """Checked as a learner checks them."""
    if given is None:
        return np.ones(length)
    weights: Weights
    if isinstance(given, str):
        if given not in table.names:
            raise unknown_name("column", given, table.names)
        raw = RawTable(table, [given])
        weights = raw.coder(Column(given, "continuous"))
    elif hasattr(given, "__len__") and len(given) == length:
        raw, weights = RawTable(table, []), numbers_in(to_series(given).alias("weights"))
    else:
        raise InputError(f"weights must be a column's name or {length:,} numbers.")
    return np.concatenate([rows.weights for rows in raw.code(Schema([]), [], weights)])


def outcomes_of(model: Model, cases: Any, target: str | None, unknown: str) -> Outcomes:
    index = None if target is None else model.schema.index(target)
    outcomes = Outcomes.joined(model.records(cases, unknown).map(_chunk_outcomes, model, index))
    if message := describe_impossible_rows(outcomes.log_likelihoods):
        warn(message)
    return outcomes


def summarise(outcomes: Outcomes, model: Model, target: str | None) -> Evaluation:
    counted = outcomes.weights > 0
    if not counted.any():
        raise InputError("There are no cases to evaluate.")
    weights = outcomes.weights[counted]
    fit = {
        "cases": float(weights.sum()),
        "log_likelihood": float(np.average(outcomes.log_likelihoods[counted], weights=weights)),
    }
    if target is None:
        return Evaluation(**fit)  # type: ignore[arg-type]
    if not outcomes.has_truth:
        raise InputError(f"No row has a value of {target!r} to compare the predictions with.")
    known = counted & ~np.isnan(outcomes.truth)
    truth, weights = outcomes.truth[known], outcomes.weights[known]
    is_discrete = bool(model.states(target))
    measure = state_metrics if is_discrete else number_metrics
    return Evaluation(
        **asdict(measure(truth, outcomes.predicted[known], weights)),
        **fit,  # type: ignore[arg-type]
        target=target,
        baseline=measure(truth, outcomes.baseline[known], weights),
        calibration=calibration(truth, outcomes.predicted[known], weights) if is_discrete else [],
    )


def _chunk_outcomes(rows: Rows, model: Model, target: int | None) -> Outcomes:
    log_likelihoods = model.engine.row_log_likelihoods(rows)
    if target is None:
        return Outcomes(rows.weights, log_likelihoods, np.empty(0), np.empty(0), np.empty(0))
    masked = Rows(rows.codes.copy(), rows.numbers.copy(), rows.weights, rows.start)
    slot = model.schema.slots[target]
    if model.schema[target].is_continuous:
        truth, masked.numbers[slot] = rows.numbers[slot], np.nan
    else:
        truth = np.where(rows.codes[slot] == BLANK, np.nan, rows.codes[slot])
        masked.codes[slot] = BLANK
    prior = chunk_marginals(Rows.blank(model.schema, 1), model, target)
    predicted = chunk_marginals(masked, model, target)
    return Outcomes(rows.weights, log_likelihoods, truth, predicted, prior.repeat(len(rows), 0))


def _present(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
