"""One case's evidence in a mixed network, and the beliefs about its continuous variables."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, partial
from math import prod

import numpy as np

from beliefnet.core.engine import Normals
from beliefnet.core.errors import LimitError
from beliefnet.core.parallel import parallel_map
from beliefnet.core.rows import Evidence, Rows
from beliefnet.core.types import Codes, Floats, Indexes
from beliefnet.infer.gaussian.densities import Densities, listed
from beliefnet.infer.gaussian.parts import Parts
from beliefnet.infer.gaussian.pieces import Pieces, check_cost, reported_map
from beliefnet.infer.likelihoods import Likelihood, RowLikelihoods

_FEW_CELLS = 32  # targets with no more combinations between them share one pass


class Case:
    """Variables are slots. The discrete engine takes `evidence` with `extra`."""

    def __init__(self, parts: Parts, evidence: Evidence) -> None:
        self._parts, self._system = parts, parts.system
        self.evidence = parts.inner_evidence(evidence)

    @cached_property
    def pieces(self) -> Pieces:
        return Pieces(self._system, self._rows(self.evidence.codes[:, None]))

    @cached_property
    def extra(self) -> list[Likelihood]:
        return listed(self._densities.tables, self._system.arcs.sizes)

    @property
    def constant(self) -> float:
        """What the discrete engine's logs lack."""
        return float(self._densities.constants[0])

    @property
    def points(self) -> float:
        return float(self._densities.points[0])

    def log_evidence(self) -> float:
        return self.constant + self._parts.discrete.log_evidence(self.evidence, self.extra)

    def normals(self, targets: Indexes) -> dict[int, Normals]:
        """Exact beliefs: a normal for each combination of the states that a target depends on."""
        groups = self._by_scope(targets)
        sizes = self._system.arcs.sizes
        cells = [min(prod(sizes[list(scope)].tolist()), 10**200) for scope in groups]
        counts = np.array([len(own) for own in groups.values()])
        check_cost(np.array(cells, dtype=np.float64), len(self._system), counts)
        found: dict[int, Normals] = {}
        for (scope, own), joint in zip(groups.items(), self._joints([*groups]), strict=True):
            found.update(zip(own, self._mixtures(np.array(own), scope, joint), strict=True))
        return found

    def conditionals(
        self, codes: Codes, targets: Indexes, wanted_only: bool = False
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """`Pieces.normals` of the targets, for each column of discrete states."""
        pieces = Pieces(self._system, self._rows(codes), self._system.flags(targets), wanted_only)
        means, variances, logs, points = pieces.normals()
        return means[targets], variances[targets], logs, points

    def completed(self, codes: Codes, rng: np.random.Generator | None = None) -> Floats:
        """The numbers for each column of discrete states: posterior draws, or else means."""
        system, count = self._system, codes.shape[1]
        numbers = self.evidence.numbers[:, None].repeat(count, axis=1)
        held = system.arcs.slots[self.pieces.held_nodes()]
        held = held[np.isnan(self.evidence.numbers[held])]
        if len(held):
            blocks = system.blocks(count)
            generators = [None] * len(blocks) if rng is None else rng.spawn(len(blocks))

            def solve(at: int) -> None:
                rows = self._rows(codes[:, blocks[at]])
                pieces = Pieces(system, rows, system.flags(held), wanted_only=True)
                numbers[held, blocks[at]] = pieces.completed(generators[at])[held]

            parallel_map(solve, range(len(blocks)))
        system.fill_forward(codes, numbers, rng)
        return numbers

    @cached_property
    def _densities(self) -> Densities:
        def posteriors(tables: RowLikelihoods) -> Floats:
            extra = listed(tables, self._system.arcs.sizes)
            found, _ = self._parts.discrete.posteriors(self.evidence, extra)
            return np.concatenate([table.ravel() for table in found])

        return Densities.of(self.pieces, posteriors)

    def _mixtures(self, targets: Indexes, scope: tuple[int, ...], joint: Floats) -> list[Normals]:
        cells = np.flatnonzero(joint)

        def solve(block: slice) -> tuple[Floats, Floats]:
            codes = self.evidence.codes[:, None].repeat(block.stop - block.start, axis=1)
            if scope:
                codes[list(scope)] = np.unravel_index(cells[block], joint.shape)
            return self.conditionals(codes, targets, wanted_only=True)[:2]

        solved = reported_map("Combinations of states", solve, self._system.blocks(len(cells)))
        means, variances = (np.hstack(lines) for lines in zip(*solved, strict=True))
        return list(map(partial(Normals, joint.ravel()[cells]), means, variances))

    def _rows(self, codes: Codes) -> Rows:
        count = codes.shape[1]
        return Rows(codes, self.evidence.numbers[:, None].repeat(count, axis=1), np.ones(count))

    def _joints(self, scopes: list[tuple[int, ...]]) -> list[Floats]:
        """The posterior over each scope; all in one pass where that fits."""
        discrete, sizes = self._parts.discrete, self._system.arcs.sizes
        if not any(scopes):
            return [np.ones(()) for _ in scopes]
        asked = [Likelihood(scope, np.zeros(sizes[list(scope)])) for scope in scopes]
        try:
            tables = discrete.posteriors(self.evidence, [*asked, *self.extra])[0][: len(asked)]
        except LimitError:
            tables = [discrete.joint(self.evidence, scope, self.extra)[0] for scope in scopes]
        return [table if table.any() else np.full(table.shape, 1 / table.size) for table in tables]

    def _by_scope(self, targets: Indexes) -> dict[tuple[int, ...], list[int]]:
        """The targets, grouped by the blank discrete variables on which their normals depend."""
        arcs = self._system.arcs
        blank = np.unique(arcs.parents[self.evidence.codes[arcs.parents] < 0])
        if not len(targets):
            return {}
        if prod(arcs.sizes[blank].tolist()) <= _FEW_CELLS:
            return {tuple(blank.tolist()): targets.tolist()}
        masks = dict(self._masks())
        groups = defaultdict[int, list[int]](list)
        for slot in targets.tolist():
            groups[masks.get(slot, 0)].append(slot)
        return {_members(mask): own for mask, own in groups.items()}

    def _masks(self) -> Iterator[tuple[int, int]]:
        """Each blank continuous slot with its scope, one bit a variable."""
        system, arcs, pieces = self._system, self._system.arcs, self.pieces
        masks = dict.fromkeys(pieces.nodes(0).tolist(), 0)
        for piece in pieces.scoped:
            mask = sum(1 << variable for variable in pieces.scope(piece).tolist())
            masks |= dict.fromkeys(pieces.nodes(piece).tolist(), mask)
        is_blank = np.isnan(self.evidence.numbers[arcs.slots]).tolist()
        for node in np.flatnonzero(is_blank).tolist():
            if node not in masks:
                parents = arcs.parents[arcs.parent_starts[node] : arcs.parent_starts[node + 1]]
                masks[node] = sum(
                    1 << v for v in parents[self.evidence.codes[parents] < 0].tolist()
                )
                for regressor in system.regressors[node]:
                    masks[node] |= masks[regressor] if is_blank[regressor] else 0
            yield system.slots[node], masks[node]


def _members(mask: int) -> tuple[int, ...]:
    found = []
    while mask:
        found.append(mask.bit_length() - 1)
        mask ^= 1 << found[-1]
    return tuple(found)
