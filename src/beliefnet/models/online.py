"""Filtering one step at a time."""

import numpy as np

from beliefnet.core.errors import ImpossibleEvidenceError, InputError
from beliefnet.core.types import Floats
from beliefnet.infer.dynamic.engine import Carried, DynamicEngine
from beliefnet.infer.dynamic.steps import ImpossibleStep, Steps
from beliefnet.models.findings import FindingReader, Given


class OnlineFilter:
    """The belief about one variable as steps arrive, in memory that does not grow.

    `steps` counts the steps so far, and `log_likelihood` is theirs.
    """

    def __init__(self, engine: DynamicEngine, findings: FindingReader, target: int) -> None:
        self._engine, self._findings, self._target = engine, findings, target
        self._carried: Carried | None = None
        self.steps, self.log_likelihood = 0, 0.0

    def update(self, given: Given = None) -> Floats:
        """Take the next step's observations, and return its row of `filter`.

        After an error the filter is as it was, so the step can be given again.
        """
        evidence = self._findings.read(given)
        if evidence.likelihoods:
            name = self._engine.parts.schema.names[next(iter(evidence.likelihoods))]
            raise InputError(f"A step takes one state of {name!r}, not a set or likelihoods.")
        step = Steps(evidence.codes[:, None], evidence.numbers[:, None], np.array([not self.steps]))
        if self._carried is None:
            carried = Carried(step)
        else:
            carried = Carried(self._carried.steps.extended(step), *self._carried[1:])
        try:
            belief, self.log_likelihood, self._carried = self._engine.advance(carried, self._target)
        except ImpossibleStep:
            raise ImpossibleEvidenceError(
                f"The observations at step {self.steps:,} are impossible after those before it."
            ) from None
        self.steps += 1
        return belief
