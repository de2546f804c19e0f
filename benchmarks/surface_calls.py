"""Every public call as a job: a function from `Inputs` to the call that is timed."""

import pickle
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import beliefnet as bn
from beliefnet.infer import product

DISCRETE = ("tall", "wide", "sparse", "many-state", "mostly blank")
TABLES = (*DISCRETE, "mixed", "mixed, wide")
CATEGORIES = ("tall, categories", "wide, categories")
FEW_TABLES = ("tall", "mostly blank", "mixed")
NETWORKS = ("wide", "many-state", "mixed, wide")
STEPS = ("long", "many-state steps")
EVENTS = ("many users", "many items")
GREEDY = {"search": "greedy", "score": "bic"}
FORMATS = ("json", "bif", "net", "xdsl", "xmlbif", "dsc", "dne", "uai", "txt")


class Call(NamedTuple):
    shapes: tuple[str, ...]
    prepare: Callable
    weighs_pairs: bool = False  # so it needs time in the square of the number of variables
    joins_pairs: bool = False  # the joint of two distant variables needs the cube of their states


def _learning(shapes, function, **options):
    return Call(shapes, lambda x: partial(getattr(bn, function), x.table, **options), True)


def _question(ask, shapes=NETWORKS):
    return Call(shapes, lambda x: x.asking(partial(ask, x)))


def _loading(suffix):
    return Call(("wide", "many-state"), lambda x: partial(bn.load, x.saved(f"net.{suffix}")))


def _saving(suffix):
    return Call(("wide", "many-state"), lambda x: partial(bn.save, x.net, x.path(f"out.{suffix}")))


def _learning_from_file(x):
    x.frame.write_csv(x.path("cases.csv"))
    return partial(bn.learn, x.path("cases.csv"), search="tree")


def _estimator(name, method, with_target=False):
    def prepare(x):
        from beliefnet import sklearn

        features = x.in_library(x.frame.drop(x.target))
        known = [x.frame[x.target].fill_null("unknown").to_numpy()] if with_target else []
        return lambda: getattr(getattr(sklearn, name)().fit(features, *known), method)(features)

    return Call(FEW_TABLES, prepare, True)


def _first_query(nodes):
    product._layout.cache_clear()  # which would know the structure from the call before
    return bn.Network(nodes).query()


