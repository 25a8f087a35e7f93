"""On a real GPU: scripts/test-gpu.sh runs these. Those that compare with NVIDIA's tools need the
GPU to themselves."""

import csv
import importlib.util
import io
import pathlib
import re
import shutil
import signal
import sqlite3
import sys

import pytest

from inject.helpers import PROFILE, built, columns, counts, kernels, lost, table, warnings
from inject.likeness import assert_like_the_double
from support.profiles import C
from support.tools import BUILD, MPROF, ROOT, TEST_BIN, merge, profiles, report, run

pytestmark = pytest.mark.gpu

JACOBI = BUILD / "examples" / "jacobi"
FRAMEWORKS = pathlib.Path(__file__).parent / "real" / "frameworks.py"
TRANSFORMER = [sys.executable, ROOT / "bench" / "gpu" / "transformer.py", 10]


def case(words, *options, **run_options):
    return run([MPROF, "--quiet", *options, built(TEST_BIN / "gpu_cases"), *words.split()],
               **run_options)


def needs(*modules):
    for module in modules:
        if not importlib.util.find_spec(module):
            pytest.skip(f"needs {module}")


def tool(name):
    return shutil.which(name) or pytest.skip(f"needs {name}")


def calls_of(part):
    return sum(row["calls"] for row in report("kernels") if part in row["name"])


def jacobi(wrapper, *options):
    return run([tool("mpiexec"), "-n", 2, *wrapper, built(JACOBI), *options])


def nsys_profile(output):
    return [tool("nsys"), "profile", "-t", "cuda,nvtx", "-s", "none", "--cpuctxsw=none",
            "-o", output]


def nsys_kernels(name):
    """Calls and total nanoseconds. Leaves NAME.sqlite behind."""
    run([tool("nsys"), "stats", "-r", "cuda_gpu_kern_sum", "-f", "csv", "-o", name,
         f"{name}.nsys-rep"])
    with open(f"{name}_cuda_gpu_kern_sum.csv") as file:
        rows = list(csv.DictReader(file))
    return [sum(int(row[key]) for row in rows) for key in ("Instances", "Total Time (ns)")]


