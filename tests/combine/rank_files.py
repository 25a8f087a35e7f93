"""Synthetic rank files. All ranks share one clock that starts at 0, so ticks are nanoseconds."""

import collections

import h5py

from support.profiles import C, schemas, write_journal, write_rank
from support.tools import BUILD, merge, run

FAMILIES = dict(
    Init="INIT", Finalize="FINALIZE", Send="SEND", Ssend="SEND", Isend="SEND", Recv="RECEIVE",
    Irecv="RECEIVE", Sendrecv="SEND_RECEIVE", Wait="WAIT", Waitall="WAIT", Test="TEST",
    Request_free="OTHER", Barrier="BARRIER", Ibarrier="BARRIER", Allreduce="ALL_TO_ALL",
    Bcast="ONE_TO_ALL", Reduce="ALL_TO_ONE", Scan="COLLECTIVE")
FUNCTIONS = {name: number for number, name in enumerate(FAMILIES)}
WORLD, OTHER = 1, 2
WALL = 1_800_000_000 * 10**9


class Rank:
    """Collects one rank's tables. Keywords are fields of its row in `ranks`."""

    def __init__(self, rank, size, domain=1, **fields):
        self.rank = rank
        self.requests = 0
        self.row = {**dict(rank=rank, launcher_rank=rank, size=size, start=0, end=10**9,
                           start_wall=WALL, host="node", run_id="run", state="RANK_COMPLETE"),
                    **fields}
        self.tables = collections.defaultdict(
            list, ranks=[self.row],
            processes=[dict(id=1, pid=100, clock_domain=domain, anchor_wall=WALL, mpi_rank=rank,
                            mpi_size=size)],
            threads=[dict(id=thread, process=1, tid=100 + thread) for thread in (1, 2)],
            mpi_functions=[dict(id=FUNCTIONS[name], name=f"MPI_{name}", family=f"FAMILY_{family}")
                           for name, family in FAMILIES.items()],
            comms=[dict(id=WORLD, uid=11, size=size, kind="COMM_WORLD"),
                   dict(id=OTHER, uid=22, size=size, kind="COMM_INTRA", parent=WORLD)],
            comm_members=[dict(comm=WORLD, first=0, count=size, stride=1)])

    def add(self, table, /, **row):
        self.tables[table].append(row)
        return row

    def call(self, function, start, end=None, table="mpi_events", **fields):
        defaults = dict(thread=1, comm=WORLD, peer=C.PEER_NONE, tag=C.TAG_NONE)
        return self.add(table, function=FUNCTIONS[function], start=start,
                        end=start + 10 if end is None else end, **{**defaults, **fields})

    def send(self, start, peer, tag=0, size=8, function="Send", **fields):
        return self.call(function, start, op="OP_SEND", peer=peer, tag=tag, bytes_sent=size,
                         **fields)

    def recv(self, start, peer, tag=0, size=8, function="Recv", **fields):
        return self.call(function, start, op="OP_RECEIVE", peer=peer, tag=tag,
                         bytes_received=size, **fields)

    def new_request(self):
        self.requests += 1
        return self.requests

    def isend(self, start, peer, tag=0, size=8, **fields):
        return self.send(start, peer, tag, size, "Isend", request=self.new_request(), **fields)

    def irecv(self, start, peer, tag=0, **fields):
        return self.recv(start, peer, tag, 0, "Irecv", request=self.new_request(), **fields)

    def wait(self, start, *endings, function="Waitall", thread=1, end=None):
        """Each ending is a posting, or a posting and the fields in which its end differs."""
        call = self.call(function, start, end, thread=thread, comm=0)
        for ending in endings:
            posting, fields = ending if isinstance(ending, tuple) else (ending, {})
            receiving = posting["op"] == "OP_RECEIVE"
            self.add("mpi_events", **{
                **posting, "end": call["end"], "thread": thread, "flags": C.MPI_DETAIL,
                "op": "OP_RECEIVED" if receiving else "OP_COMPLETED", "bytes_sent": 0,
                "bytes_received": 8 if receiving else 0, **fields})

    def collective(self, function, start, end, instance, root=C.PEER_NONE, **fields):
        return self.call(function, start, end, op="OP_COLLECTIVE", tag=instance, peer=root,
                         **fields)

    def gpu(self, uuid, index, local_id=1):
        self.add("gpus", id=local_id, uuid=uuid, index=index, model="Model")
        self.add("gpu_uses", process=1, gpu=local_id)

    def launch(self, name, launch, start, end, gpu=1, thread=1):
        correlation = len(self.tables["cuda_calls"]) + 1
        self.add("cuda_calls", start=launch, end=launch + 5, calls=1, process=1, thread=thread,
                 correlation=correlation, name="cudaLaunchKernel")
        return self.add("kernels", start=start, end=end, process=1, gpu=gpu,
                        correlation=correlation, name=name)

    def write(self, path=None):
        return write_rank(path or f"profile.{self.rank}.h5", self.tables)

    def write_journal(self, path):
        return write_journal(path, self.tables)


def job(size, **fields):
    return [Rank(rank, size, **fields) for rank in range(size)]


def merge_ranks(ranks, *options):
    return merge("--report", "ranks", *options, *(rank.write() for rank in ranks))


def read_column(file, table, name):
    group = file[table]
    values = group[name if name in group else f"{name}_ns"][:].tolist()
    if not any(column["name"] == name and column["role"] == C.ROLE_STRING
               for column in schemas()[table]["columns"]):
        return values
    strings = file["strings/text"][:].tobytes().decode().split("\0")
    return [strings[number] for number in values]


def columns(table, names, path="merged.h5"):
    """Each row as a tuple of these columns, or as the value of the one column."""
    with h5py.File(path) as file:
        values = [read_column(file, table, name) for name in names.split()]
    return list(zip(*values)) if len(values) > 1 else values[0]


def unmatched():
    """The counts other than 0, by rank."""
    names = "sends receives collectives ambiguous skipped early_gpu_work"
    return {rank: {name: count for name, count in zip(names.split(), counts) if count}
            for rank, *counts in columns("unmatched", f"rank {names}")}


def notes():
    return "\n".join(columns("notes", "text"))


def generate(folder, workload, ranks, events, *options):
    run([BUILD / "bench" / "generate-profiles", "--workload", workload, "--ranks", ranks,
         "--events", events, *options, folder])
    return folder
