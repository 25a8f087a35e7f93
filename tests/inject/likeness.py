"""Whether a profile of `gpu_cases mixed` is like the one that the double gives."""

from inject.helpers import columns, play, table

# All but times, the ids that calls unknown to the double use up, and what depends on the model.
COMPARED = {
    "kernels": "name gpu context stream graph graph_node grid_x grid_y grid_z block_x block_y "
               "block_z static_shared_bytes dynamic_shared_bytes",
    "copies": "kind bytes gpu context stream source_memory destination_memory",
    "allocations": "kind bytes gpu",
    "cuda_syncs": "kind gpu context stream event",
}


def with_calls(name, path):
    calls = dict(columns(table("cuda_calls", path), "correlation", "name"))
    rows = sorted(table(name, path), key=lambda row: (row["correlation"], row["start"]))
    return list(zip(columns(rows, *COMPARED[name].split()),
                    [calls[row["correlation"]] for row in rows]))


def failed_polls(path):
    return sum(call["calls"] for call in table("cuda_calls", path) if call["result"])


def assert_like_the_double(path):
    play("init mixed", "-o", "double.h5")
    for name in COMPARED:
        real, played = with_calls(name, path), with_calls(name, "double.h5")
        assert real == played != [], f"{name}: {real} is not {played}"
    assert failed_polls(path) == failed_polls("double.h5") == 3
