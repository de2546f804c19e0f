"""A network of decision trees over discrete variables, held in a few flat arrays."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from beliefnet.core.rows import Rows
from beliefnet.core.types import Floats, Indexes
from beliefnet.core.variable import Schema
from beliefnet.kernels.forest import Splits, add_counts, add_log_likelihoods
from beliefnet.local.branching import Branching, Test
from beliefnet.local.decision_graph import DecisionGraph
from beliefnet.local.leaves import Categorical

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
        counts, scratch = np.zeros(len(self.counts)), np.empty(len(rows), dtype=np.int16)
        layout = self.splits, self.sizes, self.cell_starts
        add_counts(rows.codes, *layout, counted, rows.weights[counted], scratch, counts)
        return counts

    def refitted(self, statistics: Floats) -> "Forest":
        return replace(self, counts=statistics)

    def log_prior(self, statistics: Floats) -> float:
        return float((self.priors * np.log(self.probabilities)).sum())

    def by_node(self, cells: Floats) -> list[Floats]:
        """`counts`, `priors` or `probabilities` as leaves x states for each variable."""
        starts, sizes = self.cell_starts.tolist(), self.sizes.tolist()
        return [cells[starts[i] : starts[i + 1]].reshape(-1, sizes[i]) for i in range(len(sizes))]

    def nodes(self, schema: Schema) -> list[DecisionGraph]:
        starts, sources, variables, states = (array.tolist() for array in self.splits)
        nodes = []
        for child, probabilities in enumerate(self.by_node(self.probabilities)):
            own = slice(starts[child], starts[child + 1])
            parents = {v: position for position, v in enumerate(dict.fromkeys(variables[own]))}
            # A leaf that is split again later is reached through that later test.
            goes_to = [~leaf for leaf in range(len(probabilities))]
            tests = []
            for split in reversed(range(own.start, own.stop)):
                index, source, state = split - own.start, sources[split], states[split]
                stays, moves = goes_to[source], goes_to[index + 1]
                targets = [stays if state >= 0 else moves] * schema[variables[split]].size
                targets[max(state, ~state)] = moves if state >= 0 else stays
                tests.append(Test(parents[variables[split]], targets))
                goes_to[source] = index
            branching = Branching.of(tests[::-1], len(probabilities))
            tested = [schema[parent] for parent in parents]
            leaves = Categorical(probabilities)
            nodes.append(DecisionGraph.assemble(schema[child], tested, branching, leaves))
        return nodes
