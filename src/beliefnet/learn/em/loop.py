"""The one EM loop: expected statistics, then the ordinary fit, until the objective settles."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import isfinite, isnan
from typing import Any, Generic, TypeVar

from beliefnet.core.progress import progress
from beliefnet.models.about import Training

Model = TypeVar("Model")
Expected = TypeVar("Expected")

MOST_ITERATIONS = 500
TOLERANCE = 1e-9  # nats a case
_BLIND_ITERATIONS = 20  # where the objective is unknown


@dataclass(frozen=True)
class Stopping:
    """EM has converged once a plain step raises the objective by at most `gain`, in nats."""

    gain: float
    iterations: int = MOST_ITERATIONS
    deadline: float | None = None  # on the clock of `time.monotonic`

    def times(self, cases: float) -> "Stopping":
        """For a table of so many cases, where `gain` was for one."""
        return replace(self, gain=self.gain * cases)

    @property
    def is_overdue(self) -> bool:
        return self.deadline is not None and time.monotonic() > self.deadline


@dataclass(frozen=True)
class Run(Generic[Model, Expected]):
    """Where EM ended. `statistics` and `objective` are those of `model`."""

    model: Model
    statistics: Expected
    objective: float  # NaN where some rows were too hard for it
    iterations: int = 0
    converged: bool = False
    stopped_early: bool = False  # by the deadline or Ctrl-C

    def training(self, **fields: Any) -> Training:
        """The record to keep with the model; `fields` are the rest of `Training`."""
        own = Training(
            stopped_early=self.stopped_early,
            iterations=self.iterations,
            objective=self.objective if isfinite(self.objective) else None,
            converged=self.converged,
        )
        return replace(own, **fields)


def run_em(
    start: Model,
    expect: Callable[[Model], tuple[Expected, float]],
    maximize: Callable[[Model, Expected], Model],
    stopping: Stopping,
    extrapolate: Callable[[Model, Model, float], Model] | None = None,
) -> Run[Model, Expected]:
    """Alternate `expect`, which also gives the model's objective, with `maximize`.

    `extrapolate(earlier, later, share)` is the model at `later + share * (later - earlier)`. With
    it, steps gather momentum, and start afresh whenever that would lower the objective.
    """
    return continue_em(Run(start, *expect(start)), expect, maximize, stopping, extrapolate)


def continue_em(
    run: Run[Model, Expected],
    expect: Callable[[Model], tuple[Expected, float]],
    maximize: Callable[[Model, Expected], Model],
    stopping: Stopping,
    extrapolate: Callable[[Model, Model, float], Model] | None = None,
) -> Run[Model, Expected]:
    """`run_em` from a model whose expected statistics are known."""
    earlier, streak = run.model, 0
    try:
        with progress("Fitting by EM") as advance:
            while run.iterations < stopping.iterations and not run.converged:
                if isnan(run.objective) and run.iterations >= _BLIND_ITERATIONS:
                    break
                if stopping.is_overdue:
                    return replace(run, stopped_early=True)
                model = stepped = maximize(run.model, run.statistics)
                if extrapolate and streak > 1:
                    model = extrapolate(earlier, stepped, (streak - 1) / (streak + 2))
                statistics, objective = expect(model)
                if model is not stepped and not objective >= run.objective:
                    model, streak = stepped, 0
                    statistics, objective = expect(model)
                gain = objective - run.objective
                converged = gain <= stopping.gain and model is stepped
                run = Run(model, statistics, objective, run.iterations + 1, converged)
                earlier, streak = stepped, streak + 1 if gain > stopping.gain else 0
                advance(1)
    except KeyboardInterrupt:
        return replace(run, stopped_early=True)
    return run
