"""A dynamic network as the prior of two slices."""

import numpy as np

from beliefnet.infer.dynamic.steps import Steps
from beliefnet.local.gaussian import Gaussian
from beliefnet.local.node import Node
from beliefnet.local.table import Table
from beliefnet.models.dynamic import DynamicNetwork
from beliefnet.models.network import Network
from beliefnet.models.slices import previous

_IMAGINED_STEPS = 8192
_LARGEST = 1e100  # an explosive model has no typical values


def typical_slices(model: DynamicNetwork, steps: Steps) -> Network:
    """Two slices in which each earlier variable is spread as over sequences like `steps`."""
    if not all(node.has_numbers for node in model.first + model.following):
        return model.two_slices
    drawn = model.engine.draw(steps.firsts[:_IMAGINED_STEPS], np.random.default_rng(0))
    roots: list[Node] = []
    for variable, slot in zip(model.schema, model.schema.slots, strict=True):
        name = previous(variable.name)
        if not variable.is_continuous:
            counts = np.bincount(drawn.codes[slot], minlength=variable.size) + 1 / variable.size
            roots.append(Table(name, variable.labels, counts / counts.sum()))
        elif (abs(values := drawn.numbers[slot]) < _LARGEST).all() and values.std() > 0:
            roots.append(Gaussian(name, values.mean(), values.std()))
        else:
            roots.append(model.two_slices.node(name))
    return Network([*model.following, *roots])
