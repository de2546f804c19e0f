"""What the tests of the data layer compare: a table as the learners see it."""

import numpy as np

from beliefnet.data.options import ColumnOptions
from beliefnet.data.reading import read_cases


def read(source, declared=(), **options):
    return read_cases(source, ColumnOptions(**options), declared)


def columns(source, declared=(), **options):
    return {column.name: column for column in read(source, declared, **options).columns}


def cells(cases):
    """Each variable's labels or numbers, row by row, with None for a blank."""
    rows, result = cases.sample(10**9, 0), {}
    for variable, slot in zip(cases.schema, cases.schema.slots, strict=True):
        if variable.is_continuous:
            result[variable.name] = [None if np.isnan(x) else x for x in rows.numbers[slot]]
        else:
            result[variable.name] = [(*variable.labels, None)[code] for code in rows.codes[slot]]
    return result


def weighted_rows(cases):
    """The total weight of each different row."""
    totals = {}
    rows = zip(*cells(cases).values(), strict=True)
    for row, weight in zip(rows, cases.sample(10**9, 0).weights, strict=True):
        totals[row] = totals.get(row, 0) + weight
    return totals
