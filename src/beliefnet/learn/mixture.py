"""Mixtures of networks, and collections of them, from cases."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from beliefnet.core.checks import whole_number
from beliefnet.core.errors import InputError
from beliefnet.core.limits import check_limit
from beliefnet.core.parallel import spans
from beliefnet.core.progress import progress
from beliefnet.core.settings import settings
from beliefnet.core.types import Floats
from beliefnet.data.cases import Cases
from beliefnet.learn.canonical import canonical
from beliefnet.learn.em.loop import Stopping
from beliefnet.learn.graphs.forest import Forest
from beliefnet.learn.mixtures.blend import Blend, Component
from beliefnet.learn.mixtures.component import NetworkComponent
from beliefnet.learn.mixtures.search import SETTLED, MixtureSearch, Stage
from beliefnet.learn.mixtures.trials import MOST_MERGED, Trial, Trials
from beliefnet.learn.networks import about_learned, estimable, network_of
from beliefnet.learn.options import LearnOptions
from beliefnet.learn.posing import pose
from beliefnet.learn.problem import Problem
from beliefnet.models.about import About, Training
from beliefnet.models.mixture import Mixture
from beliefnet.models.network import Network

MAX_COMPONENTS = 1000
MAX_KEPT = 1000
_NARROW = 64  # variables up to which every component's order is searched
_MOST_ORDERED = 200  # and beyond which none is, where random orders are possible
_MEMBERS = 8, 16  # the fewest and the most in a collection
_NODES = 200_000  # in a collection of compiled forests, unless that leaves too few members
_FEW_CASES = 200  # cannot tell components apart by their dependencies
_FINAL_STEPS = 100


def learn_mixture(
    cases: Any,
    components: int | str = "auto",
    keep: int | str = "auto",
    *,
    threads: int | None = None,
    **options: Unpack[LearnOptions],
) -> Mixture:
    """Learn a mixture of networks, each with its own arcs and numbers.

    components: how many; "auto" chooses on held-out cases.
    keep: 1 gives the best single mixture, and more a collection of that many. "auto" gives a
        collection if it predicts held-out cases better. A collection has the components of its
        best mixture, each of which is a mixture of the networks that resemble it.

    The other options are those of `learn`, but `local` defaults to "tree".
    """
    size = _count(components, "components", MAX_COMPONENTS)
    members = _count(keep, "keep", MAX_KEPT)
    options["local"] = options.get("local") or "tree"
    with settings(threads):
        problem, coded = pose(cases, **options)
        with settings(coded.useful_threads):
            return _learned(problem, canonical(coded), size, members)


def _learned(problem: Problem, coded: Cases, size: int | None, members: int | None) -> Mixture:
    search = MixtureSearch.of(problem, coded)
    trials = _tried(search, size, members)
    recipes = _recipes(trials, members)
    stages = _members(search, coded, [(one, trials.next_seed()) for one in recipes])
    if size is None:
        stages = [stage.without_unused(search.rows.weights) for stage in stages]
    blends, training = [stage.blend for stage in stages], Training()
    is_sampled = search.rows.weights.sum() < coded.total * (1 - 1e-9)
    if (len(stages) == 1 or is_sampled) and not problem.must_stop():
        blends, training = _fitted(problem, coded, blends)
    about = about_learned(problem, coded, training)
    return _assembled(search, stages, blends, about)


def _count(value: object, what: str, most: int) -> int | None:
    if isinstance(value, str):
        if value != "auto":
            raise InputError(f"{what} must be 'auto' or a whole number, not {value!r}.")
        return None
    count = whole_number(value, what)
    check_limit(count, most, what.capitalize())
    return count


def _tried(search: MixtureSearch, size: int | None, members: int | None) -> Trials:
    trials, width = Trials(search), len(search.problem.schema)
    may_search = width <= _MOST_ORDERED or not search.may_draw_orders
    searches = may_search and (members == 1 or width <= _NARROW or not search.may_draw_orders)
    try:
        with progress("Comparing mixtures"):
            if size is None:
                trials.climb(searches)
            else:
                trials.fresh(size, searches)
            rivals = [searches]
            if may_search and search.may_draw_orders and members != 1:
                rivals.append(not searches)
            for searches_orders in rivals:
                if not search.problem.must_stop():
                    trials.fresh(max(trials.made, key=trials.score).size, searches_orders)
            can_escape = (
                width <= _NARROW and not search.has_hidden and 1 < (size or 2) < MOST_MERGED
            )
            if can_escape and search.rows.weights.sum() >= _FEW_CASES:
                trials.escape(size)
    except KeyboardInterrupt:
        if not trials.made:
            raise
        search.problem.stops.append("interrupted")
    trials.made = [trial for trial in trials.made if size in (None, trial.size)]
    return trials


def _recipes(trials: Trials, members: int | None) -> list[Trial]:
    """The trial that each member repeats: the best, then others by their held-out weights."""
    best = trials.best()
    weights, logs = trials.stacked(trials.made)
    if members is None:
        if not trials.is_better(logs, max(trials.made, key=trials.score).logs):
            return [best]
        nodes = len(trials.search.problem.schema) * (weights @ [t.size for t in trials.made])
        members = int(np.clip(_NODES // nodes * trials.search.is_compiled, *_MEMBERS))
    points = (np.arange(members - 1) + 0.5) / max(members - 1, 1)
    return [best, *(trials.made[index] for index in np.searchsorted(np.cumsum(weights), points))]


def _members(search: MixtureSearch, cases: Cases, jobs: list[tuple[Trial, int]]) -> list[Stage]:
    best = jobs[0][0]
    stages = [_continued(search, best, best.stages[0].seed)]
    try:
        with progress("Learning a collection", len(jobs) - 1) as advance:
            for batch in spans(len(jobs) - 1, cases.workers):
                if search.problem.must_stop():
                    break
                stages += cases.run_jobs(_repeated, jobs[1:][batch], search)
                advance(batch.stop - batch.start)
    except KeyboardInterrupt:
        search.problem.stops.append("interrupted")
    return stages


def _continued(search: MixtureSearch, trial: Trial, seed: int) -> Stage:
    """The trial's own mixture, searched once more with the held-out cases too."""
    if search.problem.must_stop():
        return trial.stages[0]
    return search.following(replace(trial.stages[0], seed=seed), search.rows.weights, steps=0)


