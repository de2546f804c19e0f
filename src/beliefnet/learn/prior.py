"""A prior is imaginary data: `ess` cases that follow the expert's network, or are uniform."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from math import prod
from typing import Self

import numpy as np

from beliefnet.core.errors import InputError, LimitError
from beliefnet.core.rows import Evidence, Rows
from beliefnet.core.types import Flags, Floats, Structure
from beliefnet.core.variable import Schema
from beliefnet.data.cases import Cases
from beliefnet.learn.counting import count_families
from beliefnet.learn.expert import imagined_network, is_too_large, settled
from beliefnet.learn.gaussian.prior import GaussianPrior
from beliefnet.local.node import Node
from beliefnet.local.table import Table
from beliefnet.models.network import Network

Family = tuple[int, ...]

DEFAULT_ESS = 1.0  # with no expert's numbers
EXPERT_ESS = 10.0
_IMAGINED_CASES = 16_384
_MOST_KEPT_CELLS = 4_000_000
_WORTH_A_PASS = 4  # families


class Prior:
    """Prior counts for any family of `schema`, whose states must start with the expert's.

    `ess` defaults to the cases behind a learned network, else to `EXPERT_ESS` or `DEFAULT_ESS`.
    """

    gaussian: GaussianPrior | None = None  # set by `for_cases` where a variable is continuous

    def __init__(self, schema: Schema, expert: Network | None = None, ess: float | None = None):
        self.schema = schema
        self.expert = None if expert is None else settled(expert, schema)
        nodes = () if self.expert is None else self.expert.nodes
        self.informed: Flags = np.zeros(len(schema), dtype=np.bool_)  # the expert gave numbers
        parents: list[tuple[int, ...]] = [()] * len(schema)
        self.kept: dict[int, Node] = {}  # short forms too large for a table: their arcs stay
        for node in nodes:
            child = schema.index(node.name)
            parents[child] = tuple(map(schema.index, node.all_parents))
            if schema.sizes[child] and not schema.sizes[list(parents[child])].all():
                raise InputError(
                    f"{node.name!r} is read as discrete, but the given network gives it a "
                    "continuous parent. Give that parent bins too."
                )
            stated = node.stated_rows().any() if isinstance(node, Table) else node.has_numbers
            self.informed[child] = stated
            if not node.variable.is_continuous and is_too_large(node, schema):
                self.kept[child] = node
        self.structure: Structure = tuple(parents)
        self.is_default = ess is None and not self.informed.any()
        if ess is None and expert is not None and self.informed.any():
            ess = expert.cases_seen or EXPERT_ESS
        self.ess = DEFAULT_ESS if ess is None else float(ess)
        # The expert's weight says nothing of a variable that the expert gave no numbers for.
        unknown = min(self.ess, DEFAULT_ESS) if self.informed.any() else self.ess
        self.child_ess: Floats = np.where(self.informed, self.ess, unknown)
        self._joints: dict[Family, Floats] = {}
        self._kept_cells = 0

    @classmethod
    def for_cases(
        cls, cases: Cases, expert: Network | None = None, ess: float | None = None
    ) -> Self:
        """The prior of both kinds of variable; that of continuous ones needs the cases' scales."""
        prior = cls(cases.schema, expert, ess)
        if len(cases.schema.continuous):
            whole = None
            if prior.expert is not None and prior.informed.any():
                whole = imagined_network(prior.expert, cases.schema)
            prior.gaussian = GaussianPrior(cases, prior.ess, whole)
        return prior

    @cached_property
    def network(self) -> Network | None:
        """What the imaginary discrete cases follow, by slot; None where they are uniform."""
        if self.expert is None or not self.informed[self.schema.discrete].any():
            return None
        discrete = Schema(self.schema[position] for position in self.schema.discrete)
        return imagined_network(self.expert, discrete)

    def counts(self, child: int, parents: Sequence[int]) -> Floats:
        """ess x P(parents, child), with axes `(*parents, child)`."""
        return self.family_counts([(*parents, child)])[0]

    def family_counts(self, families: Sequence[Sequence[int]]) -> list[Floats]:
        """`counts` of many `(*parents, child)` at once, which is much faster."""
        if self.network is None:
            shapes = (self.schema.sizes[list(family)].tolist() for family in families)
            return [
                np.full(shape, self.child_ess[family[-1]] / prod(shape))
                for family, shape in zip(families, shapes, strict=True)
            ]
        known, weights = self._known_joints(families), self.child_ess.tolist()
        return [weights[family[-1]] * known[tuple(family)] for family in families]

    def region_counts(self, child: int, region: Mapping[int, Flags]) -> Floats:
        """ess x P(region, child); the region gives the states that some variables may take."""
        size = self.schema[child].size
        if self.network is None:
            share = prod(float(np.mean(states)) for states in region.values())
            return np.full(size, self.child_ess[child] * share / size)
        slots = self.schema.slots
        likelihoods = {int(slots[v]): np.asarray(states, float) for v, states in region.items()}
        evidence = replace(Evidence.none(self.network.schema), likelihoods=likelihoods)
        posterior, log_evidence = self.network.engine.joint(evidence, [int(slots[child])])
        return self.child_ess[child] * np.exp(log_evidence) * posterior

    @cached_property
    def imagined_rows(self) -> Rows:
        """A fixed sample of `network`, for prior counts that may be rough but must be quick."""
        assert self.network is not None
        evidence = Evidence.none(self.network.schema)
        return self.network.engine.draw(evidence, _IMAGINED_CASES, np.random.default_rng(0))

    def _infer(self, families: list[Family]) -> list[Floats]:
        assert self.network is not None
        slots, schema = self.schema.slots.tolist(), self.network.schema
        scopes = [[slots[member] for member in family] for family in families]
        try:
            return self.network.engine.joints(Evidence.none(schema), scopes)[0]
        except LimitError:  # estimate them, with one more case spread evenly to avoid zeros
            tables = count_families(self.imagined_rows, schema, scopes)
            return [(table + 1 / table.size) / (_IMAGINED_CASES + 1) for table in tables]

    def _known_joints(self, families: Sequence[Sequence[int]]) -> dict[Family, Floats]:
        """Families that differ only in their first member, as a search asks, share a pass."""
        known = self._joints
        alike: dict[Family, list[Family]] = {}
        for family in dict.fromkeys(map(tuple, families)):
            if family not in known:
                alike.setdefault(family[1:], []).append(family)
        batches = [batch for batch in alike.values() if len(batch) >= _WORTH_A_PASS]
        others = [one for batch in alike.values() if len(batch) < _WORTH_A_PASS for one in batch]
        for batch in filter(None, [*batches, others]):
            joints = self._infer(batch)
            known.update(zip(batch, joints, strict=True))
            self._kept_cells += sum(joint.size + 32 for joint in joints)
        if self._kept_cells > _MOST_KEPT_CELLS:
            self._joints, self._kept_cells = {}, 0
        return known
