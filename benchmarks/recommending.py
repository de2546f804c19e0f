"""Recommendations.

The msweb visits, by the protocol of Breese, Heckerman and Kadie (1998). A test user gives 2, 5, 10
or all but one of their visits (users with more than that many; at least two), and the other areas
are ranked. A withheld visit at rank j is worth 2^(-(j-1)/5), and the score is 100 × the total over
the best possible total. Figures are means over 50 draws, the same for each method. EASE is that of
Steck (2019), with λ = 100. The recommender's settings were chosen on a part of the training users,
and on the validation parts of two other logs.

The large log is made up: 200,000 users, each with one of 50 tastes among 5,000 items.
"""

import gzip
import time

import numpy as np
import polars as pl
from scipy.sparse import csr_array

import beliefnet as bn
from benchmarks.harness import DATA, best_time, isolated, peak_megabytes, seconds

DRAWS = 50
GIVEN = {"Given 2": 2, "Given 5": 5, "Given 10": 10, "All but 1": None}
PAPER = {
    "Popularity (paper)": [49.14, 46.91, 41.14, 49.77],
    "Correlation (paper)": [60.64, 57.89, 51.47, 63.59],
    "Bayesian network (paper)": [59.95, 59.84, 53.92, 66.69],
}
DEPTH = 100  # a visit ranked lower is worth under 2e-6
WORTH = 2.0 ** (-np.arange(DEPTH) / 5)
AREAS = 1298


def visits(name):
    events = []
    with gzip.open(DATA / "msweb" / name, "rt", encoding="latin-1") as lines:
        for kind, number, *_ in (line.split(",") for line in lines):
            if kind == "C":
                user = int(number.strip('"'))
            elif kind == "V":
                events.append((user, int(number)))
    return pl.DataFrame(events, ["user", "item"], orient="row")


def matrix(events):
    users = events["user"].rank("dense").to_numpy() - 1
    return csr_array((np.ones(len(users)), (users, events["item"])), (users.max() + 1, AREAS))


def draw(events, given, seed):
    """The given visits and the withheld ones."""
    count = pl.len().over("user")
    shuffled = events.filter(count > (given or 1)).sample(fraction=1, shuffle=True, seed=seed)
    is_given = pl.int_range(pl.len()).over("user") < (given or count - 1)
    return shuffled.filter(is_given), shuffled.filter(~is_given)


def ranked_by(scores, areas):
    def rank(given):
        seen = matrix(given)
        values = np.where(seen[:, areas].toarray(), -np.inf, scores(seen[:, areas]))
        best = areas[np.argsort(-values, axis=1, kind="stable")[:, :DEPTH]]
        users = given["user"].unique().sort().to_numpy()
        ranks = np.tile(np.arange(1, DEPTH + 1), len(users))
        return pl.DataFrame({"user": users.repeat(DEPTH), "item": best.ravel(), "rank": ranks})

    return rank


def peers(train):
    areas = train["item"].unique().sort().to_numpy()
    chosen = matrix(train)[:, areas]
    inverse = np.linalg.inv((chosen.T @ chosen).toarray() + 100 * np.eye(len(areas)))
    ease = np.eye(len(areas)) - inverse / np.diag(inverse)
    return {
        "Popularity": ranked_by(lambda _: chosen.sum(axis=0), areas),
        "EASE": ranked_by(lambda seen: seen @ ease, areas),
    }


def ranked_score(ranking, withheld):
    hits = withheld.join(ranking.cast({"user": pl.Int64, "item": pl.Int64}), on=["user", "item"])
    best = np.cumsum(WORTH)[withheld["user"].value_counts()["count"].to_numpy() - 1].sum()
    return 100 * WORTH[hits["rank"].to_numpy() - 1].sum() / best


def large_log():
    rng = np.random.default_rng(0)
    users = np.arange(200_000).repeat(rng.geometric(1 / 12, 200_000))
    favourites = np.array([rng.permutation(5000) for _ in range(50)])
    items = favourites[users % 50, (5000 * rng.random(len(users)) ** 5).astype(int)]
    start = time.perf_counter()
    recommender = bn.Recommender.learn({"user": users, "item": items})
    learning = time.perf_counter() - start
    serving, best = best_time(lambda: recommender.recommend(favourites[0, 1:6]), most=200)
    assert best[0][0] == str(favourites[0, 0])
    return len(users), learning, serving, peak_megabytes()


def run(page, full):
    train, test = visits("anonymous-msweb.data.gz"), visits("anonymous-msweb.test.gz")
    bn.Recommender.learn(train.head(200)).recommend()
    learning, recommender = best_time(lambda: bn.Recommender.learn(train))
    methods = peers(train) | {
        "beliefnet": lambda given: recommender.recommend_all(given, DEPTH, unknown="ignore")
    }
    page.table("Ranked score", ["Method", *GIVEN], ([name, *row] for name, row in PAPER.items()))
    draws = [[draw(test, given, seed) for seed in range(DRAWS)] for given in GIVEN.values()]
    for name, rank in methods.items():
        scores = [[ranked_score(rank(given), rest) for given, rest in one] for one in draws]
        page.row([name, *(f"{np.mean(one):.2f}" for one in scores)])

    serving, _ = best_time(lambda: recommender.recommend([1001, 1003, 1008, 1018, 1034]), most=200)
    header = ["Log", "Choices", "Learning", "One recommendation", "Peak memory"]
    page.table(
        "Time", header, [["msweb", f"{len(train):,}", seconds(learning), seconds(serving), ""]]
    )
    choices, learning, serving, peak = isolated(large_log, seconds=900)
    page.row(["large", f"{choices:,}", seconds(learning), seconds(serving), f"{peak:,.0f} MB"])
