"""Mixtures of several sizes, each judged on cases that it has not seen."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from beliefnet.core.types import Floats
from beliefnet.infer.shares import shares
from beliefnet.learn.em.loop import Stopping, run_em
from beliefnet.learn.mixtures.escapes import Escapes
from beliefnet.learn.mixtures.search import MixtureSearch, Stage

SIZES = (1, 2, 3, 4, 5, 6, 8, 11, 16, 22, 32, 48)
_PATIENCE = 2  # sizes in a row that gain nothing
_MOST_RANDOM = 5  # components of a random start, where the size is free
MOST_MERGED = 16
_FOLDS = 6
_MOST_FOLDS_USED = 3
_ENOUGH_HELD = 600  # cases; a table with fewer in a fold is judged on several
_MOST_ROUNDS = 12
_LEAST_GAIN = 1e-3  # nats a case
_WIDEST_GAP = 10.0  # nats; one outlying case must not make every difference look like chance
_STANDARD_ERRORS = 2.0  # by which a larger model must beat a smaller one


@dataclass(frozen=True, eq=False)
class Trial:
    stages: list[Stage]  # one for each fold
    rounds: int  # of EM and search that clearly helped, after the first search
    logs: Floats  # of the held-out rows, fold after fold
    is_fresh: bool  # started from clusters of independent variables

    @property
    def size(self) -> int:
        return len(self.stages[0].frames)

    @property
    def searches_orders(self) -> bool:
        return self.stages[0].searches_orders


class Trials:
    """`made` lists every trial so far."""

    def __init__(self, search: MixtureSearch) -> None:
        self.search, self.made = search, list[Trial]()
        weights = search.rows.weights
        self._rng = np.random.default_rng([search.problem.seed, _FOLDS])
        whole = np.floor(np.minimum(weights, 2.0**53)).astype(np.int64)
        folds = self._rng.multinomial(whole, [1 / _FOLDS] * _FOLDS).T.astype(np.float64)
        folds[self._rng.integers(_FOLDS, size=len(weights)), np.arange(len(weights))] += (
            weights - whole
        )
        used = int(
            np.clip(
                np.ceil(_ENOUGH_HELD * _FOLDS / max(weights.sum(), len(weights))),
                1,
                _MOST_FOLDS_USED,
            )
        )
        held = [fold for fold in folds if fold.any() and (weights > fold).any()][:used] or [weights]
        self._held = [search.rows.reweighted(fold).take(fold > 0) for fold in held]
        self._kept = [weights - fold if (weights > fold).any() else weights for fold in held]
        self._weights = np.concatenate([rows.weights for rows in self._held])

    def next_seed(self) -> int:
        return int(self._rng.integers(2**31))

    def score(self, trial: Trial) -> float:
        return self._mean(trial.logs)

    def is_better(self, logs: Floats, others: Floats) -> bool:
        """By more than chance, on the same held-out cases."""
        gaps = np.clip(logs - others, -_WIDEST_GAP, _WIDEST_GAP)
        gain = self._mean(gaps)
        error = np.sqrt(self._mean((gaps - gain) ** 2) / self._weights.sum())
        return bool(gain > max(_STANDARD_ERRORS * error, 1e-9)) and self._mean(logs - others) > 0

    def fresh(self, size: int, searches_orders: bool) -> Trial:
        seed = self.next_seed()
        stages = [self.search.fresh(own, size, seed, searches_orders) for own in self._kept]
        return self._run(stages, True)

    def escape(self, size: int | None) -> None:
        """Look for better optima of `size`, or of any small size, and for fewer components."""
        escapes, problem = Escapes(self.search), self.search.problem

        def run(starts: Iterable[Floats]) -> Trial:
            seed, pairs = self.next_seed(), zip(self._kept, starts, strict=True)
            return self._run([self.search.first(*pair, seed, True) for pair in pairs], False)

        before = max(self.score(trial) for trial in self.made if size or trial.size == 1)
        for count in [size] if size else range(2, _MOST_RANDOM + 1):
            for spanning_trees in (True, False):
                if problem.must_stop():
                    return
                seed = self.next_seed()
                run(escapes.from_random(own, count, seed, spanning_trees) for own in self._kept)
            before, earlier = max(map(self.score, self.made[-2:])), before
            if before < earlier + _LEAST_GAIN:
                break
        best = trial = self.best()
        if size:
            trial = self.fresh(size + min(size, 3), True)
        while (size or 1) < trial.size <= MOST_MERGED and not problem.must_stop():
            trial = run(map(escapes.merged, self._kept, trial.stages))
            if not size and self.is_better(best.logs, trial.logs):
                break
            best = max(best, trial, key=self.score)

    def _run(self, stages: list[Stage], is_fresh: bool) -> Trial:
        """Rounds of EM and search, for as long as they help the held-out cases."""
        trial = self._judged(stages, 0, is_fresh)
        can_improve = trial.size > 1 or self.search.has_blanks
        while can_improve and trial.rounds < _MOST_ROUNDS and not self.search.problem.must_stop():
            stages = list(map(self.search.following, trial.stages, self._kept))
            later = self._judged(stages, trial.rounds + 1, is_fresh)
            can_improve = self.is_better(later.logs, trial.logs)
            if self.score(later) > self.score(trial):
                trial = later if can_improve else replace(later, rounds=trial.rounds)
        self.made.append(trial)
        return trial

    def climb(self, searches_orders: bool) -> None:
        """Try ever more components until they stop helping."""
        best, idle = -np.inf, 0
        for size in SIZES:
            score = self.score(self.fresh(size, searches_orders))
            best, idle = max(best, score), 0 if score > best + _LEAST_GAIN else idle + 1
            is_spent = idle == _PATIENCE or size >= len(self.search.rows)
            if is_spent or self.search.problem.must_stop():
                return

    def best(self) -> Trial:
        """The best of the fewest components that the best of all does not clearly beat."""
        winner = max(self.made, key=self.score)
        close = [trial for trial in self.made if not self.is_better(winner.logs, trial.logs)]
        return min(close, key=lambda trial: (trial.size, -self.score(trial)))

    def stacked(self, trials: Sequence[Trial]) -> tuple[Floats, Floats]:
        """The weights of the collection that predicts best, and its held-out log-likelihoods."""
        logs = np.array([trial.logs for trial in trials])

        def blended(weights: Floats) -> tuple[Floats, Floats]:
            return shares(logs + np.log(weights)[:, None])

        def expect(weights: Floats) -> tuple[Floats, float]:
            memberships, totals = blended(weights)
            return memberships @ self._weights + 1e-9, self._mean(totals)

        start = np.full(len(trials), 1 / len(trials))
        weights = run_em(
            start, expect, lambda _, sizes: sizes / sizes.sum(), Stopping(1e-5, 50)
        ).model
        return weights, blended(weights)[1]

    def _judged(self, stages: list[Stage], rounds: int, is_fresh: bool) -> Trial:
        logs = [
            one.blend.memberships(rows)[1] for one, rows in zip(stages, self._held, strict=True)
        ]
        return Trial(stages, rounds, np.maximum(np.concatenate(logs), -1e6), is_fresh)

    def _mean(self, values: Floats) -> float:
        return float((values * self._weights).sum() / self._weights.sum())
