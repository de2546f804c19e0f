import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import beliefnet as bn

NAMES = ["age", "sex", "smoking", "blood pressure", "x-ray", "a, #1"]


def read(tmp_path, text, name="rules.txt", encoding="utf-8"):
    (tmp_path / name).write_text(text, encoding=encoding, newline="")
    return bn.Rules.read(tmp_path / name)


def pairs(matrix):
    return {(NAMES[row], NAMES[column]) for row, column in np.argwhere(matrix)}


@pytest.mark.parametrize(
    ("line", "forbidden"),
    [
        ("forbid sex -> age  # why", {("sex", "age")}),
        ("Forbid sex->age", {("sex", "age")}),
        ("forbid age ← sex", {("sex", "age")}),
        ("NotParentChild(sex, age)", {("sex", "age")}),
        ("forbid x-ray -- sex", {("x-ray", "sex"), ("sex", "x-ray")}),
        ('forbid "a, #1" -> blood pressure', {("a, #1", "blood pressure")}),
        ("forbid “a, #1” -> 'age', sex", {("a, #1", "age"), ("a, #1", "sex")}),
        ("forbid * -> age", {(name, "age") for name in NAMES[1:]}),
        ("tiers age < sex < x-ray", {("sex", "age"), ("x-ray", "age"), ("x-ray", "sex")}),
        ("require age -> sex", {("sex", "age")}),
    ],
)
def test_each_form_of_rule(tmp_path, line, forbidden):
    assert pairs(read(tmp_path, f"# rules\n\n{line}\n").matrix(NAMES)) == forbidden


def test_a_file_says_what_the_constructor_does(tmp_path):
    text = "require sex -> smoking\r\ntiers age, sex < smoking\r\nroot age\r\nmax_parents 3\r\n"
    built = bn.Rules((), [("sex", "smoking")], [["age", "sex"], ["smoking"]], "age", 3)
    for rules in read(tmp_path, text, encoding="utf-8-sig"), pickle.loads(pickle.dumps(built)):
        assert (rules.root, rules.max_parents) == ("age", 3)
        np.testing.assert_array_equal(rules.constraints(NAMES), built.constraints(NAMES))
    required = pairs(built.constraints(NAMES).required)
    assert required == {("sex", "smoking"), *(("age", name) for name in NAMES[1:])}


def test_a_matrix_is_read_from_files_and_frames(tmp_path):
    names, cells = ["a", "b", "c"], [[0, 1, 0], [0, 0, 0], [1, 1, 0]]
    frame = pd.DataFrame(cells, names, names)
    for rules in (
        read(tmp_path, frame.to_csv(), "rules.csv"),
        read(tmp_path, frame.iloc[::-1].to_csv(sep=";"), "rules.txt"),
        bn.Rules.read(frame),
        bn.Rules.read(pl.from_pandas(frame.reset_index())),
    ):
        assert rules.matrix(names).tolist() == cells
    with pytest.raises(bn.InputError, match=r"Row 'c', column 'a'.*0 or 1"):
        read(tmp_path, ",a,b,c\na,0,1,0\nb,0,0,0\nc,2,1,0\n", "rules.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nforbit age -> sex", "line 2.*Did you mean 'forbid'"),
        ("forbid age sex", "line 1.*forbid a -> b"),
        ('forbid "age -> sex', "Cannot read"),
        ("require age -- sex", "require a -> b"),
        ("max_parents -1", "max_parents 3"),
        ("forbid age -> smokng", "'smokng'.*line 1.*Did you mean 'smoking'"),
        ("require age -> age", "own parent"),
        ("require age -> sex\nforbid sex -- age", "sex -- age.*line 2.*age -> sex.*line 1"),
        ("tiers age < sex\nrequire sex -> age", "tiers age < sex.*require sex -> age"),
        ("require age -> sex -> smoking\nrequire smoking -> age", "cycle.*line 2"),
        ("root age\nrequire sex -> age", "cycle.*root age"),
        ("root age\nroot sex", "'root sex'.*'root age'"),
        ("tiers age < sex, age", "two tiers"),
        ("require age, sex -> smoking\nmax_parents 1", "max_parents 1.*'smoking'"),
    ],
)
def test_bad_rules_are_named(tmp_path, text, message):
    with pytest.raises(bn.InputError, match=message):
        read(tmp_path, text).constraints(NAMES)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (bn.Rules(forbid=[("age", "sex")]), "'forbid age -> sex' forbids .* expert"),
        (bn.Rules(require=[("sex", "age")]), "cycle.*'require sex -> age'"),
        (bn.Rules(max_parents=0), "max_parents 0.*expert"),
    ],
)
def test_rules_against_the_expert_are_named(rules, message):
    with pytest.raises(bn.InputError, match=message):
        rules.constraints(NAMES, [("age", "sex")])


@pytest.mark.parametrize(
    "arguments", [{"forbid": ("ab", "cd")}, {"require": [(1, 2)]}, {"tiers": "ab"}, {"root": 3}]
)
def test_malformed_arguments_are_refused(arguments):
    with pytest.raises(bn.InputError):
        bn.Rules(**arguments)
