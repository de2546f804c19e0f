import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import beliefnet as bn
from beliefnet.apps.recommending.member import LENGTHS, LIKELY_TASTE
from beliefnet.cli.main import run

GROUPS = ["jazz", "rock", "folk"]


@pytest.fixture(scope="module")
def log():
    """Three tastes of eight items, a profile that tells the taste, and a case with each guitar."""
    rng, events = np.random.default_rng(0), []
    for user in range(600):
        items = [f"{GROUPS[user % 3]}{k}" for k in rng.permutation(8)[: rng.integers(1, 6)]]
        items += ["guitar", "case"] * int(rng.random() < 0.2)
        events += [(user, item) for item in items]
    ages = [20 + 20 * (user % 3) + rng.normal() for user in range(600)]
    profiles = {"user": range(600), "club": [GROUPS[user % 3] for user in range(600)], "age": ages}
    return pl.DataFrame(events, ["user", "item"], orient="row"), pl.DataFrame(profiles)


@pytest.fixture(scope="module")
def recommender(log):
    return bn.Recommender.learn(log[0], profiles=log[1])


def test_tastes_and_companions_are_found(recommender):
    ranked = recommender.recommend(["jazz0", "jazz1"], top=100)
    assert {item for item, _ in ranked[:6]} == {f"jazz{k}" for k in range(2, 8)}
    assert len(ranked) == 24 and sum(chance for _, chance in ranked) == pytest.approx(1)
    reason = recommender.reasons(["rock3", "guitar"], top=1)[0]
    assert (reason.item, reason.because) == ("case", "guitar")
    assert reason.without < reason.probability / 2


@pytest.mark.parametrize("profile", [{"club": "folk"}, {"age": 60.5}])
def test_a_profile_alone_gives_a_ranking(recommender, profile):
    items = {item for item, _ in recommender.recommend([], top=10, profile=profile)}
    assert items == {f"folk{k}" for k in range(8)} | {"guitar", "case"}


def test_the_sparse_walk_equals_walking_each_tree(recommender):
    chosen = [recommender.items.index(item) for item in ("jazz0", "rock2", "guitar")]
    by_trees, by_tastes = np.zeros((2, len(recommender.items)))
    for member in recommender.members:
        signs = member.tastes.log_signs
        shares = np.exp(member.tastes.log_weights + signs[chosen].sum(axis=0))
        shares /= shares.sum()
        by_tastes += np.exp(signs[: len(by_tastes)]) @ shares
        held = [*np.isin(range(len(signs)), chosen), *(LENGTHS <= 3), *(shares > LIKELY_TASTE)]
        ends = []
        for leaf, (source, feature) in enumerate(zip(member.sources, member.features, strict=True)):
            if source < 0:
                ends.append(leaf)
            elif source == ends[-1] and held[feature]:
                ends[-1] = leaf
        by_trees += member.probabilities[ends]
    by_trees[chosen] = by_tastes[chosen] = 0
    expected = 0.85 * by_trees / by_trees.sum() + 0.15 * by_tastes / by_tastes.sum()
    for item, chance in recommender.recommend(["jazz0", "rock2", "guitar"], top=100):
        assert chance == pytest.approx(expected[recommender.items.index(item)])


def test_a_batch_equals_single_users(recommender):
    events = pd.DataFrame({"user": ["b", "a", "b"], "item": ["jazz0", "rock1", "guitar"]})
    table = recommender.recommend_all(events, 3, {"user": ["c", "a"], "club": ["folk", "rock"]})
    singles = [
        *recommender.recommend(["jazz0", "guitar"], 3),
        *recommender.recommend(["rock1"], 3, {"club": "rock"}),
        *recommender.recommend([], 3, {"club": "folk"}),
    ]
    assert list(table["user"]) == list("bbbaaaccc") and list(table["rank"]) == [1, 2, 3] * 3
    assert list(table["item"]) == [item for item, _ in singles]
    assert list(table["probability"]) == pytest.approx([chance for _, chance in singles])


def test_results_survive_saving_threads_and_row_order(recommender, log, tmp_path):
    bn.save(recommender, tmp_path / "shop.json")
    again = bn.Recommender.learn(pl.concat([log[0].reverse()] * 2), profiles=log[1], threads=1)
    for other in bn.load(tmp_path / "shop.json"), pickle.loads(pickle.dumps(recommender)), again:
        assert other.recommend(["folk1"], 5, {"age": 41}) == recommender.recommend(
            ["folk1"], 5, {"age": 41}
        )


def test_unknown_items_are_named_or_left_out(recommender):
    with pytest.raises(bn.InputError, match="Did you mean 'guitar'"):
        recommender.recommend(["gitar"])
    with pytest.warns(bn.BeliefnetWarning, match="never seen"):
        assert recommender.recommend(["gitar", "case"], unknown="blank") == recommender.recommend(
            "case"
        )


def test_users_with_one_choice_each_give_popularity():
    recommender = bn.Recommender.learn({"user": [1, 2, 3, 4], "item": [7, 7, 8, 9]})
    assert recommender.recommend([8.0])[0][0] == "7"
    assert recommender.recommend([7, 8, 9]) == []


def test_command_line(log, tmp_path, capsys):
    events, model = str(tmp_path / "events.csv"), str(tmp_path / "shop.json")
    log[0].write_csv(events)
    assert run(["recommend", model, "--learn", events, "guitar", "--top", "1"]) == 0
    assert capsys.readouterr().out.split()[::4] == ["case", "guitar"]
    assert run(["recommend", model, "--batch", events, "--top", "2"]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 1 + 2 * 600


def test_the_columns_of_a_log_match_whatever_their_case():
    events = {"User": [1, 1, 2, 2], "ITEM": ["tea", "milk", "Tea", "milk"]}
    with pytest.warns(bn.BeliefnetWarning, match="only in case"):
        model = bn.Recommender.learn(events)
    assert {item for item, _ in model.recommend(["milk"])} == {"tea", "Tea"}


def test_new_users_are_served_from_their_profiles_alone(recommender):
    profiles = pd.DataFrame(
        {"user": ["new", "newer"], "club": ["folk", "ska"], "age": [60.0, 20.5]}
    )
    table = recommender.recommend_all(None, 3, profiles, unknown="ignore")
    for user, row in profiles.set_index("user").iterrows():
        ranked = recommender.recommend([], 3, row, unknown="ignore")
        assert table[table["user"] == user]["item"].tolist() == [item for item, _ in ranked]
    with pytest.warns(bn.BeliefnetWarning, match="ska"):
        assert recommender.recommend([], 3, row, unknown="blank") == ranked
    with pytest.raises(bn.InputError, match="ska"):
        recommender.recommend([], 3, row)
