"""Run benchmark suites. Peers come from `pip install ".[benchmarks]"`, and from R if installed."""

import argparse
import importlib
import os
import platform
from pathlib import Path

from benchmarks.harness import ROOT, Page


def suite_names():
    files = Path(__file__).parent.glob("[a-z]*.py")
    return sorted(file.stem for file in files if "\ndef run(page" in file.read_text("utf-8"))


def machine():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    processor = names[0] if names else platform.machine()
    return f"{os.cpu_count()} cores ({processor}), Python {platform.python_version()}"


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(suite_names())}; default all")
    parser.add_argument("--full", action="store_true", help="include the longest runs")
    parser.add_argument("--write", action="store_true", help="rewrite docs/figures/SUITE.md")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(suite_names()):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    for name in options.suites or suite_names():
        suite = importlib.import_module(f"benchmarks.{name}")
        title, _, method = suite.__doc__.strip().partition("\n")
        command = f"python -m benchmarks {name}{' --full' if options.full else ''} --write"
        heading = f"# {title.rstrip('.')}\n{method}\n\nWritten by `{command}` on {machine()}."
        print(f"# {title}\n", flush=True)
        path = ROOT / "docs" / "figures" / f"{name}.md" if options.write else None
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        suite.run(Page(heading, path), options.full)


if __name__ == "__main__":
    main()
