"""Runs mprof's programs as a user would."""

import csv
import io
import os
import pathlib
import signal
import subprocess

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("TEST_BUILD_DIR", ROOT / "build")).resolve()
MPROF = BUILD / "bin" / "mprof"
MERGE = BUILD / "bin" / "mprof-merge"
TEST_BIN = BUILD / "tests" / "bin"
TEST_LIB = BUILD / "tests" / "lib"


def start(command, env=None, **options):
    """Starts a command in its own process group. `env` adds to ours; None removes a variable."""
    merged = {**os.environ, **(env or {})}
    defaults = dict(stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                    text=True, errors="replace", start_new_session=True)
    return subprocess.Popen([str(word) for word in command],
                            env={k: str(v) for k, v in merged.items() if v is not None},
                            **{**defaults, **options})


def finish(process, status=0, timeout=120):
    """Waits for a started command, and checks its exit status unless `status` is None."""
    try:
        out, err = process.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        # TERM first: a launcher must get the chance to end its ranks.
        os.killpg(process.pid, signal.SIGTERM)
        try:
            process.communicate(timeout=10)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
        raise
    assert status is None or process.returncode == status, (
        f"{process.args} gave {process.returncode}, not {status}\n{out}\n{err}")
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def run(command, status=0, timeout=120, **options):
    return finish(start(command, **options), status, timeout)


def profiles(folder="."):
    return sorted(pathlib.Path(folder).glob("profile.*.h5"))


def merge(*arguments, **options):
    return run([MERGE, *arguments], **options)


def _typed(text):
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            pass
    return text


def report(name, *arguments):
    """A report's rows as dicts, numbers converted. Without arguments: of the profiles here."""
    out = merge("--report", name, "--format", "csv", *(arguments or profiles())).stdout
    return [{key: _typed(value) for key, value in row.items()}
            for row in csv.DictReader(io.StringIO(out, newline=""))]