def _repeated(job: tuple[Trial, int], search: MixtureSearch) -> Stage:
    trial, seed = job
    if not trial.is_fresh:
        return _continued(search, trial, seed)
    stage = search.fresh(search.rows.weights, trial.size, seed, trial.searches_orders)
    for _ in range(trial.rounds):
        if not search.problem.must_stop():
            stage = search.following(stage, search.rows.weights)
    return stage


def _fitted(
    problem: Problem, cases: Cases, blends: Sequence[Blend]
) -> tuple[list[Blend], Training]:
    """EM on all the cases: to the end for one mixture, and one step for each of a collection."""
    steps = _FINAL_STEPS if len(blends) == 1 else 1
    runs = [
        one.fitted(cases, Stopping(SETTLED * cases.total, steps, problem.deadline))
        for one in blends
    ]
    if any(run.stopped_early for run in runs):
        problem.stops.append("EM was stopped")
    return [run.model for run in runs], runs[0].training() if len(runs) == 1 else Training()


def _assembled(
    search: MixtureSearch, stages: Sequence[Stage], blends: Sequence[Blend], about: About
) -> Mixture:
    """Every network joins the cluster of the first mixture with which it shares most cases."""
    clusters: list[list[tuple[Network, float]]] = [[] for _ in stages[0].frames]
    reference: Floats = stages[0].memberships * search.rows.weights
    for stage, blend in zip(stages, blends, strict=True):
        homes = (stage.memberships @ reference.T).argmax(1)
        for index, component in enumerate(blend.components):
            network = _network(search.problem, component, about)
            home = index if stage is stages[0] else homes[index]
            clusters[home].append((network, blend.weights[index] / len(blends)))
    clusters.sort(key=lambda cluster: -sum(weight for _, weight in cluster))
    totals = [sum(weight for _, weight in cluster) for cluster in clusters]
    components = [
        cluster[0][0]
        if len(cluster) == 1
        else Mixture([network for network, _ in cluster], [w / total for _, w in cluster], about)
        for cluster, total in zip(clusters, totals, strict=True)
    ]
    return Mixture(components, totals, about)


def _network(problem: Problem, component: Component, about: About) -> Network:
    if isinstance(component, Forest):
        return network_of(problem.schema, component.nodes(problem.schema), about)
    assert isinstance(component, NetworkComponent)
    return network_of(problem.schema, estimable(component.network), about)
