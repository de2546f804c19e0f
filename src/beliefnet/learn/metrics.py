"""How good predictions of one target are."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from beliefnet.core.types import Flags, Floats

_CALIBRATION_BINS = 10
_TIE = 12  # decimals; probabilities that differ by rounding alone rank equally


class CalibrationBin(NamedTuple):
    predicted: float
    observed: float
    cases: float


@dataclass(frozen=True)
class Metrics:
    """The first five are of a discrete target, the last two of a continuous one."""

    accuracy: float | None = None
    auc: float | None = None
    brier: float | None = None
    log_loss: float | None = None
    calibration_error: float | None = None
    rmse: float | None = None
    mae: float | None = None


def state_metrics(truth: Floats, predicted: Floats, weights: Floats) -> Metrics:
    """`truth` holds each row's code, and `predicted` is rows x states."""
    states = predicted.shape[1]
    is_true = truth[:, None] == np.arange(states)
    shares = weights / weights.sum()
    areas = [_auc(is_true[:, state], predicted[:, state], shares) for state in range(states)]
    defined = [area for area in areas if area is not None]
    squares = ((predicted - is_true) ** 2).sum(axis=1)
    with np.errstate(divide="ignore"):
        log_loss = -shares @ np.log(predicted[is_true])
    bins = calibration(truth, predicted, shares)
    return Metrics(
        accuracy=float(shares @ (predicted.argmax(axis=1) == truth)),
        auc=float(np.mean(defined)) if defined else None,
        brier=float(shares @ squares) / (2 if states == 2 else 1),
        log_loss=float(log_loss),
        calibration_error=sum(one.cases * abs(one.predicted - one.observed) for one in bins),
    )


def number_metrics(truth: Floats, predicted: Floats, weights: Floats) -> Metrics:
    errors = np.abs(predicted[:, 0] - truth)
    return Metrics(
        rmse=float(np.sqrt(np.average(errors**2, weights=weights))),
        mae=float(np.average(errors, weights=weights)),
    )


def calibration(truth: Floats, predicted: Floats, weights: Floats) -> list[CalibrationBin]:
    """Claimed against observed frequency: of the second of two states, else of the best state."""
    claimed = np.full(len(truth), 1) if predicted.shape[1] == 2 else predicted.argmax(axis=1)
    chances = predicted[np.arange(len(truth)), claimed]
    bins = np.minimum(chances * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(np.int64)
    sums = [np.bincount(bins, weights * line).tolist() for line in (chances, truth == claimed, 1)]
    return [
        CalibrationBin(expected / cases, observed / cases, cases)
        for expected, observed, cases in zip(*sums, strict=True)
        if cases > 0
    ]


def _auc(is_positive: Flags, scores: Floats, weights: Floats) -> float | None:
    """The chance that a positive row outranks a negative one; ties count half."""
    if is_positive.all() or not is_positive.any():
        return None
    _, ranks = np.unique(scores.round(_TIE), return_inverse=True)
    positives = np.bincount(ranks, weights * is_positive)
    negatives = np.bincount(ranks, weights * ~is_positive)
    beaten = np.cumsum(negatives) - negatives / 2
    return float(positives @ beaten / (positives.sum() * negatives.sum()))
