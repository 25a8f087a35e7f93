"""Runs ranks whose clocks really differ, and holds mprof's times against the truth."""

import csv
import dataclasses
import io
import pathlib
import subprocess
import time
from collections.abc import Sequence

SECOND = 10**9


@dataclasses.dataclass
class Clock:
    """One rank's CLOCK_MONOTONIC_RAW, as a function of this machine's."""

    offset_s: int = 0
    drift_ppm: int = 0
    turn_ns: int = 2**62
    since_ns: int = dataclasses.field(
        default_factory=lambda: time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW))

    def reading(self, true_ns: int) -> int:
        age = true_ns - self.since_ns
        gaining = min(age, 2 * self.turn_ns - age)
        return true_ns + self.offset_s * SECOND + int(self.drift_ppm * 1e-6 * gaining)

    def namespace(self) -> list[str]:
        shift = ["unshare", "--time", f"--monotonic={self.offset_s}", "--fork", "--kill-child"]
        return shift if self.offset_s else []

    def prefix(self, build: pathlib.Path) -> list[str]:
        """What goes before `mprof` on a command line."""
        return [*self.namespace(), "env", f"LD_PRELOAD={build}/tests/lib/libbent_clock.so",
                "ASAN_OPTIONS=verify_asan_link_order=0",
                f"BENT_SINCE_NS={self.since_ns + self.offset_s * SECOND}",
                f"BENT_DRIFT_PPM={self.drift_ppm}", f"BENT_TURN_NS={self.turn_ns}"]


def can_shift_time() -> bool:
    return subprocess.run("unshare --time --monotonic=1 --fork true", shell=True,
                          capture_output=True, check=False).returncode == 0


def one_per_rank(commands: Sequence[Sequence[object]]) -> list[str]:
    """Arguments that make mpiexec start one rank of each command."""
    return [str(word) for command in commands for word in (":", "-n", 1, *command)][1:]


@dataclasses.dataclass
class Call:
    """Aligned time less the reference's clock was at most `high` and at least `low` here."""

    low: int
    high: int


def timed_calls(trace_csv: str, folder: pathlib.Path, clocks: Sequence[Clock],
                reference: int = 0) -> dict[int, list[Call]]:
    """By rank, from the `mpi-trace` report of timed_job.c."""
    rows: dict[int, list[dict[str, str]]] = {}
    for row in csv.DictReader(io.StringIO(trace_csv)):
        if row["function"] == "MPI_Barrier":
            rows.setdefault(int(row["rank"]), []).append(row)
    calls: dict[int, list[Call]] = {}
    for rank, own in rows.items():
        lines = (folder / f"truth.{rank}").read_text().splitlines()
        for row, line in zip(own, lines, strict=True):
            before, after = (clocks[reference].reading(int(word) - clocks[rank].offset_s * SECOND)
                             for word in line.split())
            calls.setdefault(rank, []).append(
                Call(int(row["end_ns"]) - after, int(row["start_ns"]) - before))
    return calls


def proved_error(calls: Sequence[Call], reference: Sequence[Call]) -> int:
    """The worst error was at least this. The reference's own calls give the axis's origin."""
    return max(0, max(call.low for call in calls) - min(call.high for call in reference),
               max(call.low for call in reference) - min(call.high for call in calls))
