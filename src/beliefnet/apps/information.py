"""What to observe next when there are no utilities."""

from collections.abc import Mapping

import numpy as np

from beliefnet.apps.outcomes import Ranking, net_of_costs, outcome_tables
from beliefnet.core.errors import InputError
from beliefnet.core.types import Floats
from beliefnet.models.findings import Given
from beliefnet.models.model import Model, checked_model

_TINY = 1e-300


def mutual_information(
    model: Model, target: str, given: Given = None, costs: Mapping[str, float] | None = None
) -> Ranking:
    """What each unobserved variable would tell about a discrete target, in nats, net of costs."""
    if checked_model(model, "mutual_information").schema.named(target).is_continuous:
        raise InputError(f"The target must be discrete, and {target!r} is continuous: bin it.")
    evidence, index = model.findings.read(given), model.schema.index(target)
    candidates = [other for other in model.unobserved(evidence) if other != index]
    tables = outcome_tables(model, evidence, [index], model.joint([target], given), candidates, {})
    values = dict(zip(tables, _informations([*tables.values()]), strict=True)) if tables else {}
    return net_of_costs(model, values, 1.0, costs)


def _informations(tables: list[Floats]) -> list[float]:
    """Of joint tables whose lines have the same sums."""
    joint = np.hstack(tables)
    given_line = joint / np.maximum(tables[0].sum(axis=1, keepdims=True), _TINY)
    ratios = np.maximum(given_line, _TINY) / np.maximum(joint.sum(axis=0), _TINY)
    starts = np.cumsum([0, *(table.shape[1] for table in tables[:-1])])
    return np.add.reduceat((joint * np.log(ratios)).sum(axis=0), starts).tolist()
