"""Jobs that crash, hang or are killed, under real launchers."""

import os
import signal

import pytest

from launch.jobs import (EMITTER, VICTIM, Profile, await_death, children, files, go, reached,
                         snapshot, synced_sends, until, writer_of)
from support.tools import MPROF, finish, report, run, start

SENDS = 5000


def sends_by_rank():
    return {row["rank"]: row["calls"] for row in report("mpi") if row["function"] == "MPI_Send"}


def start_hung_job(mpi, *steps):
    """Both ranks end up in MPI_Recv. Gives the job, and each rank's program, mprof and writer."""
    job = start(mpi.command(2, MPROF, mpi.compile(VICTIM), f"send={SENDS}", "barrier", "reach=1",
                            *steps, "receive=42"))
    pids = [reached(1, rank) for rank in (0, 1)]
    return job, [(program, supervisor, writer_of(supervisor)) for program, supervisor in pids]


def assert_all_is_there(ranks):
    """The merge comes first: it must cope with writers that are still finishing."""
    assert sends_by_rank() == {0: SENDS, 1: SENDS}
    await_death(*(pid for pids in ranks for pid in pids))
    assert files() == ["merged.h5", "profile.0.h5", "profile.1.h5"]
    for rank in (0, 1):
        profile = Profile(f"profile.{rank}.h5")
        assert len(profile.tags()) == SENDS and profile.losses() == {}


@pytest.mark.parametrize("steps, ending", [
    (["1:default-action=11", "1:raise=11"], ("killed", signal.SIGSEGV)),
    (["1:raise=9"], ("killed", signal.SIGKILL)),
    (["1:_exit=3"], ("failed", 0)),
    (["1:abort=3"], ("aborted", None))])
def test_one_rank_dies(mpi, steps, ending):
    job, ranks = start_hung_job(mpi, "1:await=1", *steps)
    go(1)
    assert finish(job, status=None).returncode != 0
    assert_all_is_there(ranks)
    survivor, culprit = (Profile(f"profile.{rank}.h5").rank for rank in (0, 1))
    assert survivor["state"] == "killed" and culprit["state"] == ending[0]
    assert ending[1] in (None, culprit["signal"])


@pytest.mark.parametrize("how", ["ctrl-c", "term-then-kill", "kill-groups"])
def test_a_hung_job_is_watched_and_ended(mpi, how):
    job, ranks = start_hung_job(mpi)
    until(lambda: ["MPI_Recv" in str(row["open_call"]) for row in snapshot("ranks")] == [True] * 2)
    if how == "ctrl-c":
        assert [(row["state"], "MPI_Recv" in row["open_call"]) for row in report("ranks")] == [
            ("running", True)] * 2
        os.kill(job.pid, signal.SIGINT)
    for pids in ranks if how != "ctrl-c" else ():
        try:
            if how == "term-then-kill":
                for pid in reversed(pids):
                    os.kill(pid, signal.SIGTERM)
            os.killpg(os.getpgid(pids[1]), signal.SIGKILL)
        except ProcessLookupError:
            pass  # The launcher was faster.
    finish(job, status=None)
    assert_all_is_there(ranks)
    for row in report("ranks"):
        assert row["state"] == "killed" and row["dropped"] == 0
        assert "MPI_Recv" in row["open_call"] and "42" in row["open_call"]


def kill_everything(*options):
    job = start([MPROF, "-q", *options, EMITTER, "calls=7", "reach=1", "await=1"])
    reached(1)
    until(lambda: synced_sends() == {0: 7})
    pids = [job.pid, *children(job.pid).values()]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in reversed(pids):
            os.kill(pid, number)
    await_death(*pids)
    finish(job, status=-9)


@pytest.mark.parametrize("options", [[], ["--journal-dir", "scratch"]])
def test_the_next_run_finishes_an_interrupted_one(options):
    kill_everything(*options)
    assert [row["state"] for row in report("ranks", "--no-output", "profile.0.h5")] == [
        "interrupted"]
    run([MPROF, "-q", *options, EMITTER, "calls=2"])
    assert files() == ["profile.0.h5", "profile.0.h5.~1~", *options[1:]]
    assert not options or files("scratch") == []
    assert [Profile(name).calls() for name in ("profile.0.h5", "profile.0.h5.~1~")] == [2, 7]


def test_a_survivor_of_mprof_is_recorded_to_its_end():
    job = start([MPROF, "sh", "-c", '"$0" reach=1 await=1 calls=100000; true', EMITTER])
    reached(1)
    writer = writer_of(job.pid)
    job.kill()
    await_death(job.pid)
    go(1)
    await_death(writer)
    finish(job, status=-9)
    assert len(Profile("profile.0.h5").tags()) == 100000