def _online(x):
    steps = x.steps[: len(x.steps) // 100].to_dicts()
    return lambda: list(map(x.hmm.online("state").update, steps))


LEARNING = {
    "learn": _learning(TABLES, "learn"),
    "learn, greedy": _learning(TABLES + CATEGORIES, "learn", **GREEDY),
    "learn, tree, from CSV": Call(("tall", "wide", "mixed"), _learning_from_file, True),
    "learn, k2": _learning(("tall", "wide"), "learn", search="k2"),
    "learn, exact": _learning(("tall",), "learn", search="exact"),
    "learn, graphs": _learning(("wide", "sparse", "many-state", "mixed"), "learn", local="graph"),
    "learn, hidden": _learning(("mostly blank",), "learn", hidden={"cause": 2}),
    "learn, prior": Call(
        ("wide", "many-state", "mixed"),
        lambda x: partial(bn.learn, x.table, prior=x.other_net, ess=20),
        True,
    ),
    "learn, target": Call(
        ("wide", "sparse", "mixed"), lambda x: partial(bn.learn, x.table, target=x.target), True
    ),
    "learn_mixture": _learning(("sparse", "mixed"), "learn_mixture", components=3, keep=1),
    "fit": Call(TABLES + CATEGORIES, lambda x: partial(bn.fit, x.net.arcs, x.table)),
    "fit, mixture": Call(("tall",), lambda x: partial(bn.fit, x.mixture, x.table, iterations=5)),
    "score": Call(
        ("tall", "wide", "many-state", "mixed", *CATEGORIES),
        lambda x: partial(bn.score, x.net.arcs, x.table, score="bic"),
    ),
    "arc_strength": _learning(("tall", "mixed"), "arc_strength", samples=10),
    "arc_strength, greedy": _learning(("tall", "mixed"), "arc_strength", samples=10, **GREEDY),
    "cross_validate": _learning(("tall", "mixed"), "cross_validate"),
    "cross_validate, greedy": _learning(("tall", "mixed"), "cross_validate", **GREEDY),
    "NetworkClassifier": _estimator("NetworkClassifier", "predict_proba", with_target=True),
    "NetworkImputer": _estimator("NetworkImputer", "transform")._replace(shapes=("mostly blank",)),
    "NetworkDensity": _estimator("NetworkDensity", "score_samples")._replace(shapes=("mixed",)),
}
ROWS = {
    "sample": Call(("tall", *NETWORKS), lambda x: partial(x.net.sample, x.shape.rows)),
    "log_likelihood": Call(TABLES + CATEGORIES, lambda x: partial(x.net.log_likelihood, x.table)),
    "predict_proba": Call(TABLES, lambda x: partial(x.net.predict_proba, x.table, x.target)),
    "predict": Call(FEW_TABLES, lambda x: partial(x.net.predict, x.table, x.target)),
    "complete": Call(TABLES, lambda x: partial(x.net.complete, x.in_library(x.frame[:, ::2]))),
    "evaluate": Call(FEW_TABLES, lambda x: partial(bn.evaluate, x.net, x.table, x.target)),
    "Mixture.membership": Call(FEW_TABLES, lambda x: partial(x.mixture.membership, x.table)),
    "Mixture.complete": Call(("mostly blank",), lambda x: partial(x.mixture.complete, x.table)),
}
QUESTIONS = {
    "query": _question(lambda x, given: x.net.query(given=given).to_dict()),
    "query, sampled": _question(
        lambda x, given: x.net.query(x.target, given, method="sample", samples=1000)
    ),
    "joint": _question(lambda x, given: x.net.joint([x.target], given)),
    "explain": _question(lambda x, given: x.net.explain(given)),
    "explain, over": _question(lambda x, given: x.net.explain(given, over=[x.target])),
    "explanations": _question(lambda x, given: x.net.explanations(given)),
    "sample, given": _question(lambda x, given: x.net.sample(1000, given)),
    "do, query": _question(lambda x, given: x.net.do(given).query()),
    "decide": _question(lambda x, given: bn.decide(x.net, x.utilities, given).value_of_information),
    "mutual_information": _question(
        lambda x, given: bn.mutual_information(x.net, x.target, given)
    )._replace(joins_pairs=True),
    "why": _question(lambda x, given: str(bn.why(x.net, x.target, given)))._replace(
        weighs_pairs=True
    ),
    "draw": _question(lambda x, given: bn.draw(x.net, given)),
    "d_separated": _question(
        lambda x, given: x.net.d_separated(x.target, [*given][:1], [*given][1:]), ("wide",)
    ),
    "Mixture.query": _question(lambda x, given: x.mixture.query(given=given)),
    "Mixture.explain": _question(lambda x, given: x.mixture.explain(given)),
    "Mixture.summary": Call(NETWORKS, lambda x: x.mixture.summary),
    "equivalence_class": Call(("wide",), lambda x: x.net.equivalence_class),
    "compare": Call(
        NETWORKS, lambda x: lambda: str(bn.compare(x.net, x.other_net)), joins_pairs=True
    ),
    "Network, first query": Call(NETWORKS, lambda x: partial(_first_query, x.net.nodes)),
    "pickle": Call(("wide",), lambda x: lambda: pickle.loads(pickle.dumps(x.net))),
}
SEQUENCES = {
    "filter": Call(STEPS, lambda x: partial(x.hmm.filter, x.steps, "state")),
    "smooth": Call(STEPS, lambda x: partial(x.hmm.smooth, x.steps, "state")),
    "explain steps": Call(STEPS, lambda x: partial(x.hmm.explain, x.steps)),
    "explanations of steps": Call(STEPS, lambda x: partial(x.hmm.explanations, x.steps, 3)),
    "log_likelihood of steps": Call(STEPS, lambda x: partial(x.hmm.log_likelihood, x.steps)),
    "complete steps": Call(STEPS, lambda x: partial(x.hmm.complete, x.steps)),
    "forecast": Call(STEPS, lambda x: partial(x.hmm.forecast, x.steps, "state", 10)),
    "sample steps": Call(STEPS, lambda x: partial(x.hmm.sample, x.shape.rows)),
    "online, 1% of steps": Call(STEPS, _online),
    "unroll, 1% of steps": Call(STEPS, lambda x: partial(x.hmm.unroll, x.shape.rows // 100)),
    "fit steps": Call(STEPS, lambda x: partial(bn.fit, x.hmm, x.steps, iterations=5)),
    "learn_dynamic": Call(STEPS, lambda x: partial(bn.learn_dynamic, x.path_and_steps)),
}
RECOMMENDING = {
    "Recommender.learn": Call(EVENTS, lambda x: partial(bn.Recommender.learn, x.events)),
    "recommend": Call(EVENTS, lambda x: partial(x.recommender.recommend, x.events["item"][:3])),
    "reasons": Call(EVENTS, lambda x: partial(x.recommender.reasons, x.events["item"][:3])),
    "recommend_all": Call(EVENTS, lambda x: partial(x.recommender.recommend_all, x.events)),
}
FILES = {f"load .{suffix}": _loading(suffix) for suffix in FORMATS} | {
    f"save .{suffix}": _saving(suffix) for suffix in FORMATS
}
GROUPS = {
    "Questions": QUESTIONS,
    "Calls on tables": ROWS,
    "Learning": LEARNING,
    "Sequences": SEQUENCES,
    "Recommending": RECOMMENDING,
    "Files": FILES,
}
