"""Small files that describe too much, and damaged files: a model or a clear error, never more."""

import gzip
import random
import re
import tracemalloc
import warnings
from pathlib import Path

import pytest

import beliefnet as bn
from beliefnet.formats import files
from tests.formats.support import READ, clinic, loaded, quietly

SAVED = Path(__file__).parent / "saved"
HEAD = '{"format": "beliefnet", "version": 1, "model": '


def wide_bif(children, parents, states="a, b"):
    count = states.count(",") + 1
    names = [f"v{i}" for i in range(parents + children)]
    text = "".join(f"variable {v} {{ type discrete [{count}] {{ {states} }}; }}\n" for v in names)
    given, row = ", ".join(names[:parents]), " ".join([str(1 / count)] * count)
    return text + "".join(
        f"probability ({v} | {given}) {{default {row};}}" for v in names[parents:]
    )


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        (".bif", wide_bif(1, 40), "Cells"),
        (".bif", wide_bif(30, 21), "Cells"),
        (".bif", wide_bif(1, 70, "a"), "Parents"),
        (".bif", "variable a { type discrete [2] {" + "x," * 40_000 + "}; }", "Names"),
        (".uai", "BAYES 99999999999", "Variables"),
        (".uai", "BAYES 1 1000000", "States"),
        (".uai", "BAYES 3 999 999 999 3 1 0 1 1 3 0 1 2", "Cells"),
        (".dne", "bnet n { node a { numstates = 999999999; }; };", "States"),
        (".dne", "bnet n {" + "a b {" * 5000, "nesting"),
        (".dsc", "network n " + "{" * 5000, "nesting"),
        (".xml", "<BIF>" * 5000, "nesting"),
        (".txt", "{0} -> {0}".format(",".join(map(str, range(2000)))), "Arcs"),
        (
            ".json",
            HEAD + '{"kind":"mixture","weights":[1],"components":[' * 150 + "]}" * 150 + "}",
            "Levels",
        ),
    ],
    ids=lambda value: value[:12],
)
def test_refused_before_allocating(tmp_path, suffix, text, message):
    tracemalloc.start()
    try:
        with pytest.raises(bn.LimitError, match=message):
            loaded(tmp_path, suffix, text)
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


def test_the_size_limit_is_on_unpacked_bytes_and_holds_for_saving(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1000)
    (tmp_path / "big.bif.gz").write_bytes(gzip.compress(b" " * 2000))
    with pytest.raises(bn.LimitError, match="1,000 bytes"):
        bn.load(tmp_path / "big.bif.gz")
    with pytest.raises(bn.LimitError, match="Bytes"):
        bn.save(clinic(), tmp_path / "big.bif")


def test_deep_json(tmp_path):
    with pytest.raises(bn.InputError, match="nested too deeply"):
        loaded(tmp_path, ".json", HEAD + "[" * 100_000)


@pytest.mark.parametrize(
    "doctype", ['[<!ENTITY e "text">]', '[<!ENTITY e SYSTEM "other.txt">]', 'SYSTEM "other.txt"']
)
def test_xml_entities_are_not_expanded(tmp_path, doctype):
    with pytest.raises(bn.InputError, match="line 1: The XML entity 'e'"):
        loaded(tmp_path, ".xml", f"<!DOCTYPE BIF {doctype}><BIF>&e;</BIF>")


ODD_TOKENS = [*b'" { } ( ) [ ] ; , | = : < > & # % \\ /* // -1 0 1e999 nan null "" \xff \0'.split()]


def damaged(data, rng):
    tokens = re.findall(rb"[\w.]+|\s+|.", data, re.DOTALL)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at, length = rng.randrange(len(tokens) + 1), rng.choice([0, 1, 1, 1, 3, 20])
        other = rng.randrange(len(tokens) + 1)
        patches = [[], [rng.choice(ODD_TOKENS)], tokens[other : other + (length or 9)], [b"9" * 30]]
        tokens[at : at + length] = rng.choice(patches)
    return b"".join(tokens)


def fuzz(source, folder, rounds, seed=0):
    rng, data, path = random.Random(seed), source.read_bytes(), folder / f"damaged{source.suffix}"
    refused = 0
    for _ in range(rounds):
        path.write_bytes(damaged(data, rng))
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            try:
                quietly(bn.load, path)
            except (bn.InputError, bn.LimitError):
                refused += 1
    return refused


@pytest.mark.parametrize("suffix", READ)
def test_damaged_networks(tmp_path, suffix):
    quietly(bn.save, clinic(), tmp_path / f"whole{suffix}")
    assert fuzz(tmp_path / f"whole{suffix}", tmp_path, 300) > 100


@pytest.mark.parametrize("source", sorted(SAVED.iterdir()), ids=lambda path: path.name)
def test_damaged_models_of_every_kind(tmp_path, source):
    assert fuzz(source, tmp_path, 200) > 60
