"""How often each arc is found again when the cases are resampled."""

from collections import Counter
from contextvars import copy_context
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import polars as pl

from beliefnet.core.checks import whole_number
from beliefnet.core.equivalence import equivalence_class
from beliefnet.core.errors import LimitError
from beliefnet.core.parallel import spans
from beliefnet.core.progress import display, progress, silent, warn
from beliefnet.core.rows import Rows
from beliefnet.core.settings import settings
from beliefnet.core.types import Structure
from beliefnet.data.cases import Cases
from beliefnet.data.frames import like
from beliefnet.learn.canonical import canonical
from beliefnet.learn.em.structural import learn_structure
from beliefnet.learn.ess import with_likeliest_ess
from beliefnet.learn.options import LearnOptions
from beliefnet.learn.posing import pose
from beliefnet.learn.problem import Problem

_EFFORT = 1 / 3  # of each sample's search, unless the caller says otherwise


def arc_strength(
    cases: Any, samples: int = 100, *, threads: int | None = None, **options: Unpack[LearnOptions]
) -> Any:
    """A table of the links found in bootstrap samples, strongest first; options as for `learn`.

    `strength` is the share of samples that link `parent` and `child` either way. `direction` is the
    share of those in which the link points from `parent` to `child`. A direction that neither the
    sample nor a rule determines counts half each way, so 0.5 means that nothing tells.
    """
    count = whole_number(samples, "samples")
    if options.get("effort") is None:
        options["effort"] = _EFFORT
    with settings(threads):
        problem, coded = pose(cases, **options)
        problem, coded = with_likeliest_ess(problem, coded), canonical(coded)
        with settings(coded.useful_threads):
            structures = _sampled_structures(problem, coded, count)
    votes: Counter[tuple[int, int]] = Counter()  # in halves
    for structure in structures:
        directed, undirected = equivalence_class(structure)
        votes.update(directed * 2 + undirected)
        votes.update(arc[::-1] if problem.allowed[arc[::-1]] else arc for arc in undirected)
    names, rows = problem.schema.names, []
    for (parent, child), along in votes.items():
        against = votes[child, parent]
        if (along, child) > (against, parent):
            both = along + against
            rows.append((names[parent], names[child], both / (2 * len(structures)), along / both))
    rows.sort(key=lambda row: (-row[2], -row[3], row[:2]))
    columns = {"parent": str, "child": str, "strength": float, "direction": float}
    return like(pl.DataFrame(rows, columns, orient="row"), cases)


def _sampled_structures(problem: Problem, cases: Cases, count: int) -> list[Structure]:
    structures: list[Structure] = []
    quiet = copy_context()
    quiet.run(display.set, silent)
    try:
        with progress("Learning from resampled cases", count) as advance:
            for span in spans(count, 4 * cases.workers):
                found = quiet.run(cases.spread, _structure_of_sample, range(count)[span], problem)
                structures += [structure for structure in found if structure is not None]
                advance(len(found))
                if problem.must_stop():
                    break
    except KeyboardInterrupt:
        if not structures:
            raise
    if not structures:
        raise LimitError("The search of the first sample was cut short. Allow more time.")
    if len(structures) < count:
        warn(f"Stopped early: the strengths rest on {len(structures)} of {count} samples.")
    return structures


def _structure_of_sample(cases: Cases, number: int, problem: Problem) -> Structure | None:
    if problem.must_stop():
        return None
    sample = cases.derive(_resampled, problem.seed, number)
    structure = learn_structure(replace(problem, seed=problem.seed + number), sample)
    return None if problem.stopped_early else structure


def _resampled(rows: Rows, seed: int, number: int) -> Rows:
    """Poisson's bootstrap: each row is drawn on its own, so chunks need not agree on a total."""
    rng = np.random.default_rng([seed, number, rows.start])
    drawn = rows.reweighted(rng.poisson(np.minimum(rows.weights, 1e18)).astype(np.float64))
    return drawn.take(drawn.weights > 0) if drawn.weights.any() else drawn
