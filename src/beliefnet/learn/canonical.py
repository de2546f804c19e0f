"""One arrangement of a table's rows, so that random draws do not depend on how it was written."""

import numpy as np

from beliefnet.data.cases import Cases


def canonical(cases: Cases) -> Cases:
    """Rows sorted and equal ones merged. A table that is not in memory stays as it is."""
    rows = cases.resident
    if rows is None or len(rows) < 2:
        return cases
    order = np.lexsort([*rows.codes, *rows.numbers])
    is_repeat = np.arange(len(rows)) > 0
    for line in (*rows.codes, *rows.numbers):
        values = line[order]
        is_blank = np.isnan(values)
        is_repeat[1:] &= (values[1:] == values[:-1]) | (is_blank[1:] & is_blank[:-1])
    firsts = np.flatnonzero(~is_repeat)
    merged = rows.take(order[firsts]).reweighted(np.add.reduceat(rows.weights[order], firsts))
    return Cases(cases.schema, [merged], cases.columns)
