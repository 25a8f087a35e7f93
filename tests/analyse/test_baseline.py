"""--baseline and --fail-on."""

import random

import pytest

from support.jobs import MS, Job
from support.tools import merge, report


def write_run(path, seed, slowdown=1.0, jitter=0.02, kernel="stencil", init_ns=MS):
    job, noise = Job(2), random.Random(seed)
    for rank in (0, 1):
        job.gpu(rank, uuid=f"GPU-{seed}{rank}", host=f"node{seed}")
    job.collective("MPI_Init", {0: (0, init_ns), 1: (0, init_ns)})
    now = init_ns
    for _ in range(50):
        ends = [now + int(10 * MS * slowdown * noise.uniform(1 - jitter, 1 + jitter))
                for _ in (0, 1)]
        for rank, end in enumerate(ends):
            job.kernel(rank, kernel, (now, end))
            job.kernel(rank, "norm", (end, end + MS))
            job.range(rank, "step", (now, end + MS))
        now = job.allreduce([end + MS for end in ends])
    return job.write(path)


def changes(jitter=0.02, **differences):
    write_run("old.h5", 1, jitter=jitter)
    write_run("new.h5", 2, jitter=jitter, **differences)
    return {(row["kind"], row["name"]): row
            for row in report("baseline", "--baseline", "old.h5", "new.h5")}


def gate(limit, status):
    return merge("--baseline", "old.h5", "--fail-on", limit, "new.h5", status=status)


def test_a_repeat_is_the_same():
    assert {row["verdict"] for row in changes().values()} == {"same"}
    gate("0.1%", 0)


def test_a_slower_kernel_is_named_and_trips_the_gate():
    rows = changes(slowdown=1.1)
    assert {key: row["verdict"] for key, row in rows.items() if row["verdict"] != "same"} == {
        key: "slower" for key in [("run", "run"), ("kernel", "stencil"), ("range", "step"),
                                  ("gpu", "GPU of rank 0"), ("gpu", "GPU of rank 1")]}
    assert rows["kernel", "stencil"]["change_percent"] == pytest.approx(10, abs=0.5)
    assert rows["kernel", "norm"]["time_ns"] == 50 * MS
    assert "kernel stencil takes " in gate("5%", 3).stderr
    gate("15%", 0)


def test_a_faster_run_passes():
    assert changes(slowdown=0.8)["kernel", "stencil"]["verdict"] == "faster"
    gate("5%", 0)


def test_a_change_within_the_noise_does_not_trip_the_gate():
    row = changes(slowdown=1.02, jitter=0.9)["kernel", "stencil"]
    assert row["change_percent"] > 5 and row["verdict"] == "same"
    gate("5%", 0)


def test_start_up_does_not_trip_the_gate():
    assert changes(init_ns=900 * MS)["mpi", "MPI_Init"]["verdict"] == "slower"
    gate("5%", 0)


def test_a_renamed_kernel_is_new_and_gone():
    rows = changes(kernel="stencil2")
    assert (rows["kernel", "stencil"]["verdict"], rows["kernel", "stencil2"]["verdict"]) == (
        "gone", "new")
    gate("5%", 0)
