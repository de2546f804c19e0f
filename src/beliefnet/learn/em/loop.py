"""The one EM loop: expected statistics, then the ordinary fit, until the objective settles."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from beliefnet.core.progress import progress
from beliefnet.models.about import Training

Model = TypeVar("Model")
Expected = TypeVar("Expected")

MOST_ITERATIONS = 500


@dataclass(frozen=True)
class Stopping:
    """EM has converged once a plain step raises the objective by at most `gain`, in nats."""

    gain: float
    iterations: int = MOST_ITERATIONS
    deadline: float | None = None  # on the clock of `time.monotonic`

    @property
    def is_overdue(self) -> bool:
        return self.deadline is not None and time.monotonic() > self.deadline


@dataclass(frozen=True)
class Run(Generic[Model, Expected]):
    """Where EM ended. `statistics` and `objective` are those of `model`."""

    model: Model
    statistics: Expected
    objective: float
    iterations: int = 0
    converged: bool = False
    stopped_early: bool = False  # by the deadline or Ctrl-C

    def training(self, **fields: Any) -> Training:
        """The record to keep with the model; `fields` are the rest of `Training`."""
        own = Training(
            stopped_early=self.stopped_early,
            iterations=self.iterations,
            objective=self.objective,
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
    run = Run(start, *expect(start))
    earlier, streak = start, 0
    try:
        with progress("Fitting by EM") as advance:
            while run.iterations < stopping.iterations and not run.converged:
                if stopping.is_overdue:
                    return replace(run, stopped_early=True)
                model = stepped = maximize(run.model, run.statistics)
                if extrapolate and streak > 1:
                    model = extrapolate(earlier, stepped, (streak - 1) / (streak + 2))
                statistics, objective = expect(model)
                if model is not stepped and not objective >= run.objective:
                    model, streak = stepped, 0
                    statistics, objective = expect(model)
                is_settled = not objective - run.objective > stopping.gain
                converged = is_settled and model is stepped
                run = Run(model, statistics, objective, run.iterations + 1, converged)
                earlier, streak = stepped, 0 if is_settled else streak + 1
                advance(1)
    except KeyboardInterrupt:
        return replace(run, stopped_early=True)
    return run
