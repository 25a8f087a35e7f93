"""Synthetic merged files, in which every time is exactly what the test says."""

import collections

from support.profiles import C, write_merged
from support.tools import merge, report


class Job:
    """Rank r has process and thread r + 1, and lives on node r // 4."""

    END = 1_000_000_000

    def __init__(self, size, states=None, gpus=None, clock_errors=None):
        """`states` and `gpus` map ranks to their state and to their GPU's index on the node."""
        self.tables = collections.defaultdict(list)
        self._gpu_ids, self._gpu_of = {}, {}
        self.add("comms", id=1, uid=1, name="MPI_COMM_WORLD", size=size, kind=C.COMM_WORLD)
        self.add("comm_members", comm=1, first=0, count=size, stride=1)
        for rank in range(size):
            state = (states or {}).get(rank, C.RANK_COMPLETE)
            if state == C.RANK_MISSING:
                self.add("ranks", rank=rank, size=size, state=state)
                continue
            self.add("ranks", rank=rank, size=size, state=state, end=self.END,
                     host=f"node{rank // 4}", signal=9 if state == C.RANK_KILLED else 0)
            self.add("processes", rank=rank, id=rank + 1, name="/bin/app")
            self.add("threads", rank=rank, id=rank + 1, process=rank + 1, tid=100 + rank)
            self.add("clocks", rank=rank, error_ns=clock_errors[rank] if clock_errors else 0)
        for rank, index in (gpus or {}).items():
            self._use_gpu(rank, f"node{rank // 4}", index)

    def _use_gpu(self, rank, host, index):
        if (host, index) not in self._gpu_ids:
            gpu = self._gpu_ids[host, index] = len(self._gpu_ids) + 1
            self.add("gpus", id=gpu, host=host, index=index, uuid=f"GPU-{gpu:08x}", model="H100",
                     memory_bytes=1000)
        self._gpu_of[rank] = self._gpu_ids[host, index]
        self.add("gpu_uses", rank=rank, process=rank + 1, gpu=self._gpu_of[rank])

    def gpu_of(self, rank):
        return self._gpu_of[rank]

    def add(self, table_name, **row):
        self.tables[table_name].append(row)

    def _add_own(self, table, rank, defaults, fields):
        self.add(table, **{"rank": rank, "thread": rank + 1, **defaults, **fields})

    def call(self, rank, function, start, end, **fields):
        self._add_own("mpi_calls", rank,
                      dict(function=function, start=start, end=end, calls=1, peer=-1, tag=-1),
                      fields)

    def open(self, rank, function, op, role=C.OPEN_CALL, **fields):
        self._add_own("open_operations", rank,
                      dict(function=function, op=op, role=role, comm=1, peer=-1, tag=-1), fields)

    def cuda_call(self, rank, name, start, end, **fields):
        self._add_own("cuda_calls", rank,
                      dict(name=name, start=start, end=end, calls=1, process=rank + 1), fields)

    def _work(self, rank, start, end):
        return dict(start=start, end=end, launch=C.NO_TIME, process=rank + 1, gpu=self.gpu_of(rank))

    def kernel(self, rank, name, start, end, **fields):
        self._add_own("kernels", rank, dict(self._work(rank, start, end), name=name), fields)

    def copy(self, rank, kind, start, end, **fields):
        self._add_own("copies", rank, dict(self._work(rank, start, end), kind=kind), fields)

    def write(self):
        return write_merged("job.h5", self.tables)

    def report(self, name):
        return report(name, self.write())


def busy_job(size, rename=str):
    """A job with a GPU a rank and something in every table. `rename` changes each name."""
    job = Job(size, gpus={rank: rank % 4 for rank in range(size)})
    job.add("provenance", rank=0, key="command", value=rename("solver --steps 9"))
    job.add("sites", id=1, file=rename("solver.c"), line=7, symbol=rename("step"))
    for rank in range(size):
        own = dict(rank=rank, process=rank + 1)
        for n in range(7):
            start, time = n * 100_000_000, (n + 1) * (5_000_000 + rank * 997 % 3_000_000)
            job.add("mpi_summary", rank=rank, function=rename(f"MPI_Call{n}"), calls=1, time=time)
            job.call(rank, rename(f"MPI_Call{n}"), start, start + time, site=1, bytes_sent=8,
                     flags=C.MPI_DEVICE)
            job.kernel(rank, rename(f"void solver::step<{n}>(float*, int)"), start, start + time)
        job.copy(rank, C.COPY_DEVICE_TO_HOST, 900_000_000, 901_000_000, bytes=1 << 20)
        job.cuda_call(rank, rename("cudaMemcpy"), 899_000_000, 902_000_000)
        job.add("messages", src=(rank + 1) % size, dst=rank, bytes=8, send=1, recv=2, comm=1,
                send_wait=C.NO_TIME, send_done=C.NO_TIME)
        job.add("ranges", rank=rank, thread=rank + 1, name=rename("step"), domain=rename("solver"),
                end=500)
        job.add("nccl_calls", name=rename("ncclAllReduce"), communicator=1, members=size, **own)
        job.add("allocations", gpu=job.gpu_of(rank), bytes=64, kind=C.MEMORY_DEVICE, **own)
        job.add("kernel_metrics", gpu=job.gpu_of(rank), name=rename("step"),
                metric=rename("cycles"), value=1, **own)
    return job


def columns(rows, names):
    """The rows as tuples of these columns, which are given between spaces."""
    return [tuple(row[name] for name in names.split()) for row in rows]


def report_names():
    """Of the reports that need no other option."""
    names = [line.split()[0] for line in merge("--list-reports").stdout.splitlines()]
    return [name for name in names if name != "baseline"]
