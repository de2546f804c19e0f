from collections import Counter

import numpy as np
import pytest

from beliefnet import BeliefnetWarning, InputError, LimitError
from beliefnet.data.bins import Histogram
from beliefnet.data.column import Column
from beliefnet.data.reading import read_cases
from beliefnet.data.summary import Columns
from tests.data.reading import cells, columns, read, weighted_rows

RNG = np.random.default_rng(0)
N = 600
NORMAL = RNG.normal(size=N)
COIN = RNG.choice(["heads", "tails"], N)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("x", NORMAL, "continuous"),
        ("age", RNG.integers(18, 90, N), "continuous"),
        ("grade", RNG.integers(1, 12, N), "discrete"),
        ("ward_id", RNG.integers(1, 40, N), "discrete"),
        ("x", [f"{n:03}" for n in RNG.integers(1, 150, N)], "discrete"),
        ("x", [*map(str, RNG.integers(100, 200, N - 1)), "V57"], "discrete"),
        ("x", np.where(NORMAL > 1, NORMAL, 0), "binned"),
        ("x", RNG.choice([0.5, 1.5, 4], N), "binned"),
        ("x", np.full(N, 2.5), "binned"),
        ("x", RNG.permutation(N), "ignored"),
        ("PatientID", RNG.integers(0, 400, N), "ignored"),
        ("x", [f"person {n}" for n in range(N)], "ignored"),
        ("x", np.arange(N).astype("datetime64[D]"), "ignored"),
        ("x", [None] * N, "ignored"),
    ],
)
def test_kinds(name, values, kind):
    assert columns({name: values, "coin": COIN})[name].kind == kind
    as_text = ["" if value is None else str(value) for value in values]
    assert columns({name: as_text, "coin": COIN})[name].kind == kind


def test_options_overrule_the_kinds():
    table = {"id": np.arange(N), "grade": np.arange(N) % 4, "x": NORMAL, "coin": COIN}
    found = columns(
        table, discrete="id", continuous=["grade"], bins={"x": [-1, 0.5]}, ignore="coin"
    )
    assert [column.kind for column in found.values()] == [
        "discrete",
        "continuous",
        "binned",
        "ignored",
    ]
    assert found["x"].states == ("<-1", "[-1..0.5)", ">=0.5")
    assert "binned in 3  <-1, [-1..0.5), >=0.5 (as asked)" in str(Columns(found.values()))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ignore": ["con"]}, "Unknown column 'con' in ignore. Did you mean 'coin'"),
        ({"discrete": "x", "continuous": "x"}, "both"),
        ({"continuous": "coin"}, "column 'coin'.*finite number"),
        ({"bins": {"coin": 3}}, "'coin'"),
        ({"bins": {"x": [2, 1]}}, "rising order"),
        ({"bins": 1}, "2 or more"),
        ({"states": {"coin": ["heads"]}}, "Unknown state 'tails' of 'coin' in row"),
        ({"weights": "x"}, "a weight must be 0 or more"),
        ({"weights": [1, 2]}, "600 numbers"),
        ({"missing": "drop"}, "Unknown missing 'drop'"),
        ({"names": ["a"]}, "names lists 1 columns"),
        ({"recode": {"coin": 3}}, "dict or a function"),
    ],
)
def test_wrong_options(options, message):
    with pytest.raises(InputError, match=message):
        read({"x": NORMAL, "coin": COIN}, **options)


def test_too_many_states():
    with pytest.raises(LimitError, match="States of 'x'"):
        read({"x": np.arange(33_000)}, discrete="x")


