"""The structure of a network that has a target."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from beliefnet.core.progress import progress
from beliefnet.core.rows import Rows
from beliefnet.core.types import BLANK, Flags, Floats, Structure
from beliefnet.data.cases import Cases
from beliefnet.learn.classifier.climb import Blanket
from beliefnet.learn.classifier.folds import Folds
from beliefnet.learn.counting import count_families
from beliefnet.learn.problem import Problem, arc_matrix
from beliefnet.learn.search.tree import maximum_branching
from beliefnet.learn.smoothing import dependence
from beliefnet.models.network import Network

_MOST_ROWS = 50_000
_MOST_VOTES = 1_000_000  # classes x rows
_MOST_FEATURES = 100
_MOST_CAUSES = 10  # the strongest features, which may become parents of the target
_PARTNERS = 3  # of a feature: its strongest links, which may become its parents
_SWEEPS = 3
_SMALL_TABLE = 50_000  # cells; up to this, every start is climbed and not just the best


def wants_classifier(problem: Problem) -> bool:
    """A prior, a score or another search that the user chose is followed as it is."""
    if problem.target is None or problem.schema[problem.target].size < 2:
        return False
    is_free = problem.is_prior_default and not any(problem.prior.structure)
    is_default = (problem.search, problem.local) == ("orders", "table")
    return is_free and is_default and not problem.must_stop()


def around_target(problem: Problem, network: Network, cases: Cases) -> Problem | None:
    """The problem with the families that hold the target fixed; None if `network` has the best."""
    target, schema = problem.target, problem.schema
    assert target is not None
    rows = cases.sample(min(_MOST_ROWS, _MOST_VOTES // schema[target].size), problem.seed)
    rows = rows.take(rows.codes[schema.slots[target]] >= 0)
    if not rows.weights.any():
        return None
    folds = Folds(schema, target, rows, _filled(rows, network, target, problem.seed), problem.seed)
    # Folds have too few of a mostly blank column's values to tell its worth from luck.
    is_linked = (arcs := arc_matrix(network.structure)).any(0) | arcs.any(1)
    is_usable = (schema.sizes > 1) & (is_linked | (2 * cases.blank_weights <= cases.total))
    features, links = _links(problem, folds, rows, is_usable)
    own = {
        child: frozenset(parents)
        for child, parents in enumerate(network.structure)
        if schema.sizes[child] and target in (child, *parents)
    }
    naive = {feature: frozenset([target]) for feature in features}
    tree = maximum_branching(np.maximum(links - np.log(len(schema)), 0))
    augmented = naive | {features[to]: frozenset([target, features[by]]) for by, to in tree}
    starts = [Blanket(problem, folds, families) for families in (own, {}, naive, augmented)]
    given, is_small = starts[0].logs, len(rows) * len(features) <= _SMALL_TABLE
    starts.sort(key=lambda blanket: -blanket.score)
    try:
        for blanket in starts if is_small else starts[:1]:
            _climb(problem, blanket, features, links)
    except KeyboardInterrupt:
        problem.stops.append("interrupted")
    best = max(starts, key=lambda blanket: blanket.score)
    return _fixing(problem, best) if best.beats(best.logs, given) else None


def _climb(problem: Problem, blanket: Blanket, features: list[int], links: Floats) -> None:
    choices = [(blanket.target, features[:_MOST_CAUSES])]
    for feature, line in zip(features, links, strict=True):
        strongest = np.argsort(-line, kind="stable")[:_PARTNERS]
        choices.append((feature, [features[other] for other in strongest if line[other] > 0]))
    with progress("Tuning the arcs around the target", _SWEEPS * len(choices)) as advance:
        unchanged = 0
        for child, partners in choices * _SWEEPS:
            if unchanged == len(choices) or problem.must_stop():
                return
            unchanged = 0 if blanket.improve(child, partners) else unchanged + 1
            advance(1)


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


def _links(
    problem: Problem, folds: Folds, rows: Rows, is_usable: Flags
) -> tuple[list[int], Floats]:
    """The columns that tell most about the target, and how each pair depends within a class."""
    schema, target = problem.schema, folds.target
    others = [
        variable
        for variable in np.flatnonzero(is_usable).tolist()
        if variable != target and folds.fits([target, variable])
    ]
    alone = [dependence(c) for c in count_families(rows, schema, [(target, v) for v in others])]
    features = [others[k] for k in np.argsort(np.negative(alone), kind="stable")[:_MOST_FEATURES]]
    links = np.zeros((len(features),) * 2)
    for one, other in combinations(range(len(features)), 2):
        family = (target, features[one], features[other])
        if folds.fits(family):
            (by_class,) = count_families(rows, schema, [family])
            links[one, other] = links[other, one] = dependence(by_class)
    return features, links


def _fixing(problem: Problem, blanket: Blanket) -> Problem:
    structure: Structure = tuple(map(tuple, blanket.parents))
    arcs = arc_matrix(structure)
    is_fixed = np.zeros_like(arcs)
    is_fixed[:, [v for v, own in enumerate(blanket.parents) if blanket.holds_target(v, own)]] = True
    is_fixed[blanket.target, problem.schema.discrete] = True
    return replace(problem, required=arcs, forbidden=problem.forbidden | (is_fixed & ~arcs))