def test_jacobi_counts_and_bytes():
    size, steps = 4096, 50
    row, strip = 4 * size, 4 * size * (size // 2 + 2)
    result = jacobi([MPROF], "--size", size, "--steps", steps)
    assert warnings(result) == []
    for rank in (0, 1):
        (kernel,) = report("kernels", "--ranks", rank, *profiles())
        assert kernel["name"].startswith("jacobi_step(") and kernel["calls"] == steps
        assert sorted(columns(report("copies", "--ranks", rank, *profiles()),
                              "kind", "calls", "bytes")) == [
            ("DtoH", 3 * steps, steps * (2 * row + 4)), ("HtoD", 2 * steps, steps * 2 * row),
            ("memset", steps + 1, strip + 4 * steps)]
    assert columns(report("ranks"), "state", "dropped") == [("complete", 0)] * 2
    assert len(report("messages")) == 4 * steps
    twin = run([BUILD / "examples" / "jacobi-cpu", "--size", 512, "--steps", steps])
    assert re.search(r"residual \S+", twin.stdout)[0] in result.stdout


def test_jacobi_kernel_totals_agree_with_nsys():
    jacobi([MPROF])
    jacobi(nsys_profile("rank%p"))
    theirs = [nsys_kernels(path.stem) for path in pathlib.Path().glob("*.nsys-rep")]
    ours = columns(report("kernels"), "calls", "time_ns")
    print("mprof", ours, "nsys", theirs)
    assert [calls for calls, _ in theirs] == [calls for calls, _ in ours] == [200, 200]
    assert sum(ns for _, ns in ours) == pytest.approx(sum(ns for _, ns in theirs), rel=0.03)


def test_the_gpu_is_the_one_that_nvidia_smi_shows():
    case("timed 8 100000")
    listed = run(["nvidia-smi", "--query-gpu=index,uuid,name", "--format=csv,noheader"]).stdout
    (gpu,) = report("gpus")
    assert f"{gpu['gpu']}, {gpu['uuid']}, {gpu['model']}" in listed.splitlines()
    assert gpu["uuid"] in run([MPROF, "--check"]).stdout
    samples = columns(table("gpu_samples"), "sm_mhz", "memory_mhz", "power_mw", "temperature_c")
    assert samples and all(all(sample) for sample in samples)


@pytest.mark.parametrize("clock", ["auto", "monotonic"])
def test_each_kernel_lies_between_its_launch_and_its_wait(clock):
    case("timed 1000 1000", "--clock", clock)
    merge(PROFILE)
    rows = table("kernels", "merged.h5")
    waits = [call for call in table("cuda_calls", "merged.h5")
             if call["name"] == "cudaStreamSynchronize"]
    assert len(rows) == len(waits) == 1000
    slack_ns = 20_000  # of CUPTI's own mapping of GPU time
    for kernel, wait in zip(rows, waits):
        assert kernel["launch"] - slack_ns < kernel["start"] < kernel["end"] - 995_000
        assert kernel["end"] < wait["end"] + slack_ns


@pytest.mark.parametrize("us, depth", [(50, 100), (10_000, 3), (10_000, 1000), (400_000, 50)])
def test_finished_work_survives_a_kill(us, depth):
    finished_a_second_before = int(case(f"killed {us} {depth}", status=-signal.SIGKILL).stdout)
    assert calls_of("first") == 20_000 and calls_of("spin") >= finished_a_second_before > 0
    assert len(set(kernels("correlation"))) == len(kernels())
    assert min(row["min_ns"] for row in report("kernels") if "spin" in row["name"]) > us * 990


def test_a_long_queue_is_recorded_once():
    case("queued 900 2000")
    assert len(set(kernels("correlation"))) == len(kernels()) == 900 and lost() == 0


def test_a_replayed_graph_gives_each_kernel_linked_to_its_launch():
    case("graph 100")
    trace = report("gpu-trace")
    assert counts(trace, "name") == {"first()": 100, "second()": 100, "third()": 100}
    assert list(counts(trace, "launch_ns").values()) == [3] * 100


def test_kernels_that_wait_for_each_other_finish():
    case("handshake")
    left, right = sorted(table("kernels"), key=lambda kernel: kernel["correlation"])
    assert right["start"] < left["end"] and left["start"] < right["end"]
    assert columns(table("stream_names"), "stream", "name") == [(left["stream"], "left")]


def test_ten_million_failed_polls_make_a_small_file():
    case("polls 10000000")
    assert sum(call["calls"] for call in table("cuda_calls") if call["result"]) == 10_000_000
    assert pathlib.Path(PROFILE).stat().st_size < 500_000 and lost() == 0
    assert calls_of("meet") == 1


def test_recording_goes_on_behind_a_kernel_that_never_ends():
    result = case("persistent 1000000")
    assert "held too many records" in result.stderr
    assert calls_of("first") + lost() == 1_000_002 and calls_of("first") > 990_000


def test_the_double_plays_what_the_gpu_does():
    case("mixed", "-o", "real.h5")
    assert_like_the_double("real.h5")


def test_managed_memory_migrates_both_ways():
    case("managed")
    assert sorted(columns(report("copies"), "kind", "source", "bytes")) == [
        ("DtoH", "managed", 8 << 20), ("HtoD", "managed", 8 << 20)]
    assert sorted(columns(report("nvprof-gpu-summary")[2:], "Type", "Name")) == [
        ("Unified Memory", "Device To Host"), ("Unified Memory", "Host To Device")]
    assert columns(report("memory"), "kind", "peak_bytes", "final_bytes") == [
        ("managed", 8 << 20, 0)]


def test_occupancy_equals_the_drivers():
    assert [int(line) for line in case("occupancy").stdout.split()] == kernels("occupancy_permille")
    assert kernels("occupancy_limiter")[2:] == [C.LIMITER_SHARED_MEMORY, C.LIMITER_REGISTERS]


@pytest.mark.parametrize("options, name, grids", [
    ("-k second -s 2 -c 3", "second()", [3, 4, 5]),
    ("--nvtx-include attention", "second()", list(range(1, 11))),
    ("--nvtx-exclude attention/", "first()", list(range(1, 11))),
    ("--profile-from-start off -k first", "first()", [5, 6, 7]),
    ("-k attention", "", []),
])
def test_filters(options, name, grids):
    result = case("sections", *options.split())
    assert columns(report("gpu-trace"), "name", "grid_x") == [(name, grid) for grid in grids]
    assert ("matched no kernel" in result.stderr) == (not grids)


def test_delay_and_duration():
    case("timed 35 100000", "--delay", "2.5", "--duration", "0.5")
    assert 1 <= len(kernels()) <= 5


def test_work_before_a_reset_or_a_fault_is_kept():
    case("faulty", status=1)
    assert (calls_of("first"), calls_of("second"), lost()) == (1, 1, 1)


def test_a_filter_on_a_graph():
    case("graph 10", "-k", "second", "-c", "4")
    assert kernels() == ["_Z6secondv"] * 4


def test_speed_of_light_agrees_with_ncu():
    metrics = {"compute_percent": "sm__throughput.avg.pct_of_peak_sustained_elapsed",
               "memory_percent": "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed",
               "occupancy_percent": "sm__warps_active.avg.pct_of_peak_sustained_active"}
    selection = ["-k", "regex:triad|multiply"]
    result = case("bounds", "--metrics", "sol", *selection)
    assert (result.stdout, warnings(result), lost()) == ("1\n", [], 0)
    ours = {row["name"].split("(")[0]: row for row in report("sol")}
    assert (ours["triad"]["bound"], ours["multiply"]["bound"]) == ("memory", "compute")
    assert kernels("replayed") == [1, 1]

    out = run([tool("ncu"), "--clock-control", "none", "--csv", *selection, "--metrics",
               ",".join(metrics.values()), TEST_BIN / "gpu_cases", "bounds"]).stdout
    theirs = {(row["Kernel Name"].split("(")[0], row["Metric Name"]): float(row["Metric Value"])
              for row in csv.DictReader(io.StringIO(out[out.index('"ID"'):]))}
    for name in ours:
        for column, metric in metrics.items():
            print(name, column, "mprof", ours[name][column], "ncu", theirs[name, metric])
            assert ours[name][column] == pytest.approx(theirs[name, metric], abs=3)


def test_ranks_that_share_the_gpu_each_get_counters():
    result = jacobi([MPROF, "--metrics", "sol", "-c", 2], "--size", 4096, "--steps", 5)
    assert warnings(result) == []
    assert sorted(columns(report("sol"), "rank", "calls")) == [(0, 2), (1, 2)]


def test_an_unknown_metric_is_named():
    assert "no metric flops" in case("sections", "--metrics", "flops").stderr
    assert kernels("replayed") == [0] * 20


def test_pytorch_kernels_are_those_that_nsys_sees():
    needs("torch")
    assert warnings(run([MPROF, "--quiet", *TRANSFORMER])) == []
    run([MPROF, "--quiet", "-o", "part.h5", "--nvtx-include", "attention", *TRANSFORMER])
    run([*nsys_profile("torch"), *TRANSFORMER])
    assert nsys_kernels("torch")[0] == len(kernels()) > 1000

    with sqlite3.connect("torch.sqlite") as database:
        everything = "FROM CUPTI_ACTIVITY_KIND_KERNEL k JOIN StringIds s ON s.id = k.mangledName"
        inside = """JOIN CUPTI_ACTIVITY_KIND_RUNTIME c ON c.correlationId = k.correlationId
                    JOIN NVTX_EVENTS r ON r.text = 'attention' AND r.globalTid = c.globalTid
                    AND c.start BETWEEN r.start AND r.end"""
        for path, condition in ((PROFILE, ""), ("part.h5", inside)):
            theirs = dict(database.execute(
                f"SELECT s.value, count(DISTINCT k.rowid) {everything} {condition} GROUP BY 1"))
            print(path, sum(theirs.values()), "kernels")
            assert counts(table("kernels", path), "name") == theirs != {}


@pytest.mark.parametrize("program, module, kernel", [
    ("with_cupy", "cupy", "add_one"), ("with_numba", "numba", "add_one"),
    ("with_jax", "jax", "cos"), ("workers", "cupy", "add_one"), ("notebook", "cupy", "add_one"),
    ("data_loader", "torch", "cos_kernel"),
])
def test_python_needs_no_flag(program, module, kernel):
    needs(module)
    assert warnings(run([MPROF, "--quiet", sys.executable, FRAMEWORKS, program])) == []
    assert calls_of(kernel) == 5
    if module == "cupy":
        assert [row["kernels"] for row in report("nvtx") if row["name"] == "loop"] == [5]


def test_mpi_calls_on_gpu_memory_are_marked():
    needs("cupy", "mpi4py")
    run([MPROF, "--quiet", sys.executable, FRAMEWORKS, "mpi_buffers"])
    assert [row["on_device"] for row in report("mpi-trace")
            if row["function"] == "MPI_Sendrecv"] == [0, 1]


@pytest.mark.parametrize("program", ["own_profiler", "own_profiler_loaded_late"])
def test_torch_profiler_keeps_its_results(program):
    needs("torch", "mpi4py")
    result = run([MPROF, "--quiet", sys.executable, FRAMEWORKS, program])
    assert result.stdout.split() == ["3", "3"]
    assert (calls_of("cos_kernel"), calls_of("sin_kernel")) == (10, 0)
    assert ("MPI_Barrier", 16) in columns(report("mpi"), "function", "calls")
    assert counts(table("gaps"), "kind")[C.GAP_GPU_UNSEEN] == 2
    assert "torch.profiler" in merge(PROFILE).stdout


def test_nccl_under_torchrun():
    needs("torch")
    run([MPROF, "--quiet", sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2,
         "--master-addr", "127.0.0.1", FRAMEWORKS, "nccl"])
    assert sorted(columns(report("nccl"), "rank", "operation", "calls", "bytes", "members")) == [
        (rank, *operation, 2) for rank in (0, 1) for operation in [
            ("ncclAllReduce", 5, 5 * 4096), ("ncclBroadcast", 1, 4096), ("ncclRecv", 1, 1024),
            ("ncclSend", 1, 1024)]]
    assert all(row["matched"] == 1 and row["end_ns"] > row["start_ns"] > row["call_ns"]
               for row in report("nccl-trace"))
    assert sum(row["calls"] for row in report("kernels") if row["kind"] == "nccl") == 14
