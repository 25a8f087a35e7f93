"""What recording costs an MPI program, beside the unprofiled run and EZTrace."""

import functools
import pathlib
import subprocess
from collections.abc import Iterator, Mapping

from measure import BUILD, MPROF, ROOT, Figures, Result, interleaved, run

TOOLS: dict[str, list[str]] = {
    "plain": [], "mprof": [MPROF], "eztrace": ["eztrace", "-t", "openmpi"]}
CHEAP_CALLS = 5_000_000
ROUND_TRIPS = 500_000
HPCC_INPUT = pathlib.Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")


@functools.cache
def workloads() -> str:
    """Built here with Open MPI, whichever MPI is the default: EZTrace is told that it is."""
    program = BUILD / "bench" / "workloads"
    program.parent.mkdir(exist_ok=True)
    subprocess.run(["mpicc.openmpi", "-O2", "-D_GNU_SOURCE", f"-I{ROOT}", "-pthread",
                    ROOT / "bench" / "mpi" / "workloads.c", "-o", program], check=True)
    return str(program)


def launch(ranks: int, tool: str, *program: str) -> list[str]:
    return ["mpiexec.openmpi", "-n", str(ranks), "--bind-to", "core", *TOOLS[tool], *program]


def side_by_side(rounds: int, ranks: int, *program: str, tools: tuple[str, ...] = tuple(TOOLS),
                 inputs: Mapping[str, str] | None = None) -> dict[str, Figures]:
    return interleaved({tool: functools.partial(run, launch(ranks, tool, *program), inputs)
                        for tool in tools}, rounds)


def cheap_call(rounds: int) -> Iterator[Result]:
    calls = str(CHEAP_CALLS)
    commands = {tool: launch(1, tool, workloads(), "cheap", calls) for tool in TOOLS}
    commands["floor"] = launch(1, "plain", workloads(), "floor", calls)
    runs = interleaved({name: functools.partial(run, command)
                        for name, command in commands.items()}, rounds)

    in_loop, floor = runs["mprof"]["ns"] - runs["plain"]["ns"], runs["floor"]["ns"]
    yield Result("Cheap call in its thread, against the floor", in_loop / floor, "x", 1.7,
                 f"adds {in_loop:.0f} ns; floor {floor:.0f} ns")
    for key, what, limit in (("wall_s", "whole process", 1 / 3), ("cpu_s", "all CPU time", 1 / 4)):
        ours, theirs = ((runs[tool][key] - runs["plain"][key]) / CHEAP_CALLS * 1e9
                        for tool in ("mprof", "eztrace"))
        yield Result(f"Cheap call, {what}, against EZTrace", ours / theirs, "x", limit,
                     f"adds {ours:.0f} ns; EZTrace {theirs:.0f} ns")
    yield Result("File size per cheap call", runs["mprof"]["bytes"] / CHEAP_CALLS, " B", 5,
                 f"EZTrace {runs['eztrace']['bytes'] / CHEAP_CALLS:.0f} B")


def memory(rounds: int) -> Iterator[Result]:
    for what, workload, calls in (("1 thread, 20M calls", "cheap", "20000000"),
                                  ("64 threads, 200k calls each", "threads", "200000")):
        runs = side_by_side(min(rounds, 3), 1, workloads(), workload, calls,
                            tools=("plain", "mprof"))
        added = (runs["mprof"]["rss_kib"] - runs["plain"]["rss_kib"]) * 1024 / 1e6
        yield Result(f"Memory added, {what}", added, " MB", 32)


def ping_pong(rounds: int) -> Iterator[Result]:
    runs = side_by_side(rounds, 2, workloads(), "ping-pong", str(ROUND_TRIPS))
    for key, what, limit in (("ns", "mean", 1.6), ("p99_ns", "p99", None),
                             ("p999_ns", "p99.9", None)):
        plain = runs["plain"][key]
        yield Result(f"8-byte ping-pong, {what}", runs["mprof"][key] / plain, "x", limit,
                     f"unprofiled {plain:.0f} ns; EZTrace {runs['eztrace'][key] / plain:.1f}x")


def hpcc(rounds: int) -> Iterator[Result]:
    lines = HPCC_INPUT.read_text().splitlines()
    one_by_two = "\n".join("1 Ps" if line.endswith(" Ps") else line for line in lines) + "\n"
    runs = side_by_side(rounds, 2, "hpcc", inputs={"hpccinf.txt": one_by_two})
    plain = runs["plain"]
    yield Result("HPCC, time", runs["mprof"]["wall_s"] / plain["wall_s"], "x", 1.2,
                 f"unprofiled {plain['wall_s']:.2f} s; "
                 f"EZTrace {runs['eztrace']['wall_s'] / plain['wall_s']:.2f}x")
    yield Result("HPCC, profile size", (runs["mprof"]["bytes"] - plain["bytes"]) / 1e6, " MB", 2,
                 f"EZTrace {(runs['eztrace']['bytes'] - plain['bytes']) / 1e6:.0f} MB")


def empty_program(rounds: int) -> Iterator[Result]:
    runs = side_by_side(rounds, 2, workloads(), "empty", "0", tools=("plain", "mprof"))
    plain = runs["plain"]["wall_s"] * 1e3
    yield Result("Start and end of an empty program", runs["mprof"]["wall_s"] * 1e3 - plain, " ms",
                 50, f"added to {plain:.0f} ms")
