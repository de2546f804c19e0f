import shutil
import subprocess
import sys
from pathlib import Path

import beliefnet

CALLER = """
from beliefnet.kernels.callee import factor
from beliefnet.kernels.compile import kernel

@kernel
def scaled(x):
    return x * factor()
"""
CALLEE = """
from beliefnet.kernels.compile import kernel

@kernel(inner=True)
def factor():
    return {}
"""


def test_a_cached_kernel_follows_a_change_in_a_file_that_it_imports(tmp_path):
    package = tmp_path / "beliefnet"
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(beliefnet.__file__).parent, package, ignore=ignored)
    (package / "kernels" / "caller.py").write_text(CALLER)

    def run(factor):
        (package / "kernels" / "callee.py").write_text(CALLEE.format(factor))
        code = "from beliefnet.kernels.caller import scaled; print(scaled(1))"
        done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
        return int(done.stdout), b"Compiling" in done.stderr

    assert [run(2), run(2), run(30)] == [(2, True), (2, False), (30, True)]
