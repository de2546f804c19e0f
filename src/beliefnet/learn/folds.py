"""Cross-validation."""

from collections.abc import Callable
from dataclasses import replace
from heapq import heapreplace
from typing import Any

import numpy as np
import polars as pl

from beliefnet.core.checks import random_generator, whole_number
from beliefnet.core.errors import InputError, unknown_name
from beliefnet.core.progress import progress
from beliefnet.core.settings import settings
from beliefnet.core.types import Indexes
from beliefnet.data.chunks import InMemory
from beliefnet.data.frames import labels_in, read_frame
from beliefnet.data.options import as_list
from beliefnet.data.sources import open_source
from beliefnet.learn.evaluate import Evaluation, Outcomes, outcomes_of, row_weights, summarise
from beliefnet.learn.learner import learn
from beliefnet.learn.options import column_options
from beliefnet.models.model import Model

_OF_THE_FILE = ("names", "encoding", "sheet")


def cross_validate(
    cases: Any,
    target: str | None = None,
    group: str | None = None,
    *,
    folds: int = 5,
    learner: Callable[..., Model] = learn,
    threads: int | None = None,
    **options: Any,
) -> Evaluation:
    """Evaluate each fold by the model that `learner(cases, **options)` makes from the others.

    Rows with the same `group` stay in one fold, and that column is left out of the models.
    Without groups, the folds share the target's states evenly.
    """
    opened = open_source(cases, column_options(options))
    table = read_frame(opened)
    options = {name: value for name, value in options.items() if name not in _OF_THE_FILE}
    if opened.decimal:
        options["decimal"] = opened.decimal
    fold_of = assign_folds(table, folds, target, group, options.get("seed") or 0)
    given = options.pop("weights", None)
    weights = row_weights(replace(opened, pieces=InMemory([table])), given, len(table))
    left_out = [given] if isinstance(given, str) else []
    options["ignore"] = [*as_list(options.get("ignore")), *as_list(group), *left_out]
    parts, results = [], []
    with settings(threads), progress("Cross-validating", folds) as advance:
        for fold in range(folds):
            # Held-out rows stay in the table at weight 0, so that the model knows their labels.
            is_held = fold_of == fold
            model = learner(table, target=target, weights=weights * ~is_held, **options)
            held = replace(opened, pieces=InMemory([table.filter(is_held)]))
            outcomes = outcomes_of(model, held, target, "error")
            parts.append(outcomes._replace(weights=weights[is_held]))
            if parts[-1].weights.any():
                results.append(summarise(parts[-1], model, target if parts[-1].has_truth else None))
            advance(1)
    return replace(summarise(Outcomes.joined(parts), model, target), folds=tuple(results))


def assign_folds(
    table: pl.DataFrame, folds: int, target: str | None, group: str | None, seed: int
) -> Indexes:
    """The fold of each row. Groups go, largest first, to the smallest fold; blanks stand alone."""
    count, rng = whole_number(folds, "folds", least=2), random_generator(seed)
    if group is None:
        keys = np.zeros(len(table), np.int64) if target is None else _classes(table, target)
    else:
        classes = _classes(table, group)
        alone = -1 - np.arange(len(table))
        _, units, sizes = np.unique(np.where(classes, classes, alone), False, True, True)
        keys = -sizes
    if len(keys) < count:
        raise InputError(
            f"{count} folds need as many {'groups' if group else 'rows'}, not {len(keys)}."
        )
    order = np.lexsort((rng.random(len(keys)), keys))
    if group is None:
        return np.argsort(order) % count
    loads, fold_of = [(0, fold) for fold in range(count)], np.empty(len(keys), np.int64)
    for unit, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        load, fold_of[unit] = loads[0]
        heapreplace(loads, (load + size, loads[0][1]))
    return fold_of[units]


def _classes(table: pl.DataFrame, name: str) -> Indexes:
    """A number from 1 for each label, and 0 for a blank."""
    return labels_in(_column(table, name)).rank("dense").fill_null(0).cast(pl.Int64).to_numpy()


def _column(table: pl.DataFrame, name: str) -> pl.Series:
    if name not in table.columns:
        raise unknown_name("column", name, table.columns)
    return table[name]
