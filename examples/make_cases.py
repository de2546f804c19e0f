"""Writes cases.csv: made-up visits, drawn from the expert's network with its mistakes mended."""

from pathlib import Path

import numpy as np
import polars as pl

import beliefnet as bn

here = Path(__file__).parent
expert = bn.load(here / "expert.txt")


def yes_or_no(name, chances, parents):
    chances = np.array(chances)
    return bn.Table(name, expert.states(name), np.stack([1 - chances, chances], -1), parents)


# Vaccination makes flu much rarer.
disease = expert.table("Disease")[..., None, :] * [[1, 1.6, 1], [1, 0.25, 1]]
disease /= disease.sum(axis=-1, keepdims=True)
mended = [
    bn.Table("Disease", expert.states("Disease"), disease, ["Age", "Season", "Vaccinated"]),
    yes_or_no("Fever", [0.18, 0.9, 0.8], ["Disease"]),
    yes_or_no("Breathless", [0.04, 0.12, 0.7], ["Disease"]),
    yes_or_no("Xray", [0.04, 0.06, 0.9], ["Disease"]),
]
truth = bn.Network(({node.name: node for node in (*expert.nodes, *mended)}).values())
cases = truth.sample(2000)
visits = pl.Series("visit_id", [f"V{number:04}" for number in range(1, len(cases) + 1)])
cases.insert_column(0, visits).write_csv(here / "cases.csv")
