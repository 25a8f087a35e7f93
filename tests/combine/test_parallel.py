"""The parallel merge writes what the serial one does."""

import os
import pathlib

import h5py
import pytest

from combine.rank_files import columns, generate, job
from support.tools import BUILD, MERGE, merge, run

# MPI libraries do not free all that they allocate.
ENV = dict(ASAN_OPTIONS="detect_leaks=0")


def merge_on(mpi, processes, *arguments, **options):
    family = "openmpi" if mpi.is_open_mpi else "mpich"
    if mpi.prefix or not (BUILD / "lib" / "mprof" / f"mprof-merge-{family}.so").exists():
        pytest.skip(f"mprof-merge was not built with {mpi.name}")
    return run(mpi.command(processes, MERGE, "--parallel", *arguments), env=ENV, **options)


def content(path):
    """Every column's bytes. The index's rows are in no set order."""
    with h5py.File(path) as file:
        tables = {name: {column: data[:] for column, data in table.items()}
                  for name, table in file.items()}
    index = sorted(zip(*tables.pop("index").values()))
    return index, {(name, column): data.tobytes()
                   for name, table in tables.items() for column, data in table.items()}


@pytest.fixture(scope="module")
def drifting(tmp_path_factory):
    """Five ranks on three clocks, with chunks that lie within a rank and across ranks."""
    folder = generate(tmp_path_factory.mktemp("drifting") / "run", "gpu", 5, 40_000,
                      "--ranks-per-node", 2, "--slow-rank", 3)
    serial = folder.parent / "serial.h5"
    return folder, merge(folder, "-o", serial).stdout, content(serial)


@pytest.mark.parametrize("processes", [1, 2, 7])
def test_same_file_and_summary(mpi, drifting, processes):
    folder, summary, expected = drifting
    assert merge_on(mpi, processes, folder).stdout == summary
    assert content("merged.h5") == expected


def test_hung_job_with_journals_and_a_missing_rank(mpi):
    ranks = job(5, state="RANK_RUNNING")
    for rank in ranks[:4]:
        rank.collective("Barrier", 10, 20, 0)
        rank.launch("early", 50, 40, 60)
        rank.isend(100, 3 - rank.rank)
        rank.send(150, (rank.rank + 2) % 4, tag=1)
        rank.recv(200, 3 - rank.rank, table="open_calls")
        rank.write_journal(f"profile.{rank.rank}.h5.journal")
    serial = merge(".", "-o", "serial.h5")
    assert merge_on(mpi, 3, ".").stdout == serial.stdout
    assert content("merged.h5") == content("serial.h5")
    assert columns("open_operations", "answered") == [1] * 8


def test_filters_and_merged_input(one_mpi, drifting):
    options = ["--ranks", "1,3", "--report", "mpi", "--format", "csv"]
    expected = merge(drifting[0], "--no-output", *options).stdout
    assert merge_on(one_mpi, 2, drifting[0], *options).stdout == expected
    assert merge_on(one_mpi, 2, "merged.h5", *options).stdout == expected


@pytest.mark.parametrize("options, cause", [
    (["typo.h5"], "typo.h5"), (["-o", "nowhere/merged.h5"], "nowhere/merged.h5")])
def test_failure_is_told_once(mpi, drifting, options, cause):
    result = merge_on(mpi, 3, drifting[0], *options, status=1)
    assert result.stderr.count(cause) == 1 and os.listdir() == []


def test_a_helper_that_fails_stops_all(one_mpi, drifting):
    script = pathlib.Path("second.sh")
    script.write_text('[ "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" = 1 ] && export TMPDIR=absent\n'
                      'exec "$@"\n')
    merge_on(one_mpi, 1, drifting[0], "--no-output", "--report", "ranks")
    result = run(one_mpi.command(2, "sh", script, MERGE, "--parallel", drifting[0]),
                 env=ENV, status=1)
    assert "mprof-merge: cannot" in result.stderr and "absent" in result.stderr
    assert not os.path.exists("merged.h5")


def test_no_module_for_that_mpi(drifting):
    result = merge("--parallel", drifting[0], env=dict(MPROF_MERGE_MPI="other"), status=1)
    assert "cannot use other" in result.stderr and "without --parallel" in result.stderr
