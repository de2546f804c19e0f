"""The real tables as Polars frames, each with its class, split into training and test."""

import gzip
import re
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.harness import DATA

TABLES = DATA / "tables"
FOLDS = 5
ADULT = (
    "age workclass fnlwgt education education_num marital_status occupation relationship race sex "
    "capital_gain capital_loss hours_per_week native_country income"
)


class Task(NamedTuple):
    target: str
    splits: list  # of (training, test)


def read(text, names=None, **options):
    """Comma-separated bytes in which a space may follow each comma, and "?" is blank."""
    return pl.read_csv(
        re.sub(rb", +", b",", text).strip(),
        has_header=names is None,
        new_columns=names,
        null_values=["?", ""],
        infer_schema_length=None,
        **options,
    )


def content(relative):
    data = (TABLES / relative).read_bytes()
    return gzip.decompress(data) if relative.endswith(".gz") else data


def folds(table, count=FOLDS, groups=None):
    """Random folds; rows with the same value of `groups` stay together."""
    members = np.arange(len(table)) if groups is None else table[groups].rank("dense") - 1
    fold = np.random.default_rng(0).permutation(len(table))[np.asarray(members)] % count
    return [(table.filter(fold != k), table.filter(fold == k)) for k in range(count)]


def masked(table, share, seed=0):
    """The table with each cell blank with probability `share`."""
    rng = np.random.default_rng([seed, 1])  # apart from any stream that drew the table
    return table.select(
        pl.when(pl.Series(rng.random(len(table)) >= share)).then(pl.col(name)).alias(name)
        for name in table.columns
    )


def adult():
    training = read(content("adult/adult-train.csv.gz"), ADULT.split())
    test = read(content("adult/adult-test.csv.gz").replace(b"K.", b"K"), ADULT.split())
    return Task("income", [(training, test)])


def heart():
    table = read(content("heart/processed.cleveland.data"))
    return Task("Target", folds(table.with_columns(pl.col("Target") > 0)))


def votes():
    names = ["party", *(f"vote{number}" for number in range(1, 17))]
    return Task("party", folds(read(content("votes/house-votes-84.data"), names)))


def soybean():
    header, data = content("soybean/soybean.arff.gz").split(b"@DATA")
    names = re.findall(r"(?m)^@ATTRIBUTE\s+(\S+)", header.decode())
    return Task("class", folds(read(data, names, comment_prefix="%")))


def titanic():
    return Task("Survived", folds(read(content("titanic/titanic_train.csv"))))


def sachs():
    table = read(content("sachs/sachs.2005.continuous.txt.gz"), separator="\t")
    return Task("erk", folds(table)[:1])


def diabetes130():
    table = read(content("diabetes130/diabetic_data.csv.gz"))
    return Task("readmitted", folds(table, groups="patient_nbr")[:1])


TASKS = (adult, heart, votes, soybean, titanic, sachs, diabetes130)
