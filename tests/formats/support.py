"""What the tests of model files share."""

import warnings

import numpy as np

import beliefnet as bn
from beliefnet.models.about import About, Annotation

NAMED = (".json", ".txt", ".bif", ".xmlbif", ".xdsl", ".net", ".dne", ".dsc")
READ = (*NAMED, ".uai")


def quietly(call, *arguments):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bn.BeliefnetWarning)
        return call(*arguments)


def loaded(folder, suffix, text):
    path = folder / f"model{suffix}"
    path.write_text(text, encoding="utf-8")
    return bn.load(path)


def saved_and_loaded(model, folder, suffix):
    bn.save(model, folder / f"model{suffix}")
    return bn.load(folder / f"model{suffix}")


def assert_same(found, expected):
    assert found.schema == expected.schema
    for one, other in zip(found.nodes, expected.nodes, strict=True):
        assert one.all_parents == other.all_parents
        if one.variable.is_continuous:
            rows, wanted = one.leaf_table(), other.leaf_table()
            for field in ("intercepts", "slopes", "sds"):
                numbers = getattr(one.leaves, field)[rows], getattr(other.leaves, field)[wanted]
                np.testing.assert_array_equal(*numbers)
        else:
            np.testing.assert_array_equal(one.table(), other.table())


def assert_close(found, expected, tolerance=1e-6):
    """The same tables under the same names, with nodes and parents in any order."""
    assert set(found.variables) == set(expected.variables)
    for name in expected.variables:
        axes = [*found.parents(name), name]
        order = [axes.index(one) for one in (*expected.parents(name), name)]
        assert found.states(name) == expected.states(name)
        table = found.table(name).transpose(order)
        np.testing.assert_allclose(table, expected.table(name), atol=tolerance, rtol=0)


def clinic():
    """Unequal sizes and no symmetry, a child before its parents, and notes that trip parsers."""
    rng = np.random.default_rng(0)
    nodes = [
        bn.Table("test", ["neg", "pos"], rng.dirichlet([1, 1], (3, 2, 4)), ["age", "sex", "stage"]),
        bn.Table("sex", ["f", "m"], [1e-7, 1 - 1e-7]),
        bn.Table("age", ["young", "adult", "old"], [0.2, 0.3, 0.5]),
        bn.Table("stage", ["a", "b", "c", "d"], rng.dirichlet([1] * 4, 3), "age"),
        bn.Table("lone", ["x", "y"], [0.25, 0.75]),
    ]
    notes = 'The node says "x = 1"; {probability} of 5% é // see\nhttp://a.example/b\\n & <more>'
    annotations = {node.name: Annotation(position=(40 * i, 90 - i)) for i, node in enumerate(nodes)}
    annotations["test"] = Annotation("", notes, (7, -3))
    own = Annotation("A clinic's variable", notes)
    return bn.Network(nodes, About(annotation=own, annotations=annotations))
