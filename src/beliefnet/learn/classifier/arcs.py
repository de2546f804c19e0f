"""The structure of a network that has a target."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from beliefnet.core.progress import progress
from beliefnet.core.rows import Rows
from beliefnet.core.types import BLANK, Floats, Structure
from beliefnet.data.cases import Cases
from beliefnet.learn.classifier.climb import Blanket, Parents
from beliefnet.learn.classifier.folds import Folds
from beliefnet.learn.counting import count_families
from beliefnet.learn.problem import Problem, arc_matrix
from beliefnet.learn.smoothing import dependence
from beliefnet.models.network import Network

_MOST_ROWS = 50_000
_MOST_VOTES = 1_000_000  # classes x rows
_MOST_FEATURES = 100
PARTNERS = 3
SWEEPS = 3
STARTS = "gnte"
CLIMBED = 1


def wants_classifier(problem: Problem) -> bool:
    """A search, score or prior that the user chose is followed as it is."""
    is_free = problem.is_prior_default and not any(problem.prior.structure)
    if (
        problem.target is None
        or not is_free
        or (problem.search, problem.local) != ("auto", "table")
    ):
        return False
    return problem.schema[problem.target].size > 1 and not problem.must_stop()


def around_target(problem: Problem, network: Network, cases: Cases) -> Problem | None:
    """The problem with the families that hold the target fixed; None if `network` has the best."""
    target, schema = problem.target, problem.schema
    assert target is not None
    rows = cases.sample(min(_MOST_ROWS, _MOST_VOTES // schema[target].size), problem.seed)
    rows = rows.take(rows.codes[schema.slots[target]] >= 0)
    if not len(rows):
        return None
    folds = Folds(schema, target, rows, _filled(rows, network, target, problem.seed), problem.seed)
    features, links = _links(problem, folds, rows)
    own = dict(enumerate(map(frozenset, network.structure)))
    own = {v: own[v] for v in schema.discrete.tolist() if v == target or target in own[v]}
    given = Blanket(problem, folds, own)
    naive = {feature: frozenset([target]) for feature in features}
    kinds = {"g": own, "n": naive, "t": _tree(features, links, target), "e": {}}
    starts = [Blanket(problem, folds, kinds[k]) for k in STARTS]
    starts.sort(key=lambda blanket: -blanket.score)
    with progress("Tuning the arcs around the target", SWEEPS * len(features)) as advance:
        for best in starts[:CLIMBED]:
            for _ in range(SWEEPS):
                changed = best.improve(target, features[:10])
                for feature, line in zip(features, links, strict=True):
                    if not problem.must_stop():
                        ranked = np.argsort(-line, kind="stable")[:PARTNERS]
                        changed |= best.improve(
                            feature, [features[k] for k in ranked if line[k] > 0]
                        )
                    advance(1)
                if not changed:
                    break
    best = max(starts, key=lambda blanket: blanket.score)
    return _fixing(problem, best) if best.beats(best.logs, given.logs) else None


def _filled(rows: Rows, network: Network, target: int, seed: int) -> Rows:
    """Blanks drawn with the target unseen, or they would give it away."""
    if rows.codes.min() >= 0:
        return rows
    slot, codes = network.schema.slots[target], rows.codes.copy()
    codes[slot] = BLANK
    drawn = network.engine.row_draws(replace(rows, codes=codes), np.random.default_rng(seed))
    codes = drawn.codes.copy()
    codes[slot] = rows.codes[slot]
    return replace(rows, codes=codes)


def _links(problem: Problem, folds: Folds, rows: Rows) -> tuple[list[int], Floats]:
    """The columns that tell most about the target, and how each pair depends within a class."""
    schema, target = problem.schema, folds.target
    others = [
        variable
        for variable in np.flatnonzero(schema.sizes > 1).tolist()
        if variable != target and folds.fits([target, variable])
    ]
    alone = [dependence(c) for c in count_families(rows, schema, [(target, v) for v in others])]
    features = [others[k] for k in np.argsort(np.negative(alone), kind="stable")[:_MOST_FEATURES]]
    links = np.full((len(features),) * 2, -np.inf)
    for one, other in combinations(range(len(features)), 2):
        family = (target, features[one], features[other])
        if folds.fits(family):
            (by_class,) = count_families(rows, schema, [family])
            links[one, other] = links[other, one] = sum(map(dependence, by_class))
    return features, links


def _tree(features: list[int], links: Floats, target: int) -> dict[int, Parents]:
    """Tree-augmented naive Bayes: beside the target, each column has its strongest link."""
    families: dict[int, Parents] = {}
    strongest, through = np.full(len(features), -np.inf), np.zeros(len(features), dtype=np.int64)
    waiting = list(range(len(features)))
    while waiting:
        nearest = waiting.pop(int(strongest[waiting].argmax()))
        partner = [features[through[nearest]]] if strongest[nearest] > 0 else []
        families[features[nearest]] = frozenset([target, *partner])
        through[links[nearest] > strongest] = nearest
        strongest = np.maximum(strongest, links[nearest])
    return families


def _fixing(problem: Problem, blanket: Blanket) -> Problem:
    structure: Structure = tuple(map(tuple, blanket.parents))
    arcs = arc_matrix(structure)
    is_fixed = np.zeros_like(arcs)
    is_fixed[:, [v for v, own in enumerate(blanket.parents) if blanket.holds_target(v, own)]] = True
    is_fixed[blanket.target, problem.schema.discrete] = True
    return replace(problem, required=arcs, forbidden=problem.forbidden | (is_fixed & ~arcs))
