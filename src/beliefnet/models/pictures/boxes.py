"""A variable's box: its states' bars, or its density."""

import numpy as np

from beliefnet.core.variable import Variable
from beliefnet.draw.scene import Bar, Box, text_width
from beliefnet.models.belief import ContinuousBelief, DiscreteBelief

MOST_BARS = 9
_CURVE_POINTS = 61
_CURVE_SDS = 3.2
_CURVE_ROOM = 40  # makes a box wide enough for a mean and an sd


def variable_box(
    variable: Variable,
    belief: DiscreteBelief | ContinuousBelief | None,
    style: str = "plain",
    position: int | None = None,
) -> Box:
    """With no belief, the name alone."""
    if belief is None:
        return Box(variable.name, style=style, variable=position)
    if isinstance(belief, ContinuousBelief):
        text = f"{belief.mean:.5g} ± {belief.sd:.4g}" if belief.sd else f"{belief.mean:.6g}"
        return Box(variable.name, (), _curve(belief), (text,), style, position, _CURVE_ROOM)
    room = max(1, *map(text_width, variable.labels))
    if variable.size > MOST_BARS:
        room = max(room, text_width(f"{variable.size} others"))
    return Box(variable.name, _bars(belief), (), (), style, position, room)


def _bars(belief: DiscreteBelief) -> tuple[Bar, ...]:
    """All states or, of many, the most probable in their own order and then the rest as one."""
    values = belief.probabilities
    if len(values) <= MOST_BARS:
        return tuple(map(Bar, belief.states, values.tolist(), range(len(values))))
    ranked = np.argsort(-values, kind="stable")
    shown, rest = sorted(ranked[: MOST_BARS - 1].tolist()), ranked[MOST_BARS - 1 :]
    bars = (Bar(belief.states[code], float(values[code]), code) for code in shown)
    return (*bars, Bar(f"{len(rest)} others", float(values[rest].sum())))


def _curve(belief: ContinuousBelief) -> tuple[float, ...]:
    """The probability of each of some equal cells, so that a point mass shows too."""
    reach = np.linspace(-_CURVE_SDS, _CURVE_SDS, _CURVE_POINTS + 1) * (belief.sd or 1.0)
    masses = np.diff(belief.cdf(belief.mean + reach))
    return tuple((masses / (masses.max() or 1.0)).tolist())
