"""The exchange harms no job: not one that is partly profiled, nor one that ends badly."""

import h5py
import pytest

from clocks.skew import Clock, can_shift_time, one_per_rank
from support.tools import BUILD, MPROF, report, run

pytestmark = pytest.mark.skipif(not can_shift_time(), reason="time namespaces are not allowed here")

WRAPPED, BARE, SILENT = [MPROF], [], [MPROF, "--no-clock-exchange"]


def launch(mpi, wrappers, *arguments,  **options):
    """Every rank has a clock of its own."""
    program = mpi.compile("tests/clocks/wary_job.c")
    commands = [[*Clock(3600 * rank).prefix(BUILD), *wrapper, program, *arguments]
                for rank, wrapper in enumerate(wrappers)]
    return run([mpi.tool("mpiexec"),  *one_per_rank(commands)], **options)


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


@pytest.mark.slow
def test_hasty_ranks_never_hang(mpi):
    """With next to no patience, ranks give up on each other at every step of the protocol."""
    for divisor in (1000, 100000):
        result = launch(mpi, [[MPROF, "-f"]] * 3, env={"BENT_SLEEP_DIVISOR": divisor})
        assert result.stdout.count("fine") == 3


def test_rank_that_never_finalizes(mpi):
    """Hydra ends such a job. Open MPI is told to let the other rank finish on its own."""
    tolerant = {"OMPI_MCA_orte_allowed_exit_without_sync": 1, "OMPI_MCA_async_mpi_finalize": 1}
    plain = launch(mpi, [BARE, BARE], "leave", status=None, timeout=60, env=tolerant)
    result = launch(mpi, [WRAPPED, WRAPPED], "leave", status=None, timeout=60, env=tolerant)
    assert "wrong" not in result.stderr
    if mpi.name == "openmpi":
        assert (plain.returncode, plain.stdout.count("fine")) == (0, 2)
        assert (result.returncode, result.stdout.count("fine")) == (0, 2)
    assert exchanged() == [1]


@pytest.mark.parametrize("nodes", [(0, 0, 1, 1, 2, 2), (0, 1, 2, 0, 1, 2)], ids=["runs", "in-turn"])
def test_first_rank_answers_for_its_node(mpi, nodes):
    """Network namespaces hide the other nodes' clocks from a rank, as a real cluster does."""
    if mpi.name != "mpich":
        pytest.skip("only this MPI is known to run without a network")
    program = mpi.compile("tests/clocks/wary_job.c")
    commands = [["unshare", "--net", *Clock(3600 * node).prefix(BUILD), "MPI_LOCALNRANKS=2",
                 f"MPI_LOCALRANKID={nodes[:rank].count(node)}", MPROF, program]
                for rank, node in enumerate(nodes)]
    result = run([mpi.tool("mpiexec"), *one_per_rank(commands)], env={"UCX_TLS": "posix,self"})
    assert result.stdout.count("fine") == len(nodes)
    assert exchanged() == [rank for rank, node in enumerate(nodes) if node > 0]
    for rank, node in enumerate(nodes):
        with h5py.File(f"profile.{rank}.h5") as file:
            peers = {peer for peer in file["clock_samples/peer"] if peer >= 0}
        assert peers == ({0} if node > 0 and rank == nodes.index(node) else set())
