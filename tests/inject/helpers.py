"""What the tests of GPU recording share."""

import collections

import pytest

from support.profiles import read_table
from support.tools import MPROF, TEST_BIN, run

PROFILE = "profile.0.h5"


def built(path):
    if not path.exists():
        pytest.skip(f"{path.name} is not built: it needs the CUDA toolkit")
    return path


def play_command(steps, *options):
    """`steps` is a text or a list of the steps of play.c."""
    steps = steps.split() if isinstance(steps, str) else steps
    return [MPROF, "--quiet", *options, built(TEST_BIN / "play"), *steps]


def play(steps, *options, **run_options):
    return run(play_command(steps, *options), **run_options)


def table(name, path=PROFILE):
    rows = read_table(path, name)
    return sorted(rows, key=lambda row: row.get("start", 0))


def columns(rows, *names):
    """Of each row, one value or a tuple."""
    return [row[names[0]] if len(names) == 1 else tuple(row[name] for name in names)
            for row in rows]


def counts(rows, *names):
    return dict(collections.Counter(columns(rows, *names)))


def kernels(*names):
    return columns(table("kernels"), *(names or ["name"]))


def lost(path=PROFILE):
    return sum(columns(table("losses", path), "records"))


def warnings(result):
    return [line for line in result.stderr.splitlines() if line.startswith("mprof:")]