def test_bins_hold_equal_shares_whatever_the_unit():
    def bins(values):
        return read({"x": values}, bins=4).resident.codes[0].tolist()

    assert Counter(bins(NORMAL)) == dict.fromkeys(range(4), N // 4)
    assert bins(NORMAL * 1e-7 + 3) == bins(NORMAL) == bins(NORMAL * 1e200)


def test_equal_shares_give_as_many_bins_as_asked_and_a_spike_its_own():
    for seed in range(200):
        rng = np.random.default_rng(seed)
        weights = rng.pareto(0.7, rng.integers(1, 30)) + 0.01
        count = rng.integers(2, 9)
        starts = Histogram(np.arange(len(weights)) * 1.0, weights).equal_shares(count)
        assert len(starts) == min(count, len(weights)) - 1
        assert (np.diff([0, *starts, len(weights)]) > 0).all()
    spike = Histogram(np.arange(11.0), np.array([1.0] * 4 + [90] + [1] * 6))
    assert spike.equal_shares(3).tolist() == [4, 5]


def test_bins_are_cut_where_the_target_changes():
    x = np.arange(N) / 2
    found = columns({"x": x, "y": (x >= 40) & (x < 70)}, target="y")["x"]
    assert {round(cut, -1) for cut in found.cuts} == {40, 70} and len(found.cuts) <= 4
    assert "parent of 'y'" in found.reason


def test_binning_spreads_to_the_parents_of_binned_columns():
    def needs(discrete, continuous):
        return [parent for parent, child in [("a", "coin"), ("b", "a")] if child in discrete]

    cases = read_cases({"a": NORMAL, "b": -NORMAL, "c": NORMAL, "coin": COIN}, None, (), needs)
    assert [column.kind for column in cases.columns[:3]] == ["binned", "binned", "continuous"]


def test_a_link_that_no_gaussian_shows_is_kept_by_bins():
    stripes = (np.searchsorted([-1.4, -0.3, 0.3, 1.4], NORMAL) % 2).astype(bool)
    x = NORMAL.copy()
    for side in stripes, ~stripes:
        x[side] = (x[side] - x[side].mean()) / x[side].std()
    found = columns({"x": x, "z": stripes + RNG.normal(size=N), "stripe": stripes})
    assert (found["x"].kind, found["z"].kind) == ("binned", "continuous")
    assert "'stripe'" in found["x"].reason


def test_a_skewed_measurement_is_binned_only_beside_a_discrete_column_that_it_tells_about():
    x = np.exp(1.5 * NORMAL)
    assert columns({"x": x, "coin": COIN})["x"].kind == "continuous"
    assert "skewed" in columns({"x": x, "high": NORMAL + RNG.normal(size=N) > 0})["x"].reason


def test_blank_as_a_state():
    table = {"a": ["x", "?", "missing", None], "b": [1.5, None, 2.5, 3.5], "c": [1, 2, 1, 2]}
    cases = read(table, missing="state")
    assert cells(cases)["a"] == ["x", "(missing)", "missing", "(missing)"]
    assert cells(cases)["b"] == ["1.5", "missing", "2.5", "3.5"]
    assert cases.schema.named("c").states == ("1", "2")


def test_declared_blanks_and_placeholders():
    values = [*NORMAL[:200], -999.0]
    assert cells(read({"x": values}, blanks={"x": [-999]}))["x"] == [*values[:-1], None]
    with pytest.warns(BeliefnetWarning, match="'n.d.' is read as blank"):
        assert cells(read({"x": [*values[:-1], "n.d."]}))["x"] == [*values[:-1], None]


def test_letter_case_is_merged_except_in_genotypes():
    found = columns({"a": ["Yes", "yes", "yes", "NO"], "b": ["AA", "Aa", "aa", "aa"]})
    assert (found["a"].states, found["b"].states) == (("NO", "yes"), ("AA", "Aa", "aa"))


def test_recoding():
    codes = {"d": ["250.01", "459.9", "460", "V57", "785", "?"]}
    groups = {"*": "other", "250*": "sugar", "390..459": "heart", 785: "heart", "V*": None}
    expected = ["sugar", "heart", "other", None, "heart", None]
    assert cells(read(codes, recode={"d": groups}))["d"] == expected
    assert cells(read(codes, recode={"d": lambda code: code[0]}))["d"] == [*"244V7", None]


def test_rare_labels_become_one_state_that_takes_new_labels_too():
    cases = read({"d": [*"aaabbbcd"]}, rare=2)
    assert cells(cases)["d"] == [*"aaabbb", "other", "other"]
    assert [cases.columns[0].code(cases.schema[0], text) for text in ("B", "new")] == [1, 2]


def test_declared_states_come_first_and_absent_variables_are_blank():
    declared = [Column("a", "discrete", ("yes", "NA", "no")), Column("h", "discrete", ("0", "1"))]
    cases = read({"b": [1, 2, 1, 2], "A ": ["No", "NA", "maybe", "?"]}, declared)
    assert cases.schema.named("a").states == ("yes", "NA", "no", "maybe")
    assert cells(cases) == {"b": [*"1212"], "a": ["no", "NA", "maybe", None], "h": [None] * 4}


def test_an_experts_states_can_name_bins():
    declared = [Column("x", "discrete", ("low", "high"))]
    with pytest.raises(InputError, match="holds numbers"):
        read({"x": NORMAL}, declared)
    found = cells(read({"x": NORMAL}, declared, bins={"x": [0]}))["x"]
    assert found == np.where(NORMAL < 0, "low", "high").tolist()


def test_a_weight_is_a_repeated_row():
    weights = RNG.integers(0, 4, N)
    weighted = read({"x": NORMAL, "coin": COIN, "w": weights}, weights="w", bins=3)
    repeated = read({"x": NORMAL.repeat(weights), "coin": COIN.repeat(weights)}, bins=3)
    assert weighted_rows(weighted) == weighted_rows(repeated)
    assert len(weighted.resident) == np.count_nonzero(weights)
