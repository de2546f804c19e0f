"""The potentials of Hugin's continuous nodes: `normal ( 2 + 0.5 * x, variance )` for each row."""

import re

import numpy as np

from beliefnet.core.errors import InputError, unknown_name
from beliefnet.core.limits import check_limit
from beliefnet.formats.family import Family
from beliefnet.formats.limits import MAX_FILE_CELLS
from beliefnet.formats.lines import excerpt
from beliefnet.formats.numbers import NUMBER, read_number
from beliefnet.local.gaussian import Gaussian

_NORMAL = re.compile(r"[\s()]*+normal\s*+\(([^(),]*+),([^(),]*+)\)")
_TERM = re.compile(rf"([-+\s]*+)(?:({NUMBER})(?:\s*+\*\s*+(\w++))?|(\w++))\s*+")


def read_normals(data: str | None, family: Family) -> Gaussian:
    name = family.child.name
    discrete = [parent.name for parent in family.parents if parent.states]
    regressors = [parent.name for parent in family.parents if not parent.states]
    if data is None:
        return Gaussian(name, None, None, dict.fromkeys(regressors), discrete)
    if (count := data.count(",")) != family.row_count:
        raise InputError(f"{name!r} needs {family.row_count:,} of 'normal ( mean, variance )'.")
    check_limit(count * (len(regressors) + 2), MAX_FILE_CELLS, f"Numbers of {name!r}")
    columns = {regressor: column for column, regressor in enumerate(["", *regressors])}
    terms, variances, end = np.zeros((count, len(columns))), np.empty(count), 0
    for row in range(count):
        if not (match := _NORMAL.match(data, end)):
            raise InputError(f"Expected 'normal ( mean, variance )', found {excerpt(data[end:])}.")
        for regressor, value in _linear_terms(match[1]).items():
            if regressor not in columns:
                raise unknown_name("continuous parent", regressor, regressors, f"of {name!r}")
            terms[row, columns[regressor]] = value
        variances[row], end = read_number(match[2].strip()), match.end()
    if data[end:].strip("() \t\n"):
        raise InputError(f"Unexpected {excerpt(data[end:])} after the normals of {name!r}.")
    if (variances < 0).any():
        raise InputError(f"A variance of {name!r} is negative.")
    sd, mean, *slopes = (
        line.reshape(family.parent_sizes) for line in (np.sqrt(variances), *terms.T)
    )
    return Gaussian(name, mean, sd, dict(zip(regressors, slopes, strict=True)), discrete)


def _linear_terms(text: str) -> dict[str, float]:
    """The weight of each name; the constant is under ""."""
    terms: dict[str, float] = {}
    end = 0
    while end < len(text) or not terms:
        match = _TERM.match(text, end)
        if not match or (terms and not match[1].strip()):
            raise InputError(f"Expected a mean such as '2 + 0.5 * x', found {excerpt(text)}.")
        signs, number, scaled, bare = match.groups()
        name = scaled or bare or ""
        terms[name] = terms.get(name, 0) + (-1) ** signs.count("-") * float(number or 1)
        end = match.end()
    return terms


def written_normals(node: Gaussian) -> str:
    leaves = node.leaves
    if leaves.sds.max() > 1e154:
        raise InputError(f"Hugin NET stores variances, and that of {node.name!r} is too large.")
    cells = []
    lines = (leaves.intercepts.tolist(), leaves.slopes.tolist(), leaves.sds.tolist())
    for intercept, slopes, sd in zip(*lines, strict=True):
        terms = "".join(
            f" {'-' if slope < 0 else '+'} {abs(slope)!r} * {name}"
            for slope, name in zip(slopes, node.regressors, strict=True)
        )
        cells.append(f"normal ( {intercept!r}{terms}, {sd * sd!r} )")
    return "\n".join(cells)
