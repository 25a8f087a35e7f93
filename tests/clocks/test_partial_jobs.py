"""The exchange harms no job: not one that is partly profiled, nor one that ends badly."""

import pytest

from clocks.skew import Clock, can_shift_time, one_per_rank
from support.tools import BUILD, MPROF, report, run

pytestmark = pytest.mark.skipif(not can_shift_time(), reason="time namespaces are not allowed here")

WRAPPED, BARE, SILENT = [MPROF], [], [MPROF, "--no-clock-exchange"]


def launch(mpi, wrappers, *arguments, before=(), **options):
    """Every rank has a clock of its own."""
    program = mpi.compile("tests/clocks/wary_job.c")
    commands = [[*Clock(3600 * rank).prefix(BUILD), *wrapper, program, *arguments]
                for rank, wrapper in enumerate(wrappers)]
    return run([mpi.tool("mpiexec"), *before, *one_per_rank(commands)], **options)


def exchanged(*files):
    return [row["rank"] for row in report("clocks", *files) if row["method"] == "exchange"]


@pytest.mark.parametrize("wrappers, measured", [
    ([WRAPPED, WRAPPED, WRAPPED], [1, 2]),
    ([WRAPPED, BARE, WRAPPED], [2]),
    ([BARE, WRAPPED, WRAPPED], [2]),
    ([WRAPPED, WRAPPED, SILENT], [1]),
    ([BARE, WRAPPED, BARE], []),
    ([[MPROF, "--ranks", "0,2"]] * 3, [2]),
], ids=["all", "middle-bare", "first-bare", "one-declines", "only-one", "ranks-option"])
def test_application_sees_nothing(mpi, wrappers, measured):
    result = launch(mpi, wrappers)
    assert result.stdout.count("fine") == 3
    assert "wrong" not in result.stderr and "mprof" not in result.stderr
    assert exchanged() == measured


def test_hasty_ranks_never_hang(mpi):
    """With next to no patience, ranks give up on each other at every step of the protocol."""
    for divisor in (300, 3000, 30000):
        result = launch(mpi, [[MPROF, "-f"]] * 3, env={"BENT_SLEEP_DIVISOR": divisor})
        assert result.stdout.count("fine") == 3


def test_rank_that_never_finalizes(mpi):
    """The launcher ends such a job. It must get to that with mprof as without."""
    result = launch(mpi, [WRAPPED, WRAPPED], "leave", status=None, timeout=60)
    assert "wrong" not in result.stderr
    assert exchanged() == [1]
