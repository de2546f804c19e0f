"""pyAgrum and pgmpy load what we write, and we load what they write."""

import numpy as np
import pytest

import beliefnet as bn
from tests.formats.support import assert_close, clinic, quietly

gum = pytest.importorskip("pyagrum")
readwrite = pytest.importorskip("pgmpy.readwrite")

PGMPY = {".bif": "BIF", ".xmlbif": "XMLBIF", ".net": "NET", ".xdsl": "XDSL", ".uai": "UAI"}


def from_agrum(net):
    tables = map(net.cpt, net.nodes())
    return bn.Network(
        bn.Table(t.names[0], t.variable(0).labels(), t.toarray(), t.names[:0:-1]) for t in tables
    )


def from_pgmpy(model):
    return bn.Network(
        bn.Table(
            cpd.variable,
            cpd.state_names[cpd.variable],
            np.moveaxis(cpd.values, 0, -1),
            cpd.variables[1:],
        )
        for cpd in model.get_cpds()
    )


def pgmpy_model(path):
    return getattr(readwrite, f"{PGMPY[path.suffix]}Reader")(str(path)).get_model()


def written(net, folder, suffix):
    bn.save(net, folder / f"ours{suffix}")
    return folder / f"ours{suffix}"


@pytest.mark.parametrize("suffix", [".bif", ".bifxml", ".net"])
def test_agrum_both_ways(tmp_path, suffix):
    theirs = gum.loadBN(str(written(clinic(), tmp_path, suffix)))
    assert_close(from_agrum(theirs), clinic())
    gum.saveBN(theirs, str(tmp_path / f"theirs{suffix}"), allowModificationWhenSaving=True)
    assert_close(bn.load(tmp_path / f"theirs{suffix}"), clinic(), 1e-5)


@pytest.mark.parametrize("suffix", [".bif", ".xmlbif", ".net", ".xdsl"])
def test_pgmpy_both_ways(tmp_path, suffix):
    assert_close(from_pgmpy(pgmpy_model(written(clinic(), tmp_path, suffix))), clinic())
    theirs = pgmpy_model(written(bn.Network(clinic().nodes), tmp_path, suffix))
    getattr(readwrite, f"{PGMPY[suffix]}Writer")(theirs).write(str(tmp_path / f"theirs{suffix}"))
    assert_close(bn.load(tmp_path / f"theirs{suffix}"), clinic(), 1e-3)


@pytest.mark.parametrize("suffix", [".bif", ".xdsl", ".net"])
def test_both_load_names_that_the_format_forbids(tmp_path, suffix):
    rows = [[0.1, 0.9], [0.2, 0.8], [0.3, 0.7]]
    age = bn.Table("age (years)", ["<25", "[25-50)", ">=50"], [0.2, 0.3, 0.5])
    net = bn.Network([age, bn.Table("table", ["1.5", "a, b"], rows, age.name)])
    path = written(net, tmp_path, suffix)
    for theirs in (from_agrum(gum.loadBN(str(path))), from_pgmpy(pgmpy_model(path))):
        np.testing.assert_allclose(theirs.table(theirs.arcs[0][1]), rows, atol=1e-6)


def test_agrum_xdsl_has_its_own_axis_order(tmp_path):
    theirs = gum.loadBN(str(written(clinic(), tmp_path, ".bif")))
    gum.saveBN(theirs, str(tmp_path / "theirs.xdsl"))
    with pytest.warns(bn.BeliefnetWarning, match="first parent changes fastest"):
        assert_close(bn.load(tmp_path / "theirs.xdsl"), clinic(), 1e-5)


def test_their_uai_dialects(tmp_path):
    net = bn.Network(clinic().nodes)
    path = tmp_path / "theirs.uai"

    def check():
        found = quietly(bn.load, path)
        child = next(node for node in found.nodes if len(node.parents) == 3)
        axes = [child.parent_sizes.index(size) for size in (3, 2, 4)]
        np.testing.assert_allclose(child.table().transpose(*axes, 3), net.table("test"), atol=1e-4)

    gum.saveBN(gum.loadBN(str(written(net, tmp_path, ".bif"))), str(path))
    check()
    readwrite.UAIWriter(pgmpy_model(written(net, tmp_path, ".bif"))).write(str(path))
    check()
