"""How well clocks are aligned, against a truth that mprof cannot see, and what that costs."""

import csv
import io
import pathlib
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence

from measure import BUILD, MERGE, MPROF, ROOT, Result, run, run_in

sys.path.append(str(ROOT))
from tests.clocks.skew import Call, Clock, one_per_rank, timed_calls  # noqa: E402

CALLS_PER_STEP = 8
SHARED_MEMORY = ["--mca", "pml", "ob1", "--mca", "btl", "self,vader"]
TCP = ["--mca", "pml", "ob1", "--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo"]
CASES: list[tuple[str, list[str], str, list[str], int]] = [
    ("shared memory, no messages", SHARED_MEMORY, "silent", [], 1),
    ("shared memory", SHARED_MEMORY, "messages", [], 1),
    ("shared memory, no exchange", SHARED_MEMORY, "messages", ["--no-clock-exchange"], 1),
    ("loopback TCP, no messages", TCP, "silent", [], 10),
    ("loopback TCP", TCP, "messages", [], 10),
]


def timed_job() -> pathlib.Path:
    program = BUILD / "bench" / "timed_job"
    subprocess.run(["mpicc.openmpi", "-O2", ROOT / "tests" / "clocks" / "timed_job.c",
                    "-o", program, "-ldl"], check=True)
    return program


def report(folder: pathlib.Path, name: str) -> str:
    command = [MERGE, "--report", name, "--format", "csv", *map(str, folder.glob("profile.*.h5"))]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def lags(calls: Sequence[Call]) -> list[float]:
    """By step. The call that was bracketed most tightly says most."""
    tightest = (min(calls[first:first + CALLS_PER_STEP], key=lambda call: call.high - call.low)
                for first in range(0, len(calls), CALLS_PER_STEP))
    return [(call.low + call.high) / 2 for call in tightest]


def measure(program: pathlib.Path, transport: Sequence[str], traffic: str,
            options: Sequence[str]) -> tuple[float, float]:
    """The worst error over one run, and the reported bound, in microseconds."""
    clocks = [Clock(0, -100), Clock(5 * 3600, 100)]
    commands = [[*clock.prefix(BUILD), MPROF, "--clock", "monotonic", *options, program, traffic,
                 500] for clock in clocks]
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        run_in(folder, ["mpiexec.openmpi", *transport, *one_per_rank(commands)])
        calls = timed_calls(report(folder, "mpi-trace"), folder, clocks)
        rows = list(csv.DictReader(io.StringIO(report(folder, "clocks"))))
    origin = statistics.median(lags(calls[0]))
    return max(abs(lag - origin) for lag in lags(calls[1])) / 1e3, int(rows[1]["error_ns"]) / 1e3


def accuracy(rounds: int) -> Iterator[Result]:
    program = timed_job()
    for what, transport, traffic, options, limit in CASES:
        errors, bounds = zip(*(measure(program, transport, traffic, options)
                               for _ in range(rounds)))
        yield Result(f"Clock error, {what}", max(errors), " us", limit,
                     f"worst of {rounds} runs; clocks 5 h and 200 ppm apart")
        yield Result(f"Clock bound, {what}", max(bounds), " us", 5 if limit == 1 else None)


def aligner(_rounds: int) -> Iterator[Result]:
    figures = run([str(BUILD / "bench" / "clock_costs")])
    yield Result("Clock error, 1024 simulated nodes", figures["error_ns"] / 1e3, " us", None,
                 f"bound {figures['bound_ns'] / 1e3:.0f} us; fitted in {figures['solve_s']:.1f} s")
    for key, what in (("one_clock", "on one clock"), ("two_clocks", "between clocks")):
        yield Result(f"Aligning a message {what}", figures[f"{key}_order_ns"], " ns", None,
                     f"a timestamp takes {figures[f'{key}_convert_ns']:.1f} ns")
