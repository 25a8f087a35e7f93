"""The reports on ranks, MPI calls and messages, from synthetic merged files."""

from report.jobs import Job, columns
from support.profiles import C
from support.tools import merge


def test_ranks_tell_endings_losses_and_every_open_call():
    job = Job(3, states={1: C.RANK_KILLED, 2: C.RANK_MISSING})
    job.add("threads", rank=1, id=9, process=2, tid=777)
    job.add("comms", id=2, uid=2, name="halo", size=3, kind=C.COMM_INTRA, parent=1)
    job.add("sites", id=1, file="/src/solver.c", line=12, symbol="step")
    job.add("losses", rank=1, records=5, kind=0)
    job.add("losses", rank=1, records=2, kind=1)
    job.open(1, "MPI_Recv", C.OP_RECEIVE, peer=0, tag=7, site=1, start=job.END - 300)
    job.open(1, "MPI_Waitall", C.OP_NONE, comm=0, thread=9, start=job.END - 100)
    job.open(1, "MPI_Irecv", C.OP_RECEIVE, C.OPEN_AWAITED, peer=-2, tag=-2, comm=2, thread=9)
    job.open(1, "MPI_Ibcast", C.OP_COLLECTIVE, C.OPEN_AWAITED, peer=2, tag=4, thread=9)
    for tag in range(10):
        job.open(1, "MPI_Isend", C.OP_SEND, C.OPEN_PENDING, peer=0, tag=tag)
    rows = job.report("ranks")
    assert columns(rows, "rank state dropped ending signal open_ns") == [
        (0, "complete", 0, "", "", ""), (1, "killed", 7, "killed by SIGKILL", 9, 300),
        (2, "missing", 0, "missing, no file was given", "", "")]
    assert rows[1]["open_call"] == (
        "MPI_Recv(peer 0, tag 7, MPI_COMM_WORLD) at solver.c:12 on thread 101; "
        "MPI_Waitall for MPI_Irecv(peer any, tag any, halo), MPI_Ibcast(root 2, MPI_COMM_WORLD)"
        " on thread 777")
    assert rows[1]["pending"] == ", ".join(
        f"MPI_Isend(peer 0, tag {tag}, MPI_COMM_WORLD)" for tag in range(8)) + " and 2 more"


def test_mpi_comes_from_the_totals_longest_first():
    job = Job(2)
    job.add("mpi_summary", rank=0, function="MPI_Send", calls=4, time=100, bytes_sent=1 << 40)
    job.add("mpi_summary", rank=0, function="MPI_Recv", calls=2, time=300, bytes_received=8)
    job.add("mpi_summary", rank=1, function="MPI_Send", calls=1, time=900)
    assert merge("--report", "mpi", "--format", "csv", job.write(), text=False,
                 errors=None).stdout == (
        b"rank,function,calls,time_ns,bytes_sent,bytes_received,mean_ns\r\n"
        b"0,MPI_Recv,2,300,0,8,150\r\n"
        b"0,MPI_Send,4,100,1099511627776,0,25\r\n"
        b"1,MPI_Send,1,900,0,0,900\r\n")


def test_trace_gives_a_run_of_polls_one_row():
    job = Job(1)
    job.call(0, "MPI_Send", 10, 20, peer=0, tag=3, comm=1, bytes_sent=8, flags=C.MPI_DEVICE)
    job.call(0, "MPI_Test", 30, 130, calls=50, between=60)
    assert columns(job.report("mpi-trace"),
                   "function start_ns end_ns calls time_ns peer tag thread on_device") == [
        ("MPI_Send", 10, 20, 1, 10, 0, 3, 100, 1), ("MPI_Test", 30, 130, 50, 40, "", "", 100, 0)]


def test_sites_join_ranks_and_copies_of_a_line():
    job = Job(2)
    job.add("sites", id=1, file="a.c", line=5, symbol="step", module="/bin/app", offset=16)
    job.add("sites", id=2, file="a.c", line=5, symbol="step", module="/bin/app", offset=32)
    job.add("sites", id=3, symbol="solve+0x4c", module="/lib/libx.so", offset=76)
    job.call(0, "MPI_Send", 0, 10, site=1)
    job.call(0, "MPI_Send", 10, 30, site=2)
    job.call(1, "MPI_Send", 0, 40, site=2)
    job.call(1, "MPI_Send", 50, 55, site=3)
    assert columns(job.report("sites"), "symbol file line calls time_ns ranks module") == [
        ("step", "a.c", 5, 3, 70, 2, "app"), ("solve+0x4c", "", "", 1, 5, 1, "libx.so")]


def test_sizes_fall_into_powers_of_two():
    job = Job(1)
    for start, size in enumerate([0, 1, 4, 7, 8, 1 << 33]):
        job.call(0, "MPI_Send", start, start + 1, bytes_sent=size, family=C.FAMILY_SEND)
    job.call(0, "MPI_Irecv", 10, 11, family=C.FAMILY_RECEIVE)
    job.call(0, "MPI_Barrier", 11, 12, family=C.FAMILY_BARRIER)
    assert columns(job.report("sizes"), "function min_bytes max_bytes calls bytes") == [
        ("MPI_Send", 0, 0, 1, 0), ("MPI_Send", 1, 1, 1, 1), ("MPI_Send", 4, 7, 2, 11),
        ("MPI_Send", 8, 15, 1, 8), ("MPI_Send", 1 << 33, (1 << 34) - 1, 1, 1 << 33)]


def test_messages_and_their_matrix():
    job = Job(3)
    job.add("messages", src=2, dst=0, tag=1, bytes=2048, send=1, recv=5, comm=1, flags=1)
    job.add("messages", src=0, dst=1, tag=2, bytes=8, send=2, recv=6, comm=1)
    job.add("messages", src=0, dst=1, tag=3, bytes=16, send=3, recv=7, comm=1)
    assert columns(job.report("messages"), "src dst tag bytes send_ns recv_ns ambiguous") == [
        (2, 0, 1, 2048, 1, 5, 1), (0, 1, 2, 8, 2, 6, 0), (0, 1, 3, 16, 3, 7, 0)]
    assert columns(job.report("matrix"), "src dst messages bytes") == [
        (2, 0, 1, 2048), (0, 1, 2, 24)]
    assert merge("--report", "matrix", job.write()).stdout == (
        "from  to 0      to 1  to 2\n"
        "   0  .         24 B  .\n"
        "   1  .         .     .\n"
        "   2  2.00 KiB  .     .\n")


def test_communicators_list_world_ranks():
    job = Job(5)
    job.add("comms", id=2, uid=2, name="even", size=3, kind=C.COMM_INTRA, parent=1)
    job.add("comm_members", comm=2, first=0, count=3, stride=2)
    assert columns(job.report("communicators"), "comm name kind size parent ranks") == [
        (1, "MPI_COMM_WORLD", "world", 5, "", "0-4"), (2, "even", "intra", 3, 1, "0,2,4")]
