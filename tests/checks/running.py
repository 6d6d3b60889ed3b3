"""Running pytest on a sample test file, with this project's fixtures and none of its probes."""

import os
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).parents[1]


def python(*args, cwd, **variables):
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("PROBE_")}
    env = inherited | {"PYTHONPATH": f"{TESTS}{os.pathsep}{TESTS}/support/probes"} | variables
    argv = [sys.executable, *args]
    return subprocess.run(argv, cwd=cwd, env=env, capture_output=True, text=True)


def pass_tests(folder, source, *options, **variables):
    (folder / "tests").mkdir()
    (folder / "tests/test_sample.py").write_text(source)
    done = python("-m", "pytest", *options, "-p", "conftest", cwd=folder, **variables)
    assert done.returncode == 0, done.stdout + done.stderr
