"""Files from other programs: each loads with the right numbers, or is refused for its reason."""

import numpy as np
import pytest

import beliefnet as bn
from beliefnet.formats.files import load_evidence
from tests.formats.support import assert_close, assert_same, quietly, saved_and_loaded
from tests.oracle import marginal
from tests.shared import shared

FORMATS = shared("formats")
REFUSED = {
    "CostOfTesting.dne": "line 57: 'Test' is a decision node",
    "agrum_Pinball.xdsl": "line 4: 'BusinessDecision' is a node of the kind 'decision'",
    "agrum_carpo.bifxml": r"line \d+: The row of 'N5' for N143=1, N187=1 sums to 0",
    "pedigree1.uai": r"line \d+: The row of .* sums to",
    "javabayes02_": "line 1: Malformed XML",
    "Pedigree_": "line 1: The file is a Markov network",
    "Promed": "line 1: The file is a Markov network",
}
MODELS = sorted(p for p in FORMATS.glob("*/*") if p.parent.name != "uai" or p.suffix == ".uai")


def sample(name):
    return quietly(bn.load, FORMATS / name)


def repository(name):
    return bn.load(shared(f"networks/{name}.bif.gz"))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.name)
def test_loads_and_converts_or_is_refused(path, tmp_path):
    for start, message in REFUSED.items():
        if path.name.startswith(start):
            with pytest.raises(bn.InputError, match=message):
                bn.load(path)
            return
    net = quietly(bn.load, path)
    if path.name == "agrum_carpo.bif":  # it gives this variable no table
        net = net.do({"N117": "0"})
    for suffix in (".json", path.suffix):
        again = saved_and_loaded(net, tmp_path, suffix)
        assert_same(again, net)
        assert again.about.annotation == net.about.annotation


@pytest.mark.parametrize(
    ("name", "twin"),
    [
        ("dsc/bnlearn_sachs.dsc", "sachs"),
        ("dsc/bnlearn_survey.dsc", "survey"),
        ("hugin/bnlearn_sachs.net", "sachs"),
        ("hugin/bnlearn_survey.net", "survey"),
        ("hugin/agrum_alarm.net", "alarm"),
    ],
)
def test_one_network_in_two_formats(name, twin):
    assert_close(sample(name), repository(twin))


@pytest.mark.parametrize(
    ("name", "twin"),
    [
        ("xmlbif/agrum_dog.bifxml", "xmlbif/javabayes03_dog-problem.xml"),
        ("xdsl/noisymax_CancerOR2.xdsl", "xdsl/noisymax_CancerOR2_CPT.xdsl"),
    ],
)
def test_two_dialects_agree(name, twin):
    assert_close(sample(name), sample(twin))


@pytest.mark.parametrize("name", ["dog-problem", "car-starts"])
def test_xmlbif_02_reads_once_its_first_line_is_mended(name, tmp_path):
    text = (FORMATS / f"xmlbif/javabayes02_{name}.xml").read_text()
    (tmp_path / "old.xml").write_text(text.replace("<?XML VERSION", "<?xml version"))
    assert_close(bn.load(tmp_path / "old.xml"), sample(f"bif/javabayes_{name}.bif"))


@pytest.mark.parametrize(
    ("name", "variable", "state"),
    [
        ("bif/javabayes_ASIA.BIF", "Dyspnea", 0),
        ("xdsl/genie_AsiaDiagnosis.xdsl", "Dyspnea", 1),
        ("uai/asia.uai", "7", 0),
        ("uai/ChestClinic.uai", "7", 0),
    ],
)
def test_the_chest_clinic_gives_its_published_answer(name, variable, state):
    assert marginal(sample(name), [variable])[state] == pytest.approx(0.4360, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "variable", "row", "expected"),
    [
        ("netica/EMSMMotif.dne", "Obs1b1", (1, 0), [0.9, 0.1]),
        ("netica/GeometricPM.dne", "CommonRatio", (2,), [0.567, 0.379, 0.054]),
        ("dsc/msbn_cs_req.dsc", "Cs301", (0,), [0.84, 0.16]),
        ("hugin/agrum_test1.net", "C2", (1, 0), [7 / 12, 5 / 12]),
        ("bif/javabayes_john-mary-call.bif", "Alarm", (0, 1), [0.71, 0.29]),
        ("bif/agrum_carpo.bif", "N5", (1, 1), [0.25 * 0.5 * 0.5, 1 - 0.25 * 0.5 * 0.5]),
        # Only a bad diet acts; its row is the second, as <strengths> says.
        ("xdsl/noisymax_CancerMAX.xdsl", "LungCancer", (2, 1, 1, 2), [0.13435, 0.22865, 0.637]),
    ],
)
def test_rows_read_off_the_files(name, variable, row, expected):
    np.testing.assert_allclose(sample(name).table(variable)[row], expected, atol=1e-6)


def test_hugin_normals_hold_variances():
    node = sample("hugin/amidst_huginNetworkFromAMIDST.net").node("I")
    assert (node.parents, node.regressors) == (("B", "A"), ("C", "D"))
    numbers = (node.mean, node.weights["C"], node.weights["D"], node.sd)
    assert [one[0, 1] for one in numbers] == pytest.approx([-0.1, -0.5, 0.2, 0.6])
    assert [one[2, 1] for one in numbers] == pytest.approx([0, 0, 0.3, 0.25])


def test_titles_notes_and_positions():
    about = sample("xdsl/genie_VentureBNProperties.xdsl").about
    assert about.annotation.notes.endswith("diagram.\nReference:\nBayesFusion, LLC")
    forecast = about.annotations["Forecast"]
    assert (forecast.title, forecast.notes) == ("Expert forecast", "annotation")
    assert forecast.position == (111, 183)
    assert sample("netica/System.dne").about.annotations["Skill1"].position == (114, 54)
    hugin = sample("hugin/agrum_test1.net").about.annotations
    assert hugin["C4"].position[1] < hugin["C3"].position[1]  # 413 is above 175 in Hugin


def test_evidence_files_of_both_styles():
    assert load_evidence(FORMATS / "uai/asia.uai.evid", repository("asia")) == {
        "asia": "no",
        "smoke": "no",
    }
    assert load_evidence(FORMATS / "uai/cancer.evid", sample("uai/cancer.uai")) == {"1": "0"}
