"""A network of decision trees over discrete variables, held in a few flat arrays."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from beliefnet.core.rows import Rows
from beliefnet.core.types import Floats, Indexes
from beliefnet.core.variable import Schema
from beliefnet.kernels.forest import LANES, Splits, add_counts, add_log_likelihoods
from beliefnet.local.branching import Branching
from beliefnet.local.decision_graph import DecisionGraph
from beliefnet.local.leaves import Categorical

_NO_TESTS = Branching.of([], 1)
_BLOCK = 2048  # rows whose leaves and sums stay in the first-level cache


@dataclass(frozen=True, eq=False)
class Forest:
    """`counts` and `priors` hold each variable's leaves x states, from `cell_starts`."""

    sizes: Indexes
    splits: Splits
    counts: Floats
    priors: Floats

    @cached_property
    def cell_starts(self) -> Indexes:
        return np.concatenate([[0], np.cumsum(self.leaf_counts * self.sizes)])

    @property
    def leaf_counts(self) -> Indexes:
        return np.diff(self.splits.starts) + 1

    @cached_property
    def probabilities(self) -> Floats:
        widths = np.repeat(self.sizes, self.leaf_counts)
        pooled = self.counts + self.priors
        return pooled / np.repeat(np.add.reduceat(pooled, np.cumsum(widths) - widths), widths)

    def log_likelihoods(self, rows: Rows) -> Floats:
        """Of rows without blanks."""
        result, scratch = np.zeros(len(rows)), np.empty(_BLOCK, dtype=np.int16)
        logs = np.log(self.probabilities)
        add_log_likelihoods(
            rows.codes, self.splits, self.sizes, self.cell_starts, logs, scratch, result
        )
        return result

    def statistics(self, rows: Rows) -> Floats:
        counted = np.flatnonzero(rows.weights)
        counts, scratch = np.zeros(LANES * len(self.counts)), np.empty(len(rows), dtype=np.int16)
        layout = self.splits, self.sizes, self.cell_starts
        add_counts(rows.codes, *layout, counted, rows.weights[counted], scratch, counts)
        return counts.reshape(-1, LANES).sum(1)

    def refitted(self, statistics: Floats) -> "Forest":
        return replace(self, counts=statistics)

    def log_prior(self, statistics: Floats) -> float:
        return float((self.priors * np.log(self.probabilities)).sum())

    def by_node(self, cells: Floats) -> list[Floats]:
        """`counts`, `priors` or `probabilities` as leaves x states for each variable."""
        starts, sizes = self.cell_starts.tolist(), self.sizes.tolist()
        return [cells[starts[i] : starts[i + 1]].reshape(-1, sizes[i]) for i in range(len(sizes))]

    def nodes(self, schema: Schema) -> list[DecisionGraph]:
        offsets, targets = self._tests()
        starts, variables = self.splits.starts.tolist(), self.splits.variables.tolist()
        bounds, nodes = offsets[starts].tolist(), []
        for child, probabilities in enumerate(self.by_node(self.probabilities)):
            first, end = starts[child : child + 2]
            parents: dict[int, int] = {}
            branching = _NO_TESTS
            if end > first:
                tested = [parents.setdefault(one, len(parents)) for one in variables[first:end]]
                own = (
                    offsets[first : end + 1] - bounds[child],
                    targets[bounds[child] : bounds[child + 1]],
                )
                branching = Branching(np.array(tested), *own, len(probabilities))
            family = [schema.variables[parent] for parent in parents]
            nodes.append(
                DecisionGraph.assemble(schema[child], family, branching, Categorical(probabilities))
            )
        return nodes

    def _tests(self) -> tuple[Indexes, Indexes]:
        """Every split as a test of a `Branching`: where its targets start, and the targets."""
        starts, sources, variables, states = self.splits
        trees = np.repeat(np.arange(len(self.sizes)), np.diff(starts))
        numbers = np.arange(len(trees)) - starts[trees]
        # A leaf that is split later is reached through that later test.
        split_leaves = starts[trees] + trees + sources
        by_leaf = np.argsort(split_leaves, kind="stable")
        is_again = np.diff(split_leaves[by_leaf]) == 0
        stays = ~sources
        stays[by_leaf[:-1][is_again]] = numbers[by_leaf[1:][is_again]]
        first_tests = np.full(len(trees) + len(self.sizes), -1)
        leaves, firsts = np.unique(split_leaves, return_index=True)
        first_tests[leaves] = numbers[firsts]
        moves = first_tests[np.arange(len(trees)) + trees + 1]
        moves = np.where(moves >= 0, moves, ~(numbers + 1))
        offsets = np.concatenate([[0], np.cumsum(self.sizes[variables])])
        targets = np.repeat(np.where(states >= 0, stays, moves), self.sizes[variables])
        targets[offsets[:-1] + np.maximum(states, ~states)] = np.where(states >= 0, moves, stays)
        return offsets, targets
