"""One mixture: structure search on each component's share of the cases, between steps of EM."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from beliefnet.core.parallel import parallel_map
from beliefnet.core.rows import Rows
from beliefnet.core.types import Floats, Structure
from beliefnet.data.cases import Cases
from beliefnet.learn.em.completion import complete, observed
from beliefnet.learn.em.loop import Stopping
from beliefnet.learn.em.starts import first_estimates
from beliefnet.learn.em.structural import learn_network
from beliefnet.learn.estimate import leaf_priors
from beliefnet.learn.graphs.arcs import random_order
from beliefnet.learn.graphs.features import Features
from beliefnet.learn.graphs.grow import forest_growth, grow_within, suits_forest, table_structure
from beliefnet.learn.graphs.trees import grow_forest
from beliefnet.learn.mixtures.blend import Blend, Component
from beliefnet.learn.mixtures.component import NetworkComponent
from beliefnet.learn.mixtures.seeds import Seeder
from beliefnet.learn.networks import network_of, nodes_for
from beliefnet.learn.problem import Problem, structure_of

_COMPILED_CELLS = 20_000_000  # rows x variables that a search reads
_OTHER_CELLS = 500_000
_FEWEST_ROWS = 2000
_LEAST_MEMBERSHIP = 0.02  # of a row that a component's search reads
_EFFORT = 0.1  # of a lone network's search; later searches only descend from the last
_COMPLETIONS = 2000  # a smaller share is completed several times over
_MOST_COPIES = 5
_EM_STEPS = 4  # between two searches
SETTLED = 1e-4  # nats a case


@dataclass(frozen=True, eq=False)
class Stage:
    """A mixture after a search, with what the next search starts from."""

    blend: Blend
    frames: list[Structure]  # the arcs that set each component's order
    memberships: Floats  # components x rows, as the search saw them
    seed: int
    searches_orders: bool  # or draws them at random

    def without_unused(self, weights: Floats) -> "Stage":
        """Without the components that hold less than half a case."""
        sizes = self.memberships @ weights
        used = np.flatnonzero(sizes >= 0.5 * min(weights.min(), sizes.max(), 1)).tolist()
        components = [self.blend.components[index] for index in used]
        memberships = self.memberships[used]
        blend = Blend.of(components, sizes[used], self.blend.prior_sizes[used])
        frames = [self.frames[index] for index in used]
        return replace(self, blend=blend, frames=frames, memberships=memberships)


def _is_plain(problem: Problem) -> bool:
    return not len(problem.schema.continuous) and suits_forest(problem)


def _is_compiled(problem: Problem, has_blanks: bool) -> bool:
    """Whether components can be `Forest`s."""
    return _is_plain(problem) and problem.local == "tree" and not has_blanks


class MixtureSearch:
    """On rows in memory. Each call takes the weights to use, so that cases can be held out."""

    def __init__(self, problem: Problem, rows: Rows) -> None:
        self.problem, self.rows = problem, rows
        seen = observed(rows)
        self.has_blanks, self.has_hidden = not seen.all(), not seen.any(1).all()
        self.features = Features.of_rows(rows, problem.schema)
        self.seeder = Seeder(rows, self.features)
        self.may_draw_orders = _is_plain(problem) and problem.local != "table"
        self.is_compiled = _is_compiled(problem, self.has_blanks)

    @classmethod
    def of(cls, problem: Problem, cases: Cases) -> "MixtureSearch":
        """On all the rows, or on as many as the search can afford."""
        is_compiled = _is_compiled(problem, bool(cases.blank_weights.any()))
        cells = (_COMPILED_CELLS if is_compiled else _OTHER_CELLS) * max(problem.effort, 1)
        rows = cases.sample(max(int(cells / len(problem.schema)), _FEWEST_ROWS), problem.seed)
        return cls(problem, rows.take(rows.weights > 0))

    def first(
        self, weights: Floats, memberships: Floats, seed: int, searches_orders: bool
    ) -> Stage:
        return self._searched(weights, memberships, None, seed, searches_orders)

    def fresh(self, weights: Floats, size: int, seed: int, searches_orders: bool) -> Stage:
        memberships = self.seeder.memberships(weights, size, np.random.default_rng(seed))
        return self.first(weights, memberships, seed, searches_orders)

    def following(self, stage: Stage, weights: Floats, steps: int = _EM_STEPS) -> Stage:
        """Some steps of EM, and then a search on the statistics that the mixture expects."""
        blend = stage.blend
        if steps:
            stopping = Stopping(SETTLED * weights.sum(), steps, self.problem.deadline)
            run = blend.fitted(
                Cases(self.problem.schema, [self.rows.reweighted(weights)]), stopping
            )
            if run.stopped_early:
                self.problem.stops.append("EM was stopped")
            blend = run.model
        memberships = blend.memberships(self.rows)[0]
        before = replace(stage, blend=blend)
        return self._searched(weights, memberships, before, stage.seed, stage.searches_orders)

    def _searched(
        self, weights: Floats, memberships: Floats, before: Stage | None, seed: int, searches: bool
    ) -> Stage:
        kept = memberships * (memberships >= np.minimum(_LEAST_MEMBERSHIP, memberships.max(0)))
        shares = kept * (weights / kept.sum(0))
        sizes = shares.sum(1)
        shares[sizes < 1e-6] = weights * (1e-6 / weights.sum())  # an unused one stays valid

        def search(index: int) -> tuple[Component, Structure]:
            problem = replace(self.problem, seed=seed * len(shares) + index)
            if before is None:
                return self._component(problem, shares[index], searches, None, None)
            earlier = before.blend.components[index], before.frames[index]
            return self._component(problem, shares[index], searches, *earlier)

        found = parallel_map(search, range(len(shares)))
        blend = Blend.of([component for component, _ in found], sizes, np.ones(len(sizes)))
        return Stage(blend, [frame for _, frame in found], memberships, seed, searches)

    def _component(
        self,
        problem: Problem,
        weights: Floats,
        searches_orders: bool,
        earlier: Component | None,
        start: Structure | None,
    ) -> tuple[Component, Structure]:
        frame: Structure = ((),) * len(problem.schema)
        if searches_orders or not self.is_compiled:
            cases = self._completed(problem, weights, earlier)
        if searches_orders:
            effort = problem.effort * _EFFORT * (start is None)
            frame = table_structure(replace(problem, effort=effort), cases, start)
        if problem.local == "table":
            return NetworkComponent.of_tables(problem, frame, cases), frame
        order = random_order(self.problem, frame, np.random.default_rng(problem.seed))
        if self.is_compiled:
            growth = forest_growth(problem, frame)
            return grow_forest(self.features, weights, order, growth, self._base), frame
        return NetworkComponent.of_grown(problem, grow_within(problem, cases, frame, order)), frame

    def _completed(self, problem: Problem, weights: Floats, earlier: Component | None) -> Cases:
        """A component's share of the rows, with blanks drawn from its posterior."""
        rows = self.rows.reweighted(weights).take(weights > 0)
        cases = Cases(problem.schema, [rows])
        if not self.has_blanks:
            return cases
        if isinstance(earlier, NetworkComponent):
            network = earlier.network
        elif self.has_hidden:
            network = learn_network(
                replace(problem, local="table", effort=problem.effort * _EFFORT), cases
            )
        else:
            nodes = nodes_for(problem, structure_of(problem.expected))
            started = first_estimates(nodes, leaf_priors(problem.prior, nodes), cases)
            network = network_of(problem.schema, started)
        copies = np.clip(_COMPLETIONS / cases.total, 1, _MOST_COPIES)
        return cases.derive(complete, network, copies, problem.seed)

    @cached_property
    def _base(self) -> Floats:
        """Every variable's probabilities in the whole table."""
        sizes, weights = self.features.sizes, self.rows.weights
        return (self.features.state_counts(weights) + np.repeat(1 / sizes, sizes)) / (
            weights.sum() + 1
        )
