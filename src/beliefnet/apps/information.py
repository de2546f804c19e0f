"""What to observe next when there are no utilities."""

from collections.abc import Mapping

import numpy as np

from beliefnet.apps.outcomes import Ranking, net_of_costs, outcome_tables
from beliefnet.core.errors import InputError
from beliefnet.core.types import Floats
from beliefnet.models.findings import Given
from beliefnet.models.model import Model, checked_model


def mutual_information(
    model: Model, target: str, given: Given = None, costs: Mapping[str, float] | None = None
) -> Ranking:
    """What each unobserved variable would tell about a discrete target, in nats, net of costs."""
    if checked_model(model, "mutual_information").schema.named(target).is_continuous:
        raise InputError(f"The target must be discrete, and {target!r} is continuous: bin it.")
    evidence, index = model.findings.read(given), model.schema.index(target)
    candidates = [other for other in model.unobserved(evidence) if other != index]
    tables = outcome_tables(model, evidence, [index], model.joint([target], given), candidates, {})
    return net_of_costs(model, {i: _information(table) for i, table in tables.items()}, 1.0, costs)


def _information(joint: Floats) -> float:
    rows, columns = np.nonzero(joint > 0)
    present = joint[rows, columns]
    log_ratios = np.log(present / joint.sum(axis=1)[rows]) - np.log(joint.sum(axis=0)[columns])
    return float(present @ log_ratios)
