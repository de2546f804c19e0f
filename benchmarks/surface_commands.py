"""The command line and the explorer, timed as their users meet them."""

import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from io import StringIO
from itertools import cycle
from pathlib import Path

import polars as pl

import beliefnet as bn
from benchmarks.harness import DATA, ROOT
from benchmarks.inference import path_of, random_evidence
from benchmarks.surface_inputs import random_utilities
from benchmarks.worker import Failed, Stopped, measured

RULES = """forbid race -- gender
forbid * -> age
forbid * -> gender
forbid * -> race
"""
COMMANDS = {
    "learn cases.csv -o out.json": "tall",
    "learn cases.csv -o out.json --prior other.json --report out.html": "tall",
    "fit net.json cases.csv -o out.json": "tall",
    "predict net.json cases.csv --target TARGET -o out.csv": "tall",
    "evaluate net.json cases.csv --target TARGET": "tall",
    "cross-validate cases.csv": "tall",
    "strength cases.csv --samples 10": "tall",
    "sample net.json -n ROWS -o out.csv": "tall",
    "complete net.json cases.csv -o out.csv": "mostly blank",
    "query net.json --given FINDINGS": "wide",
    "explain net.json --given FINDINGS": "wide",
    "decide net.json utilities.csv --given FINDINGS": "wide",
    "why net.json TARGET --given FINDINGS": "wide",
    "compare net.json other.json": "wide",
    "show net.json -o out.svg": "wide",
    "convert net.json out.bif": "wide",
    "decode hmm.json steps.csv -o out.csv": "long",
    "recommend out.json --learn events.csv --batch events.csv -o out.csv": "many users",
}
FILES = {
    "cases.csv": lambda x: x.frame,
    "utilities.csv": lambda x: x.utilities,
    "steps.csv": lambda x: x.steps,
    "events.csv": lambda x: x.events,
    "net.json": lambda x: x.net,
    "other.json": lambda x: x.other_net,
    "hmm.json": lambda x: x.hmm,
}
# From the click to the first frame that shows the new picture.
CLICK = """async (state) => {
    const changed = new Promise((resolve) => new MutationObserver(resolve)
        .observe(document.getElementById("canvas"), { childList: true, subtree: true }));
    const start = performance.now();
    state.dispatchEvent(new MouseEvent("click", { bubbles: true }));
    await changed;
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    return (performance.now() - start) / 1000;
}"""


def command_call(line, x):
    """The command inside this process, so that the time of starting does not hide its growth."""
    words = []
    for word in line.split():
        if word in FILES and not x.path(word).exists():
            content = FILES[word](x)
            is_table = isinstance(content, pl.DataFrame)
            content.write_csv(x.path(word)) if is_table else x.saved(word, content)
        if word == "FINDINGS":
            words += [f"{name}={state}" for name, state in x.evidence[0].items()]
        elif word in ("TARGET", "ROWS"):
            words.append(x.target if word == "TARGET" else str(x.shape.rows))
        else:
            words.append(str(x.path(word)) if "." in word else word)
    return partial(_run_silently, words)


def _run_silently(words):
    from beliefnet.cli.main import run

    with redirect_stdout(StringIO()), redirect_stderr(StringIO()) as notes:
        if run(words):
            raise Failed(notes.getvalue())


def python_seconds(*arguments, limit, runs=1):
    """The least time of a new Python process."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        try:
            done = subprocess.run([sys.executable, *arguments], capture_output=True, timeout=limit)
        except subprocess.TimeoutExpired:
            raise Stopped from None
        if done.returncode:
            raise Failed(done.stderr.decode().splitlines()[-1])
        times.append(time.perf_counter() - start)
    return min(times)


def first_run():
    return python_seconds(ROOT / "examples" / "clinic.py", limit=100)


def help_text():
    return python_seconds("-m", "beliefnet", "--help", limit=10, runs=3)


def query_alarm():
    query = ["query", path_of("alarm"), "--given", "BP=LOW", "HR=HIGH"]
    return python_seconds("-m", "beliefnet", *query, limit=30, runs=3)


def learn_diabetes130():
    with tempfile.TemporaryDirectory() as folder:
        rules, model = Path(folder, "rules.txt"), Path(folder, "net.json")
        rules.write_text(RULES)
        cases = DATA / "tables" / "diabetes130" / "diabetic_data.csv.gz"
        learn = ["learn", cases, "--rules", rules, "-o", model]
        took = python_seconds("-m", "beliefnet", *learn, limit=60, runs=2)
        assert not any(map(bn.load(model).parents, ("age", "gender", "race")))
    return took


def advice_on_hepar2(call):
    net = bn.load(path_of("hepar2"))
    target, evidence = "Cirrhosis", cycle(random_evidence(net, 0.2))
    about = random_utilities(net, target) if call == "decide" else target

    def ask():
        given = {name: state for name, state in next(evidence).items() if name != target}
        return str(getattr(bn, call)(net, about, given))  # the text needs every part of the answer

    return measured(ask, budget=0.5).seconds


def click(name):
    """The median of several clicks that enter a state, each taken back by another."""
    from tests.explorer.driving import browser_page, exploring

    with exploring(path_of(name)) as address, browser_page() as page:
        page.goto(address)
        times = []
        for variable in range(6):
            node = page.locator("#canvas [data-variable]").nth(variable)
            for _ in range(2):
                times.append(node.locator("[data-state]").first.evaluate(CLICK))
                page.wait_for_timeout(100)
    return statistics.median(times[2::2])


TARGETS = (
    ("The first run ever of `examples/clinic.py`", 25, first_run),
    ("`beliefnet --help`", 0.3, help_text),
    ("`beliefnet query` on alarm", 1.5, query_alarm),
    ("`beliefnet learn` on diabetes130, with rules", 10, learn_diabetes130),
    *(
        (f"`{call}` on hepar2", 0.05, partial(advice_on_hepar2, call))
        for call in ("decide", "mutual_information", "why")
    ),
    ("A click in the explorer on alarm", 0.1, partial(click, "alarm")),
    ("A click in the explorer on munin", 0.5, partial(click, "munin")),
)
