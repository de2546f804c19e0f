"""The protocol between a model and its inference engine, in positions and codes."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from beliefnet.core.moments import Statistics
from beliefnet.core.rows import Evidence, Rows
from beliefnet.core.types import Codes, Floats, Indexes
from beliefnet.core.variable import Schema


class Normals(NamedTuple):
    """The belief about a continuous variable: a mixture of normals, some perhaps points."""

    weights: Floats
    means: Floats
    variances: Floats


class Marginals(NamedTuple):
    """`probabilities` holds every discrete variable's states end to end, in schema order.

    Only the targets' entries are meaningful. Estimates also carry standard errors, laid out alike.
    """

    log_evidence: float
    probabilities: Floats
    normals: dict[int, Normals]  # of continuous targets, by position
    standard_errors: Floats | None = None
    mean_errors: dict[int, float] | None = None


class Assignment(NamedTuple):
    """A column of `Rows`, with the evidence filled in and BLANK or NaN where summed out."""

    codes: Codes
    numbers: Floats
    log_joint: float
    component: int | None = None


class Engine(Protocol):
    """Exact unless named otherwise, and safe to share between threads.

    Impossible evidence is not an error here, because a mixture's other components may allow it:
    its log probability is -inf, and what comes with it is finite and meaningless. A job past the
    memory limit raises `LimitError`. Calls on rows ignore their weights.
    """

    schema: Schema

    def log_evidence(self, evidence: Evidence) -> float: ...

    def marginals(self, evidence: Evidence, targets: Indexes) -> Marginals: ...

    def estimated_marginals(
        self, evidence: Evidence, targets: Indexes, samples: int, rng: np.random.Generator
    ) -> Marginals: ...

    def joint(self, evidence: Evidence, targets: Sequence[int]) -> tuple[Floats, float]:
        """P(targets | evidence), an axis for each discrete target, and log P(evidence)."""

    def explanations(
        self, evidence: Evidence, over: Sequence[int] | None, top: int
    ) -> list[Assignment]:
        """Up to `top` possible assignments, best first; none if the evidence is impossible."""

    def draw(self, evidence: Evidence, count: int, rng: np.random.Generator) -> Rows:
        """Exact samples. Impossible evidence raises `ImpossibleEvidenceError`."""

    def row_log_likelihoods(self, rows: Rows) -> Floats: ...

    def row_marginals(self, rows: Rows, target: int) -> tuple[Floats, Floats]:
        """Rows x states (rows x 1 means if continuous), and each row's log-likelihood.

        The target is blank in every row.
        """

    def row_explanations(self, rows: Rows) -> tuple[Rows, Floats]:
        """Each row with its blanks filled by its best explanation, and that log joint."""


class NetworkEngine(Engine, Protocol):
    """What learning needs from the engine of one network."""

    def joints(
        self, evidence: Evidence, scopes: Sequence[Sequence[int]]
    ) -> tuple[list[Floats], float]:
        """`joint` of each of one or more scopes, in one pass where that is cheaper."""

    def derivatives(self, evidence: Evidence) -> list[Floats]:
        """d log P(evidence) / d each cell of each node's last factor; empty if it is continuous."""

    def expected_statistics(self, rows: Rows) -> tuple[list[Statistics], Floats]:
        """Each node's weighted statistics (see `local.leaves`), and each row's log-likelihood.

        Impossible rows add nothing.
        """

    def row_draws(self, rows: Rows, rng: np.random.Generator) -> Rows:
        """Each row with its blanks drawn from their posterior; approximate where too costly."""
