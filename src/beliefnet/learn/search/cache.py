"""The scored families that all searches share, within a memory bound."""

from math import log

import numpy as np

from beliefnet.core.errors import LimitError
from beliefnet.core.limits import MAX_TABLE_CELLS
from beliefnet.core.types import Flags, Floats, Indexes, Structure
from beliefnet.kernels.family_cache import (
    MENTION_WORDS,
    Directory,
    Graph,
    choose_neighbours,
    enter,
    fill_slots,
    store,
)
from beliefnet.learn.problem import Problem
from beliefnet.learn.scores.family import Families, grown, random_words
from beliefnet.learn.scores.network import NetworkScore

CACHE_BYTES = 150_000_000
MOST_REQUESTS = 1 << 12
_SCORED_AT_ONCE = 1 << 18  # families x variables
_BYTES_PER_MOVE = 16
_NO_LINES, _NONE = np.empty((0, 1), dtype=np.int64), np.empty(0, dtype=np.int64)


class FamilyCache:
    """Families are numbered; a network is an array with the family of each variable.

    No move adds an arc outside `candidates` (parents x children) or removes a required one, so
    whatever a search reaches obeys the rules.
    """

    def __init__(self, problem: Problem, score: NetworkScore, candidates: Flags | None = None):
        self.problem, self._score, self.tolerance = problem, score, score.tolerance
        self.scored = 0  # families, the forgotten ones too
        self._addable = (problem.allowed if candidates is None else candidates).T.copy()
        self._removable = np.ascontiguousarray(~problem.required.T)
        self._expected = np.ascontiguousarray(problem.expected.T)
        self._width = max(problem.max_parents, int(self._expected.sum(1).max())) + 2
        self._words = random_words(2, len(problem.schema))
        self.clear()

    def clear(self) -> None:
        """Forget every family; the numbers given out so far mean nothing afterwards."""
        self.size = self._widest = 0
        self._networks: dict[Structure, Indexes] = {}
        self.graph = Graph(
            np.empty(0),
            np.empty((0, self._width), dtype=np.int16),
            np.zeros(1, dtype=np.int64),
            np.empty((0, MENTION_WORDS), dtype=np.int64),
            np.empty(0, dtype=np.int32),
            np.empty(0),
            np.empty(0, dtype=np.int32),
            np.zeros(MOST_REQUESTS + 1, dtype=np.int64),
        )
        self._directory = Directory(self._words, _NONE, _NONE, np.empty(0, dtype=np.int32))

    def narrowed(self, candidates: Flags) -> "FamilyCache":
        """An empty cache that considers fewer arcs, so that each family costs less."""
        return FamilyCache(self.problem, self._score, candidates)

    def widen(self, candidates: Flags) -> None:
        """Consider these arcs too, in the families that are scored from now on."""
        self._addable |= candidates.T

    @property
    def work(self) -> float:
        """The steps of counting that its score has taken, for this cache or another."""
        return 0.0 if self._score.discrete is None else self._score.discrete.work

    @property
    def is_full(self) -> bool:
        moves = int(self.graph.first_moves[self.size])
        return self.size * (2 * self._width + 80) + moves * _BYTES_PER_MOVE > CACHE_BYTES

    def make_room(self, network: Indexes) -> None:
        """If the cache is full, keep only the families of `network`, renumbering it in place."""
        if self.is_full:
            structure = self.structure(network)
            self.clear()
            network[:] = self.network(structure)

    def network(self, structure: Structure) -> Indexes:
        if structure not in self._networks:
            network, parents = Families.of(range(len(structure)), [*map(sorted, structure)])
            assert parents.shape[1] <= self._width, "the structure breaks the limit on parents"
            self._find(parents, network)
            for child in np.flatnonzero(~np.isfinite(self.graph.scores[network])):
                raise LimitError(
                    f"The parents that {self.problem.schema.names[child]!r} must start with make "
                    f"a table of more than the limit of {MAX_TABLE_CELLS:,} cells."
                )
            self._networks[structure] = network
        return self._networks[structure].copy()

    def structure(self, network: Indexes) -> Structure:
        lines = self.graph.parents[network, : self._widest + 1].tolist()
        structure = tuple([tuple(line[: line.index(-1)]) for line in lines])
        self._networks[structure] = network.copy()
        return structure

    def scores(self, structure: Structure) -> Floats:
        """Of each family, with its share of the structure prior."""
        network = self.network(structure)
        return self.graph.scores[network]

    def better(self, one: Structure, other: Structure) -> Structure:
        """`one`, unless `other` scores higher."""
        gain = self.scores(other).sum() - self.scores(one).sum()
        return other if gain > self.tolerance else one

    def additions(self, network: Indexes, most: int) -> tuple[Indexes, Indexes, Floats]:
        """The parents, children and gains of the additions in each family's `most` best moves."""
        starts = self.graph.first_moves[network]
        lengths = np.minimum(self.graph.first_moves[network + 1] - starts, most)
        children = np.repeat(np.arange(len(network)), lengths)
        moves = np.arange(len(children)) + (starts - np.cumsum(lengths) + lengths)[children]
        adds = self.graph.variables[moves] >= 0
        moves = moves[adds]
        return self.graph.variables[moves].astype(np.int64), children[adds], self.graph.gains[moves]

    def serve(self) -> bool:
        """Score the families that a search has requested; false if there were none."""
        if not self.graph.requests[0]:
            return False
        self._find(_NO_LINES, _NONE)
        return True

    def _find(self, parents: Indexes, found: Indexes) -> None:
        self._reserve_families(self.size + len(parents) + int(self.graph.requests[0]) + 1)
        end = enter(self.graph, self._directory, self.size, parents, found)
        most = max(_SCORED_AT_ONCE // len(self._addable), 1)
        while self.size < end:
            self._score_new(min(self.size + most, end))

    def _score_new(self, end: int) -> None:
        directory, first, problem = self._directory, self.size, self.problem
        wanted = np.empty((end - first, len(self._addable)), dtype=np.bool_)
        rules = self._addable, self._removable, problem.max_parents
        width = choose_neighbours(self.graph, directory, first, *rules, wanted)
        self._widest = max(self._widest, width)
        parents = self.graph.parents[first:end, : width + 1].astype(np.int64)
        families = Families(directory.children[first:end], parents)
        scores = self._score.neighbours(families, wanted)
        self._reserve_moves(self.graph.first_moves[first] + np.count_nonzero(wanted))
        prior = self._expected, log(problem.kappa)
        store(self.graph, directory, first, scores, wanted, *prior, self.tolerance)
        self.scored += end - self.size
        self.size = end

    def _reserve_families(self, count: int) -> None:
        graph, directory = self.graph, self._directory
        if count <= len(graph.scores):
            return
        room = max(2 * count, 1 << 12)
        self.graph = graph._replace(
            scores=grown(graph.scores, room),
            parents=grown(graph.parents, room),
            first_moves=grown(graph.first_moves, room + 1),
            mentions=grown(graph.mentions, room),
        )
        keys, children = grown(directory.keys, room), grown(directory.children, room)
        slots = np.full(2 << (room - 1).bit_length(), -1, dtype=np.int32)
        fill_slots(slots, keys, 0, self.size)
        self._directory = Directory(self._words, keys, children, slots)

    def _reserve_moves(self, count: int) -> None:
        graph = self.graph
        if count > len(graph.gains):
            room = max(count + count // 2, 1 << 16)
            self.graph = graph._replace(
                variables=grown(graph.variables, room),
                gains=grown(graph.gains, room),
                targets=grown(graph.targets, room),
            )
