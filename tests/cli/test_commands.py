import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import beliefnet as bn
from beliefnet.cli.main import run
from tests.shared import shared

EXAMPLES = Path(__file__).parents[2] / "examples"
LEARN = "learn cases.csv --prior expert.txt --rules rules.txt --ess 20"
PATIENT = {"Age": "older", "Fever": "yes"}


@pytest.fixture(scope="module")
def net():
    return bn.learn(
        EXAMPLES / "cases.csv", prior=EXAMPLES / "expert.txt", rules=EXAMPLES / "rules.txt", ess=20
    )


@pytest.fixture
def command(tmp_path, monkeypatch, capsys, net):
    """Runs a line beside the examples and `net.json`; returns its output, or its error."""
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    bn.save(net, "net.json")

    def output(line, status=0):
        ended, (out, err) = run(line.split()), capsys.readouterr()
        assert ended == status, err
        return err if status else json.loads(out) if "--json" in line else out

    return output


def test_learning_mends_the_expert_and_reports_it(command):
    changes = command(f"{LEARN} -o out.bif --report out.html --json")["changes"]
    assert (changes["added"], changes["removed"]) == (
        [["Vaccinated", "Disease"]],
        [["Season", "Fever"]],
    )
    assert bn.load("out.bif").table("Xray")[0, 1] == pytest.approx(0.04, abs=0.01)
    page = Path("out.html").read_text("utf-8")
    assert "<td>Vaccinated → Disease</td><td>added</td><td>+" in page and "an identifier" in page
    fits = [
        float(page.split(f"{who}</td><td>")[1].split("<")[0]) for who in ("expert alone", "Both")
    ]
    assert fits[0] < fits[1] < 0


def test_the_report_names_a_rule_that_held_an_arc_back(command):
    Path("rules.txt").write_text("forbid Xray -- *\nrequire Season -> Smoker")
    command("learn cases.csv --rules rules.txt -o out.json --report out.html")
    page = Path("out.html").read_text("utf-8")
    assert "Disease → Xray</td><td>held back" in page and "Season → Smoker</td><td>kept" in page


def test_questions_equal_the_librarys(command, net):
    given = "--given Age=older fever=YES --json"
    assert command(f"query net.json Disease {given}") == net.query("Disease", PATIENT).to_dict()
    assert command(f"explain net.json {given}") == net.explain(PATIENT).to_dict()
    assert (
        len(command(f"explain net.json --top 3 --over Disease,Xray {given}")["explanations"]) == 3
    )
    assert (
        command(f"decide net.json utilities.csv {given}")
        == bn.decide(net, "utilities.csv", PATIENT).to_dict()
    )
    assert (
        next(iter(command(f"decide net.json --target Disease {given}")["mutual_information"]))
        == "Xray"
    )
    assert command(f"why net.json Disease {given}")["state"] == "pneumonia"


def test_tables_in_and_out(command, net):
    command("predict net.json cases.csv --target Disease -o out.csv")
    table, chances = pl.read_csv("out.csv"), net.predict_proba("cases.csv", "Disease")
    assert table.columns[:3] == ["visit_id", "predicted Disease", "P(Disease=cold)"]
    assert table[:, 2:].to_numpy() == pytest.approx(chances)
    seventh = command("query net.json Disease --case cases.csv --row 7 --json")["posterior"]
    assert list(seventh["Disease"].values()) == pytest.approx(chances[6])
    drawn = pl.read_csv(command("sample net.json -n 50 --given Fever=yes").encode())
    assert drawn["Fever"].to_list() == ["yes"] * 50
    scores = command("evaluate net.json cases.csv --target Disease --json")
    assert scores["accuracy"] > scores["baseline"]["accuracy"] + 0.1
    command("fit net.json cases.csv -o net.json")
    assert bn.load("net.json").cases_seen == net.cases_seen + 2000


def test_options_for_columns(command):
    pl.DataFrame({"x": range(100), "y": ["a", "b", "c", "-9"] * 25, "z": 1}).write_csv("t.csv")
    Path("map.csv").write_text("old,new\nb,a\n")
    reading = "--bins x=10,20.5 --blanks y=-9 --recode y=map.csv --states y=c,a --ignore z"
    command(f"learn t.csv -o t.json {reading}")
    columns = bn.load("t.json").columns
    assert (columns["x"].cuts, columns["y"].states, columns["z"].kind) == (
        (10, 20.5),
        ("c", "a"),
        "ignored",
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("query absent.json", "Cannot read absent.json"),
        ("query net.json Diseas", "Did you mean 'Disease'"),
        ("query net.json --given Fever", "NAME=VALUE"),
        ("query net.json --given Fever=yes Fever=no", "twice"),
        ("query expert.txt --given Disease=cold Xray=shadow", "impossible"),
        ("query net.json --case cases.csv", "--row"),
        ("learn cases.csv -o out.doc", "extension"),
        ("learn cases.csv -o absent/out.json", "no folder"),
        ("learn cases.csv -o out.json --search gredy", "Did you mean 'greedy'"),
        ("learn cases.csv -o out.json --hidden H=two", "number"),
        ("learn cases.csv -o expert.txt --prior expert.txt", "replace an input"),
        ("predict net.json cases.csv --target Disease -o cases.csv", "replace an input"),
        ("decode net.json cases.csv", "takes a DynamicNetwork"),
        ("show net.json -o out.png", ".svg or .html"),
    ],
)
def test_bad_input_is_one_message_and_changes_no_file(command, line, message):
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    (error,) = [text for text in command(line, status=2).splitlines() if "Compiling" not in text]
    assert error.startswith("Error: ") and message in error
    assert {path: path.read_bytes() for path in Path().glob("*.*")} == before


