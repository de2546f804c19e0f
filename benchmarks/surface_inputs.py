"""Generated networks and tables of several shapes, each at three sizes."""

import tempfile
from functools import cache, cached_property
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import beliefnet as bn

SIZES = (0.1, 1, 10)
WINDOW = 6  # parents are among so many variables before, which keeps exact answers affordable
QUESTIONS = 30


class Shape(NamedTuple):
    """The usual size, and the dimension that the other sizes change."""

    grows: str
    variables: int
    rows: int
    states: int = 4  # at most
    parents: int = 3  # at most
    blank: float = 0
    continuous: float = 0
    rare: bool = False  # cells are 0 or, seldom, 1
    pandas: bool = False
    categories: bool = False  # discrete columns are categorical, not text


SHAPES = {
    "tall": Shape("rows", 15, 30_000, pandas=True),
    "wide": Shape("variables", 60, 1_000),
    "sparse": Shape("rows", 50, 5_000, states=2, rare=True, pandas=True),
    "many-state": Shape("states", 8, 20_000, states=30, parents=1),
    "mostly blank": Shape("rows", 12, 2_000, blank=0.6),
    "mixed": Shape("rows", 14, 5_000, parents=2, continuous=0.5, pandas=True),
    "mixed, wide": Shape("variables", 40, 1_000, parents=2, continuous=0.5),
    "tall, categories": Shape("rows", 15, 30_000, pandas=True, categories=True),
    "wide, categories": Shape("variables", 60, 1_000, categories=True),
    "long": Shape("rows", 3, 20_000, states=6),
    "many-state steps": Shape("states", 3, 2_000, states=20),
    "many users": Shape("rows", 200, 10_000),
    "many items": Shape("variables", 300, 20_000),
}


class Inputs:
    """What the jobs work on, each part made on first use."""

    def __init__(self, name, size):
        usual = SHAPES[name]
        self.shape = usual._replace(**{usual.grows: round(size * getattr(usual, usual.grows))})
        self._folder = tempfile.TemporaryDirectory()

    def path(self, name):
        return Path(self._folder.name, name)

    def saved(self, name, model=None):
        bn.save(model or self.net, self.path(name))
        return self.path(name)

    @cached_property
    def net(self):
        return random_network(self.shape, seed=0)

    @cached_property
    def other_net(self):
        """The same variables and states, with other arcs and numbers."""
        return random_network(self.shape, seed=1)

    @cached_property
    def mixture(self):
        return bn.Mixture([self.net, self.other_net], [0.7, 0.3])

    @cached_property
    def target(self):
        discrete = [name for name in self.net.variables if name.startswith("d")]
        return discrete[len(discrete) // 2]

    @cached_property
    def frame(self):
        rng = np.random.default_rng(2)
        cases = self.net.sample(self.shape.rows, seed=1)
        if not self.shape.categories:
            cases = cases.cast({name: pl.String for name in cases.columns if name.startswith("d")})
        if self.shape.rare:
            cases = cases.cast(pl.Int64)
        return cases.select(
            pl.when(pl.Series(rng.random(len(cases)) >= self.shape.blank)).then(name).alias(name)
            for name in rng.permutation(cases.columns).tolist()
        )

    def in_library(self, frame):
        return frame.to_pandas() if self.shape.pandas else frame

    @cached_property
    def table(self):
        return self.in_library(self.frame)

    @cached_property
    def evidence(self):
        """Sampled cases, of which a fresh fifth of the variables is observed."""
        rng = np.random.default_rng(3)
        others = [name for name in self.net.variables if name != self.target]
        return [
            {name: case[name] for name in rng.permutation(others)[: 1 + len(others) // 5].tolist()}
            for case in self.net.sample(QUESTIONS, seed=2).to_dicts()
        ]

    def asking(self, question):
        """A job that puts the question with other evidence each time."""
        evidence = cycle(self.evidence)
        return lambda: question(next(evidence))

    @cached_property
    def utilities(self):
        return random_utilities(self.net, self.target)

    @cached_property
    def hmm(self):
        rng, count = np.random.default_rng(4), self.shape.states
        symbols = dict(zip("abcdefgh", rng.dirichlet([0.5] * 8, count).T, strict=True))
        moves = 0.7 * np.eye(count) + 0.3 * rng.dirichlet(np.ones(count), count)
        return bn.DynamicNetwork.hmm(count, {"symbol": symbols}, np.ones(count) / count, moves)

    @cached_property
    def path_and_steps(self):
        return self.hmm.sample(self.shape.rows)

    @cached_property
    def steps(self):
        return self.path_and_steps.select("symbol")

    @cached_property
    def events(self):
        """Five choices a user, most of them among the popular items of the user's own taste."""
        rng, items = np.random.default_rng(5), self.shape.variables
        users = rng.integers(self.shape.rows // 5, size=self.shape.rows)
        ranks = (items ** rng.random(len(users))).astype(int)
        chosen = (ranks + users % 7 * (items // 7)) % items
        return pl.DataFrame({"user": users, "item": [f"item {one}" for one in chosen]})

    @cached_property
    def recommender(self):
        return bn.Recommender.learn(self.events)


inputs = cache(Inputs)


def random_network(shape, seed):
    """Discrete variables are named d0, d1, ... and continuous ones c0, c1, ..."""
    kinds, rng = np.random.default_rng(100), np.random.default_rng(seed)
    nodes, sizes = [], {}
    for position in range(shape.variables):
        is_continuous = position > 0 and kinds.random() < shape.continuous
        near = [node.name for node in nodes[-WINDOW:] if is_continuous or node.name in sizes]
        chosen = rng.permutation(near)[: rng.integers(1, shape.parents + 1)].tolist()
        parents = [name for name in chosen if name in sizes]
        rows = [sizes[name] for name in parents]
        if is_continuous:
            weights = {name: rng.uniform(-0.7, 0.7) for name in chosen if name not in sizes}
            mean, sd = rng.normal(0, 2, rows), rng.uniform(0.5, 1.5, rows)
            nodes.append(bn.Gaussian(f"c{position}", mean, sd, weights, parents))
            continue
        count = shape.states if shape.grows == "states" else kinds.integers(2, shape.states + 1)
        sizes[f"d{position}"] = count
        if shape.rare:
            ones = np.minimum(0.01 + 0.25 * np.indices(rows).sum(0), 0.9)
            states, table = ["0", "1"], np.stack([1 - ones, ones], -1)
        else:
            states = [f"s{code}" for code in range(count)]
            table = 0.98 * rng.dirichlet(np.full(count, 1.5 / count), rows) + 0.02 / count
        nodes.append(bn.Table(f"d{position}", states, table, parents))
    return bn.Network(nodes)


def random_utilities(net, target):
    rng = np.random.default_rng(6)
    rows = [(action, state, rng.random()) for action in "abc" for state in net.states(target)]
    return pl.DataFrame(rows, ["action", target, "utility"], orient="row")
