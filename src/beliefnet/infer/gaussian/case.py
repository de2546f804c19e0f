"""One case's evidence in a mixed network, and the beliefs about its continuous variables."""

from collections.abc import Iterator
from functools import cached_property
from math import inf, prod

import numpy as np

from beliefnet.core.engine import Normals
from beliefnet.core.parallel import parallel_map
from beliefnet.core.rows import Evidence, Rows
from beliefnet.core.types import Codes, Floats, Indexes
from beliefnet.infer.gaussian.densities import Densities, listed
from beliefnet.infer.gaussian.parts import Parts
from beliefnet.infer.gaussian.pieces import Pieces, check_cost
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
        system, numbers = self._system, self.evidence.numbers
        is_blank = np.isnan(numbers[targets])
        shown = targets[~is_blank]
        ones, zeros = np.ones((len(shown), 1)), np.zeros((len(shown), 1))
        found = dict(
            zip(shown.tolist(), map(Normals, ones, numbers[shown, None], zeros), strict=True)
        )
        if not is_blank.any():
            return found
        groups, plans = self._groups(targets[is_blank]), []
        rows = None  # the plans share them, or memory would grow as groups x nodes
        for block in system.blocks(groups.max() + 1):
            wanted = groups == np.arange(block.start, block.stop)[:, None]
            if rows is None or len(rows) != len(wanted):
                rows = self._rows(self.evidence.codes[:, None].repeat(len(wanted), axis=1))
            plans.append(Pieces(system, rows, wanted, wanted_only=True))
        check_cost(plans, with_normals=True)
        scopes = [pieces.scope(piece).tolist() for pieces in plans for piece in pieces.scoped]
        joints, log_evidence = list[Floats](), 0.0
        if scopes:
            joints, log_evidence = self._parts.discrete.joints(self.evidence, scopes, self.extra)
        if log_evidence == -inf:
            joints = [np.full(joint.shape, 1 / joint.size) for joint in joints]
        left = iter(joints)
        for pieces in plans:
            found |= pieces.mixtures([next(left) for _ in pieces.scoped])
        return found

    def conditionals(self, codes: Codes, targets: Indexes) -> tuple[Floats, Floats, Floats, Floats]:
        """`Pieces.normals` of the targets, for each column of discrete states."""
        pieces = Pieces(self._system, self._rows(codes), self._system.flags(targets))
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
            return self._parts.discrete.posteriors(self.evidence, extra)

        return Densities.of(self.pieces, posteriors)

    def _rows(self, codes: Codes) -> Rows:
        count = codes.shape[1]
        return Rows(codes, self.evidence.numbers[:, None].repeat(count, axis=1), np.ones(count))

    def _groups(self, targets: Indexes) -> Indexes:
        """By node, -1 or a number for the targets that depend on the same blank discrete ones."""
        arcs, groups = self._system.arcs, np.full(len(self._system), -1)
        groups[targets] = 0
        blank = np.unique(arcs.parents[self.evidence.codes[arcs.parents] < 0])
        if prod(arcs.sizes[blank].tolist()) > _FEW_CELLS:
            masks, numbers = dict(self._masks()), dict[int, int]()
            groups[targets] = [numbers.setdefault(masks[t], len(numbers)) for t in targets.tolist()]
        return groups[arcs.slots]

    def _masks(self) -> Iterator[tuple[int, int]]:
        """Each blank continuous slot with its scope, one bit a variable."""
        system, arcs, pieces = self._system, self._system.arcs, self.pieces
        masks = dict.fromkeys(pieces.nodes(0).tolist(), 0)
        for piece in pieces.scoped:
            mask = sum(1 << variable for variable in pieces.scope(piece).tolist())
            masks |= dict.fromkeys(pieces.nodes(piece).tolist(), mask)
        is_blank = np.isnan(self.evidence.numbers[arcs.slots]).tolist()
        is_open = (self.evidence.codes[arcs.parents] < 0).tolist()
        parents, starts = arcs.parents.tolist(), arcs.parent_starts.tolist()
        for node in np.flatnonzero(is_blank).tolist():
            if node not in masks:
                own = range(starts[node], starts[node + 1])
                masks[node] = sum(1 << parents[arc] for arc in own if is_open[arc])
                for regressor in system.regressors[node]:
                    masks[node] |= masks[regressor] if is_blank[regressor] else 0
            yield system.slots[node], masks[node]