def test_help_imports_nothing_heavy():
    code = "import sys, beliefnet.cli.main as m; m.run(['--help']); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert "learn" in loaded.stdout.split()
    assert not {"numba", "numpy", "polars", "rich"} & set(loaded.stdout.split())


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
@pytest.mark.parametrize("line", ["convert net.json old.bif", "sample net.json -n 9999 -o old.csv"])
def test_a_failed_write_leaves_the_old_file(command, line):
    command(line)
    old, names = Path(line.split()[-1]), set(os.listdir())
    old.write_text("precious")
    code = (
        "import resource, beliefnet.cli.main as m; "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); m.main()"
    )
    ended = subprocess.run(
        [sys.executable, "-B", "-c", code, *line.split()], capture_output=True, text=True
    )
    assert ended.returncode == 2 and "Cannot write" in ended.stderr
    assert old.read_text() == "precious" and set(os.listdir()) == names


def test_hospital_records_end_to_end(command):
    records = shared("tables/diabetes130/diabetic_data.csv.gz")
    Path("rules.txt").write_text("forbid race -- gender\nforbid * -> age, gender, race")
    command(f"learn {records} --rules rules.txt -o hospital.json")
    hospital = bn.load("hospital.json")
    assert not any(map(hospital.parents, ("age", "gender", "race"))) and len(hospital.arcs) > 30
    assert not {"encounter_id", "patient_nbr"} & set(hospital.variables)
    assert len(hospital.states("discharge_disposition_id")) == 26
    dead = command("query hospital.json readmitted --given discharge_disposition_id=11 --json")
    assert dead["posterior"]["readmitted"]["NO"] > 0.95
    assert "weight" in command(f"explain hospital.json --case {records} --row 2 --json")["values"]


def test_a_later_table_takes_the_options_that_describe_its_file(command):
    bn.save(bn.Network([bn.Table("size", ["<2", ">=2"], [0.25, 0.75])]), "size.json")
    Path("later.csv").write_text("size;имя\n1,234;я\n", encoding="cp1251")
    assert "`--decimal ,`" in command("complete size.json later.csv", 2)
    assert "имя" in command("complete size.json later.csv --decimal , --encoding cp1251")
    assert "-1.386" in command("evaluate size.json later.csv --decimal ,")
    assert "-0.287" in command("evaluate size.json later.csv --decimal .")


def test_a_case_is_read_as_the_rows_of_its_table_are(command, net):
    Path("rows.csv").write_text("Age,Fever,Disease\n,,\nolder,yes,flu.\nunborn,no,flu\n")
    for row, given in (1, {}), (2, PATIENT), (3, {"Fever": "no"}):
        found = command(
            f"query net.json Disease --case rows.csv --row {row} --unknown blank --json"
        )
        wanted = net.query(["Disease"], given)["Disease"]["flu"]
        assert found["posterior"]["Disease"]["flu"] == pytest.approx(wanted)
    bn.save(bn.Network([bn.Table("size", ["<2", ">=2"], [0.25, 0.75])]), "size.json")
    Path("rows.csv").write_text("size;id\n1.500;a\n0,5;b\n")
    found = command("query size.json --case rows.csv --row 1 --json")
    assert found["posterior"]["size"][">=2"] == 1


def test_an_output_replaces_no_other_output_or_read_only_file(command, monkeypatch):
    assert "both" in command("learn cases.csv -o out.json --report out.json", 2)
    # Permissions would not bind a test that runs as root.
    monkeypatch.setattr(os, "access", lambda path, how: how != os.W_OK or Path(path).is_dir())
    assert "read-only" in command("learn cases.csv -o net.json", 2)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and ulimit")
@pytest.mark.parametrize("ending", ["-o old.xlsx", "> /dev/full"])
def test_a_full_disk_ends_in_one_message_and_leaves_nothing(command, tmp_path, ending):
    command("sample net.json -n 1 -o old.xlsx")
    before = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    main = "from beliefnet.cli.main import main; main()"
    line = f"ulimit -f 4; '{sys.executable}' -B -c '{main}' sample net.json -n 3 {ending}"
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    ended = subprocess.run(line, shell=True, capture_output=True, text=True, env=environment)
    assert (ended.returncode, ended.stderr.count("\n")) == (2, 1), ended.stderr
    assert before == {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    assert not [*tmp_path.glob("tmp*"), *tmp_path.glob("beliefnet-*")]


def test_evaluate_weighs_rows(command, tmp_path):
    bn.save(bn.Network([bn.Table("x", ["ab", "c"], [0.25, 0.75])]), tmp_path / "x.json")
    (tmp_path / "counts.csv").write_text("x,n\nab,3\nc,1\n")
    found = command("evaluate x.json counts.csv --weights n --json")
    assert found["log_likelihood"] == pytest.approx((3 * np.log(0.25) + np.log(0.75)) / 4)
