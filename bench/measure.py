"""What the benchmarks share: running a command, interleaving variants, printing results."""

import ctypes
import dataclasses
import json
import os
import pathlib
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence

ROOT = pathlib.Path(__file__).resolve().parents[1]
BUILD = pathlib.Path(os.environ.get("BUILD_DIR", ROOT / "build")).resolve()
MPROF = str(BUILD / "bin" / "mprof")
MERGE = str(BUILD / "bin" / "mprof-merge")
PR_SET_CHILD_SUBREAPER = 36

Figures = dict[str, float]

os.environ.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_in(folder: pathlib.Path, command: Sequence[str]) -> Figures:
    """Wall time, CPU time of every descendant, bytes written, and any JSON line it prints."""
    # Orphans, such as a detached writer, become our children and so are counted.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    before = set(folder.rglob("*"))
    cpu_s, start = children_cpu_s(), time.perf_counter()
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    wall_s = time.perf_counter() - start
    if result.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{result.stdout}{result.stderr}")
    try:
        while True:
            os.wait()
    except ChildProcessError:
        pass
    written = [path for path in set(folder.rglob("*")) - before if path.is_file()]
    figures = {"wall_s": wall_s, "cpu_s": children_cpu_s() - cpu_s,
               "bytes": float(sum(path.stat().st_size for path in written))}
    for line in result.stdout.splitlines():
        if line.startswith("{") and line.endswith("}"):
            figures.update(json.loads(line))
    return figures


def run(command: Sequence[str], inputs: Mapping[str, str] | None = None) -> Figures:
    """Runs in an empty folder that holds `inputs`, a text by file name."""
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        for file, text in (inputs or {}).items():
            (folder / file).write_text(text)
        return run_in(folder, command)


def interleaved(variants: Mapping[str, Callable[[], Figures]], rounds: int) -> dict[str, Figures]:
    """Medians by variant. Taking turns spreads the machine's moods over all of them."""
    samples: dict[str, list[Figures]] = {name: [] for name in variants}
    for _ in range(rounds):
        for name, variant in variants.items():
            samples[name].append(variant())
    return {name: {key: statistics.median(one[key] for one in runs) for key in runs[0]}
            for name, runs in samples.items()}


@dataclasses.dataclass
class Result:
    measure: str
    value: float
    unit: str
    limit: float | None = None
    detail: str = ""

    def row(self) -> str:
        target = ""
        if self.limit is not None:
            verdict = "met" if self.value <= self.limit else "MISSED"
            target = f"{self.limit:.3g}{self.unit}, {verdict}"
        return f"| {self.measure} | {self.value:.3g}{self.unit} | {target} | {self.detail} |"


HEADER = "| Measure | mprof | Target: at most | From |\n|---|---|---|---|"
