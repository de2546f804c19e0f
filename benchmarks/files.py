"""Loading model files

The three largest networks of the bnlearn repository are loaded by `bn.load` and by pyAgrum's
`loadBN`, from the same unpacked file. The BIF files are the repository's own; the files in the
other formats are written by pyAgrum. Each time is the best of several runs in one process, after
a first run. Every table is compared between the two, to pyAgrum's single precision.

Peak memory is that of a fresh process that imports one library and loads the BIF file.
"""

import gzip
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import beliefnet as bn
from benchmarks.harness import DATA, best_time, isolated, peak_megabytes, ratio, seconds

NETWORKS = ("mildew", "diabetes", "munin")
OTHER_FORMATS = (".net", ".bifxml", ".xdsl")


def run(page, full):
    import pyagrum

    warnings.simplefilter("ignore", bn.BeliefnetWarning)
    loads, own, memory = [], [], []
    with tempfile.TemporaryDirectory() as folder:
        for name in NETWORKS:
            bif = Path(folder, f"{name}.bif")
            bif.write_bytes(gzip.decompress((DATA / f"networks/{name}.bif.gz").read_bytes()))
            theirs = pyagrum.loadBN(str(bif))
            for suffix in OTHER_FORMATS:
                pyagrum.saveBN(theirs, str(bif.with_suffix(suffix)))
            loads += [_compare(bif.with_suffix(suffix)) for suffix in (".bif", *OTHER_FORMATS)]
            own.append([name, *_own_format(bn.load(bif), bif.with_suffix(".json"))])
            peaks = [isolated(_peak, library, str(bif)) for library in ("beliefnet", "pyagrum")]
            memory.append([name, *(f"{peak:.0f} MB" for peak in peaks)])
    page.table("Loading", ["File", "Size", "beliefnet", "pyAgrum", "Ratio"], loads)
    page.table("Our JSON", ["Network", "Size", "Save", "Load"], own)
    page.table("Peak memory", ["Network", "beliefnet", "pyAgrum"], memory)


def _compare(path):
    import pyagrum

    bn.load(path)
    our_time, ours = best_time(partial(bn.load, path), budget=0.5)
    their_time, theirs = best_time(partial(pyagrum.loadBN, str(path)), budget=1.0)
    for name in ours.variables:
        table = theirs.cpt(name)
        axes = [table.names[::-1].index(one) for one in (*ours.parents(name), name)]
        np.testing.assert_allclose(ours.table(name), table.toarray().transpose(axes), atol=1e-5)
    times = seconds(our_time), seconds(their_time), ratio(their_time / our_time)
    return [path.name, _size(path), *times]


def _own_format(network, path):
    saving, _ = best_time(partial(bn.save, network, path), budget=0.3)
    loading, _ = best_time(partial(bn.load, path), budget=0.3)
    return _size(path), seconds(saving), seconds(loading)


def _size(path):
    return f"{path.stat().st_size / 1e6:.1f} MB"


def _peak(library, path):
    if library == "pyagrum":
        import pyagrum

        pyagrum.loadBN(path)
    else:
        bn.load(path)
    return peak_megabytes()
