"""Builds merged files event by event, with exact times."""

import collections

from support.profiles import write_merged
from support.tools import report

US = 1_000
MS = 1_000_000
WORLD = 1

FAMILIES = {
    "MPI_Init": "INIT", "MPI_Finalize": "FINALIZE", "MPI_Barrier": "BARRIER",
    "MPI_Allreduce": "ALL_TO_ALL", "MPI_Bcast": "ONE_TO_ALL", "MPI_Reduce": "ALL_TO_ONE",
    "MPI_Recv": "RECEIVE", "MPI_Irecv": "RECEIVE", "MPI_Send": "SEND", "MPI_Ssend": "SEND",
    "MPI_Isend": "SEND", "MPI_Sendrecv": "SEND_RECEIVE", "MPI_Wait": "WAIT", "MPI_Waitall": "WAIT",
    "MPI_Test": "TEST",
}


class Job:
    """Rank r has process r + 1 and thread r + 1. A span is a start and an end."""

    def __init__(self, ranks, end=0):
        self.size = ranks
        self.tables = collections.defaultdict(list)
        self.ranks = [self.add("ranks", rank=rank, size=ranks, end=end, host="node",
                               state="RANK_COMPLETE") for rank in range(ranks)]
        self.clocks = [self.add("clocks", rank=rank, domain=1) for rank in range(ranks)]
        for rank in range(ranks):
            self.add("processes", rank=rank, id=rank + 1, mpi_rank=rank, mpi_size=ranks)
            self.add("threads", rank=rank, id=rank + 1, process=rank + 1)
        self.comm(range(ranks))
        self.gpu_of = {}

    def add(self, table, **row):
        self.tables[table].append(row)
        return row

    def comm(self, members):
        number = len(self.tables["comms"]) + 1
        self.add("comms", id=number, uid=number, size=len(members),
                 kind="COMM_WORLD" if number == WORLD else "COMM_INTRA")
        for member in members:
            self.add("comm_members", comm=number, first=member, count=1, stride=1)
        return number

    def call(self, rank, function, span, **more):
        self.add("mpi_calls", **dict(rank=rank, thread=rank + 1, start=span[0], end=span[1],
                                     calls=1, function=function,
                                     family="FAMILY_" + FAMILIES[function]) | more)

    def match(self, src, send, dst, recv, **more):
        """A message between calls that are recorded apart."""
        self.add("messages", **dict(
            src=src, dst=dst, send=send[0], send_wait=send[0], send_done=send[1], recv=recv[1],
            recv_post=recv[0], recv_wait=recv[0], send_thread=src + 1, send_wait_thread=src + 1,
            recv_thread=dst + 1, comm=WORLD, bytes=8) | more)

    def message(self, src, send, dst, recv, function="MPI_Send", **more):
        self.call(src, function, send)
        self.call(dst, "MPI_Recv", recv)
        if function == "MPI_Ssend":
            more["flags"] = "MESSAGE_SYNCHRONOUS"
        self.match(src, send, dst, recv, **more)

    def collective(self, function, spans, comm=WORLD, root=-1):
        """`spans` has one for each recorded member, by rank."""
        last = max(spans, key=lambda rank: spans[rank][0])
        for rank, (start, end) in spans.items():
            self.call(rank, function, (start, end))
            self.add("collectives", rank=rank, start=start, wait=start, done=end, comm=comm,
                     thread=rank + 1, wait_thread=rank + 1, function=function, members=len(spans),
                     last_start=spans[last][0], last_rank=last, last_thread=last + 1, root=root,
                     root_start=spans[root][0] if root in spans else -1, root_thread=root + 1,
                     family="FAMILY_" + FAMILIES[function])

    def allreduce(self, arrivals, duration=US):
        """Returns when it ends."""
        end = max(arrivals) + duration
        self.collective("MPI_Allreduce", {rank: (at, end) for rank, at in enumerate(arrivals)})
        return end

    def range(self, rank, name, span):
        self.add("ranges", rank=rank, thread=rank + 1, name=name, start=span[0], end=span[1])

    def gpu(self, *ranks, **more):
        number = len(self.tables["gpus"]) + 1
        self.add("gpus", **dict(id=number, index=number - 1, uuid=f"GPU-{number}", host="node",
                                model="A") | more)
        for rank in ranks:
            self.gpu_of[rank] = number
            self.add("gpu_uses", rank=rank, process=rank + 1, gpu=number)
        return number

    def cuda(self, rank, name, span, **more):
        """Returns the fields that tie other rows to this call."""
        link = dict(rank=rank, process=rank + 1, thread=rank + 1,
                    correlation=len(self.tables["cuda_calls"]) + 1)
        self.add("cuda_calls", **link | dict(name=name, start=span[0], end=span[1], calls=1) | more)
        return link | dict(gpu=self.gpu_of.get(rank, 0), context=1)

    def kernel(self, rank, name, span, launch=None, stream=7, **more):
        launch = launch or (span[0], span[0] + 1)
        return self.add("kernels", **self.cuda(rank, "cudaLaunchKernel", launch) | dict(
            name=name, start=span[0], end=span[1], launch=launch[0], stream=stream, grid_x=10,
            grid_y=1, grid_z=1, block_x=32, block_y=1, block_z=1) | more)

    def nccl(self, rank, sequence, span, launch=None, stream=7, **more):
        kernel = self.kernel(rank, "ncclDevKernel_AllReduce", span, launch, stream,
                             kind="KERNEL_NCCL")
        self.add("nccl_calls", **dict(
            rank=rank, process=rank + 1, thread=rank + 1, start=kernel["launch"],
            end=kernel["launch"], correlation=kernel["correlation"], name="ncclAllReduce",
            communicator=77, sequence=sequence, member=rank, members=self.size, peer=-1) | more)

    def copy(self, rank, span, call, function="cudaMemcpy", stream=7, **more):
        self.add("copies", **self.cuda(rank, function, call) | dict(
            start=span[0], end=span[1], launch=call[0], stream=stream, bytes=1 << 20,
            kind="COPY_HOST_TO_DEVICE", source_memory="MEMORY_PINNED",
            destination_memory="MEMORY_DEVICE") | more)

    def sync(self, rank, name, span, stream=7, event=0):
        kind = {"cudaStreamSynchronize": "STREAM", "cudaDeviceSynchronize": "CONTEXT",
                "cudaEventSynchronize": "EVENT", "cudaEventRecord": "EVENT_RECORD",
                "cudaStreamWaitEvent": "STREAM_EVENT"}[name]
        self.add("cuda_syncs", **self.cuda(rank, name, span), start=span[0], end=span[1],
                 stream=stream, event=event, kind="SYNC_" + kind)

    def write(self, path="job.h5"):
        """Ranks that were given no end last until the job's last event."""
        last = max((row.get("end", 0) for rows in self.tables.values() for row in rows))
        for rank in self.ranks:
            if rank["state"] != "RANK_MISSING":
                rank["end"] = rank["end"] or last
        totals = {}
        for call in self.tables["mpi_calls"]:
            total = totals.setdefault((call["rank"], call["function"]), dict(
                rank=call["rank"], function=call["function"], family=call["family"], time=0,
                calls=0))
            total["time"] += call["end"] - call["start"] - call.get("between", 0)
            total["calls"] += call["calls"]
        return write_merged(path, {**self.tables, "mpi_summary": list(totals.values())})

    def report(self, name, *options):
        """Checked to be the same whether the ranks are taken together or each on a thread."""
        path = self.write()
        together, apart = (report(name, *options, "--threads", count, path) for count in (1, 16))
        assert together == apart
        return together
