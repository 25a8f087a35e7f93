"""Kills parts of a running profile at seeded moments, and compares with the program's own log."""

import concurrent.futures
import os
import pathlib
import random
import signal
import time

import pytest

from launch.jobs import (TAGS, VICTIM, Profile, Truth, await_death, children, files, go, reached,
                         state, until, writer_of)
from support.mpis import installations
from support.tools import MPROF, finish, report, start

TARGETS = ["program", "mprof", "group", "writer", "all"]


@pytest.fixture(scope="module")
def victim():
    """MPICH is preferred, since it starts much faster without a launcher."""
    found = [mpi for mpi in installations() if mpi.find("mpicc")]
    return found[-1].compile(VICTIM) if found else pytest.skip("no MPI")


def send(pid, number, kill=os.kill):
    try:
        kill(pid, number)
    except ProcessLookupError:
        pass


def strike(target, supervisor, program, writer):
    if target == "all":
        # Stopped first, or it would replace the writer.
        send(supervisor, signal.SIGSTOP)
        until(lambda: state(supervisor) in "TZ")
        send(writer, signal.SIGKILL)
    if target in ("group", "all"):
        send(supervisor, signal.SIGKILL, os.killpg)
    else:
        send({"program": program, "mprof": supervisor, "writer": writer}[target], signal.SIGKILL)


def run_and_kill(victim, folder, target, chance):
    """Gives the moment of the kill."""
    finishing = chance.random() < 0.4
    burst = chance.choice([3, 100, 3000])
    job = start([MPROF, "-q", victim, "send=1", "reach=1", f"send-until-go={burst}", "reach=2"],
                cwd=folder, env={"OMPI_MCA_ess_singleton_isolated": 1})
    program, _ = reached(1, folder=folder)
    writer = writer_of(job.pid)
    until((folder / "profile.0.h5").exists)
    helpers = children(job.pid).values()
    time.sleep(chance.uniform(0, 1.6 if target == "all" and burst < 3000 else 0.5))
    if finishing:
        go(0, folder)
        await_death(program)
        time.sleep(chance.uniform(0, 0.01))
    moment = time.monotonic()
    if not (finishing and target == "program"):
        strike(target, job.pid, program, writer)
    go(0, folder)
    result = finish(job, status=None)
    assert result.returncode in ((0,) if target == "writer" else (0, -signal.SIGKILL))
    await_death(writer, *helpers)
    return moment


def check_kill_point(victim, seed):
    folder = pathlib.Path(f"seed-{seed}").resolve()
    folder.mkdir()
    target = TARGETS[seed % len(TARGETS)]
    moment = run_and_kill(victim, folder, target, random.Random(seed))
    truth = Truth(folder=folder)

    path = folder / "profile.0.h5"
    assert set(files(folder)) <= {path.name, *(["profile.0.h5.journal"] if target == "all" else [])}
    [rank] = report("ranks", "-o", folder / "merged.h5", path)
    profile = Profile(folder / "merged.h5")
    tags = profile.tags()
    assert tags == [i * 7919 % TAGS for i in range(len(tags))]
    assert len(tags) <= truth.started and profile.calls() <= truth.started
    if target == "all":
        assert len(tags) >= truth.completed_before(moment - 1)
    elif target == "writer":
        whole = Profile(path)
        assert rank["state"] == "complete" and profile.calls() == truth.completed
        assert rank["dropped"] == whole.all_calls() - len(whole.rows("mpi_events"))
    else:
        assert len(tags) >= truth.completed and rank["dropped"] == 0
        assert rank["state"] in ("killed", "complete")


@pytest.mark.parametrize("seeds", [
    range(20), pytest.param(range(20, 200), marks=pytest.mark.slow)], ids=str)
def test_kill_points(victim, seeds):
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        outcomes = {seed: pool.submit(check_kill_point, victim, seed) for seed in seeds}
    assert {seed: repr(outcome.exception())[:400] for seed, outcome in outcomes.items()
            if outcome.exception()} == {}
