"""Everything that a search needs beside the cases, in positions."""

import time
from dataclasses import dataclass, field
from functools import cached_property
from math import log
from typing import Any

import numpy as np

from beliefnet.core.types import Flags, Structure
from beliefnet.core.variable import Schema
from beliefnet.learn.prior import Prior

MOST_PARENTS = 32  # that a search gives one variable


@dataclass(frozen=True, eq=False)
class Problem:
    """Matrices are parents x children. `allowed` adds what no network can hold to `forbidden`."""

    schema: Schema
    prior: Prior
    forbidden: Flags
    required: Flags
    max_parents: int = MOST_PARENTS
    kappa: float = 1.0
    score: str = "bdeu"  # never "auto"
    is_prior_default: bool = False  # the user chose neither score nor ess, and gave no numbers
    search: str = "orders"  # never "auto"
    local: str = "table"
    target: int | None = None
    orders: int | None = None
    seed: int = 0
    effort: float = 1.0
    deadline: float | None = None  # on the clock of time.monotonic
    stops: list[str] = field(default_factory=list)  # why searches ended early; copies share it

    @classmethod
    def unruled(cls, prior: Prior) -> "Problem":
        nothing = np.zeros((len(prior.schema),) * 2, dtype=np.bool_)
        return cls(prior.schema, prior, nothing, nothing, score="bde")

    @cached_property
    def allowed(self) -> Flags:
        """The arcs that a result may hold."""
        allowed = ~(self.forbidden | self.required.T)
        np.fill_diagonal(allowed, False)
        allowed[np.ix_(self.schema.continuous, self.schema.discrete)] = False
        return allowed

    @cached_property
    def expected(self) -> Flags:
        """The arcs that cost nothing: the expert's and the required ones."""
        return arc_matrix(self.prior.structure) | self.required

    def log_structure_prior(self, structure: Structure) -> float:
        """log kappa for each arc added to the expected ones or dropped; a reversal is both."""
        return log(self.kappa) * int((arc_matrix(structure) != self.expected).sum())

    @property
    def stopped_early(self) -> bool:
        """Whether the time limit or Ctrl-C has cut a search short."""
        return bool(self.stops)

    def must_stop(self) -> bool:
        if not self.stops and self.deadline is not None and time.monotonic() > self.deadline:
            self.stops.append("time limit")
        return self.stopped_early

    def __getstate__(self) -> dict[str, Any]:
        """Another machine has another clock, so the deadline travels as the time left."""
        return {**self.__dict__, "deadline": self.deadline and self.deadline - time.monotonic()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        left = state["deadline"]
        self.__dict__.update(state, deadline=None if left is None else left + time.monotonic())


def arc_matrix(structure: Structure) -> Flags:
    """Parents x children."""
    arcs = np.zeros((len(structure),) * 2, dtype=np.bool_)
    children = [child for child, parents in enumerate(structure) for _ in parents]
    arcs[[parent for parents in structure for parent in parents], children] = True
    return arcs


def structure_of(arcs: Flags) -> Structure:
    parents: list[list[int]] = [[] for _ in arcs]
    for parent, child in np.argwhere(arcs).tolist():
        parents[child].append(parent)
    return tuple(map(tuple, parents))
