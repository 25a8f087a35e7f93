"""Sends find their receives, and collectives their members."""

import collections
import random

import numpy
import pytest

from combine.rank_files import FUNCTIONS, OTHER, WORLD, Rank, columns, job, merge_ranks, unmatched
from support.profiles import C, read_array, row_type


def test_message_has_the_calls_at_both_ends():
    a, b = ranks = job(2)
    a.wait(300, a.isend(100, 1, tag=7, flags=C.MPI_DEVICE), end=350, thread=2)
    posted = b.irecv(50, C.PEER_ANY, C.TAG_ANY, flags=C.MPI_WILDCARD)
    b.wait(200, (posted, dict(peer=0, tag=7)), end=400)
    merge_ranks(ranks)
    assert columns("messages", "src dst tag bytes flags") == [
        (0, 1, 7, 8, C.MESSAGE_WILDCARD | C.MESSAGE_DEVICE)]
    assert columns("messages", "send send_wait send_done recv_post recv_wait recv") == [
        (100, 300, 350, 50, 200, 400)]
    assert columns("messages", "send_thread send_wait_thread recv_thread") == [(1, 2, 3)]
    assert unmatched() == {}


def test_order_of_posting_decides_and_not_of_completion():
    a, b = ranks = job(2)
    a.send(100, 1, size=1)
    a.send(200, 1, size=2)
    first, second = b.irecv(10, 0), b.irecv(30, 0)
    b.wait(300, (second, dict(bytes_received=2)))
    b.wait(400, (first, dict(bytes_received=1)))
    merge_ranks(ranks)
    assert columns("messages", "send recv_post recv bytes") == [
        (200, 30, 310, 2), (100, 10, 410, 1)]


def test_communicators_are_known_by_uid_and_not_by_id():
    a, b = ranks = job(2)
    b.tables["comms"][1]["id"] = 4_000_000_000
    a.send(100, 1, comm=OTHER)
    a.send(200, 1, comm=WORLD)
    b.recv(300, 0, comm=WORLD)
    b.recv(400, 0, comm=4_000_000_000)
    merge_ranks(ranks)
    assert columns("messages", "send recv_post") == [(200, 300), (100, 400)]
    assert columns("comms", "uid parent") == [(11, 0), (22, 1)]


def test_cancelled_requests_take_no_place_and_freed_ones_do():
    a, b = ranks = job(2)
    a.wait(120, (a.isend(100, 1), dict(op="OP_CANCELLED")))
    a.wait(220, (a.isend(200, 1), dict(op="OP_FREED")), function="Request_free")
    a.send(300, 1)
    a.send(400, 1)
    b.wait(30, (b.irecv(10, 0), dict(op="OP_CANCELLED", bytes_received=0)))
    b.recv(500, 0)
    b.wait(620, (b.irecv(600, 0), dict(op="OP_FREED", bytes_received=0)), function="Request_free")
    b.recv(700, 0)
    merge_ranks(ranks)
    assert columns("messages", "send send_done recv_post") == [
        (200, C.NO_TIME, 500), (400, 410, 700)]
    assert unmatched() == {0: dict(sends=1), 1: dict(receives=1)}
    assert columns("open_operations", "role") == []


def test_end_stored_before_its_posting_on_another_thread():
    a, b = ranks = job(2)
    a.send(100, 1)
    b.wait(200, b.irecv(10, 0), thread=2)
    b.tables["mpi_events"].append(b.tables["mpi_events"].pop(0))
    merge_ranks(ranks)
    assert columns("messages", "recv_post recv_wait recv recv_thread") == [(10, 200, 210, 4)]
    assert columns("mpi_calls", "rank start") == [(0, 100), (1, 10), (1, 200)]


def test_pauses_do_not_shift_the_matching():
    a, b = ranks = job(2)
    a.send(100, 1)
    a.add("mpi_skipped", start=150, messages=3, comm=WORLD, peer=1, tag=0, op="OP_SEND")
    for start in (500, 600, 700):
        a.send(start, 1)
    for start in (110, 210, 310):
        b.recv(start, 0)
    b.add("mpi_skipped", start=400, messages=2, comm=WORLD, peer=0, tag=0, op="OP_RECEIVE")
    b.recv(610, 0)
    b.recv(710, 0)
    merge_ranks(ranks)
    assert columns("messages", "send recv_post flags") == [
        (100, 110, 0), (600, 610, 0), (700, 710, 0)]
    assert unmatched() == {0: dict(skipped=1), 1: dict(skipped=2)}


def test_only_posts_that_race_on_one_channel_are_ambiguous():
    a, b = ranks = job(2)
    a.send(100, 1, thread=1, end=150)
    a.send(120, 1, thread=2, end=170)
    a.send(200, 1, thread=1, end=250)
    a.send(220, 1, tag=1, thread=2, end=270)
    a.send(300, 1, thread=2)
    for start, tag in ((400, 0), (420, 0), (440, 0), (460, 1), (480, 0)):
        b.recv(start, 0, tag)
    merge_ranks(ranks)
    assert columns("messages", "send flags") == [
        (100, C.MESSAGE_AMBIGUOUS), (120, C.MESSAGE_AMBIGUOUS), (200, 0), (220, 0), (300, 0)]
    assert unmatched() == {1: dict(ambiguous=2)}


@pytest.mark.parametrize("cause", ["wildcard never ended", "rows lost", "sizes differ"])
def test_doubt_is_flagged(cause):
    a, b = ranks = job(2)
    a.send(100, 1)
    b.recv(110, 0)
    if cause == "wildcard never ended":
        b.irecv(150, C.PEER_ANY, 0)
    if cause == "rows lost":
        a.add("gaps", start=150, end=160, kind="GAP_DETAIL_STOPPED")
    a.send(200, 1)
    b.recv(210, 0, size=4 if cause == "sizes differ" else 8)
    merge_ranks(ranks)
    assert columns("messages", "flags") == [0, C.MESSAGE_AMBIGUOUS]


def test_peers_that_are_no_recorded_rank():
    a, b, _ = job(3)
    for number, peer in enumerate((2, C.PEER_OUTSIDE, 2**31 - 1, -77, C.PEER_NULL)):
        a.send(100 * number, peer)
        b.recv(100 * number, peer)
    merge_ranks([a, b])
    assert columns("messages", "src") == []
    assert unmatched() == {0: dict(sends=4), 1: dict(receives=4)}


def test_open_calls_and_pending_requests():
    a, b, c = ranks = job(3, state="RANK_KILLED")
    answered, unanswered = a.irecv(10, 1), a.irecv(30, 2)
    a.isend(50, 2, tag=9)
    a.call("Waitall", 100, 100, table="open_calls")
    for posting in (answered, unanswered):
        a.add("open_calls", **{**posting, "flags": C.MPI_DETAIL})
    b.send(20, 0)
    b.send(60, 2, tag=5, function="Ssend", table="open_calls")
    c.recv(70, 1, tag=5)
    c.recv(70, 1, tag=5, table="open_calls")  # seen open just before it returned
    merge_ranks(ranks)
    assert columns("open_operations", "rank role function peer tag answered") == [
        (0, C.OPEN_CALL, "MPI_Waitall", C.PEER_NONE, C.TAG_NONE, 0),
        (0, C.OPEN_AWAITED, "MPI_Irecv", 1, 0, 1),
        (0, C.OPEN_AWAITED, "MPI_Irecv", 2, 0, 0),
        (0, C.OPEN_PENDING, "MPI_Isend", 2, 9, 0),
        (1, C.OPEN_CALL, "MPI_Ssend", 2, 5, 1)]
    assert columns("messages", "src dst send send_done") == [(1, 2, 60, C.NO_TIME)]


def test_collectives_by_communicator_and_instance():
    ranks = job(3)
    for rank, late in zip(ranks, (0, 30, 10)):
        rank.call("Init", 1 + late, 50)
        barrier = rank.collective("Ibarrier", 100 + late, 140, 0, comm=OTHER, request=1)
        rank.collective("Bcast", 240 - late, 300, 0, root=2)
        rank.wait(400, barrier, end=450)
    merge_ranks(ranks)
    rows = columns("collectives",
                   "function start wait done last_rank last_start root_start members")
    assert len(rows) == 9 and rows[6:] == [
        ("MPI_Init", 11, 11, 50, 1, 31, C.NO_TIME, 3),
        ("MPI_Ibarrier", 110, 400, 450, 1, 130, C.NO_TIME, 3),
        ("MPI_Bcast", 230, 230, 300, 0, 240, 230, 3)]
    assert unmatched() == {} and columns("comm_progress", "rank") == []


def test_collective_that_a_rank_never_reached():
    ranks = job(3, state="RANK_KILLED")
    for rank in ranks:
        rank.collective("Barrier", 100, 200, 0)
    for rank in ranks[:2]:
        rank.collective("Allreduce", 300, 300, 1, table="open_calls")
    merge_ranks(ranks)
    assert columns("comm_progress", "rank entered") == [(0, 2), (1, 2), (2, 1)]
    assert columns("collectives", "done members")[:2] == [(200, 3), (C.NO_TIME, 2)]
    assert unmatched() == {0: dict(collectives=1), 1: dict(collectives=1)}


BOTH = dict(bytes_sent=8, bytes_received=8)


@pytest.mark.parametrize("function, first, second, inter, ordered", [
    ("Barrier", {}, {}, False, True),
    ("Barrier", {}, dict(flags=C.MPI_FAILED), False, False),
    ("Barrier", {}, {}, True, False),
    ("Allreduce", BOTH, BOTH, False, True),
    ("Allreduce", {}, {}, False, False),
    ("Scan", BOTH, BOTH, False, False),
    ("Bcast", dict(root=0, bytes_sent=8), dict(root=0, bytes_received=8), False, True),
    ("Bcast", dict(root=0), dict(root=0), False, False),
    ("Bcast", dict(root=1, bytes_received=8), dict(root=1, bytes_sent=8), False, False),
    ("Reduce", dict(root=1, bytes_sent=8), dict(root=1, **BOTH), False, True),
    ("Reduce", dict(root=0, **BOTH), dict(root=0, bytes_sent=8), False, False),
])
def test_only_certain_orders_move_a_clock(function, first, second, inter, ordered):
    """By the wall clock, rank 1 leaves long before rank 0 enters."""
    a, b = ranks = [Rank(0, 3, domain=1), Rank(1, 3, domain=2)]
    for rank in ranks if inter else ():
        rank.tables["comms"][1]["kind"] = "COMM_INTER"
        rank.add("comm_members", comm=OTHER, first=0, count=2, stride=1)
        rank.add("comm_members", comm=OTHER, first=2, count=1, stride=1, group=1)
    a.collective(function, 5_000_000, 5_000_100, 0, comm=OTHER, **first)
    b.collective(function, 1000, 1100, 0, comm=OTHER, **second)
    merge_ranks(ranks)
    (entered, _), (_, left) = columns("collectives", "start done")
    assert (left >= entered) == ordered


def test_a_barrier_orders_the_groups_of_an_intercommunicator():
    ranks = [Rank(0, 2, domain=1), Rank(1, 2, domain=2)]
    for rank, start in zip(ranks, (5_000_000, 1000)):
        rank.tables["comms"][1]["kind"] = "COMM_INTER"
        for group in (0, 1):
            rank.add("comm_members", comm=OTHER, first=group, count=1, stride=1, group=group)
        rank.collective("Barrier", start, start + 100, 0, comm=OTHER)
    merge_ranks(ranks)
    (entered, _), (_, left) = columns("collectives", "start done")
    assert left >= entered


def blocking_calls(function, op, starts, peer, tags):
    rows = numpy.zeros(len(starts), row_type("mpi_events"))
    for field, value in dict(start=starts, end=starts + 1, thread=1, comm=WORLD, peer=peer,
                             tag=tags, function=FUNCTIONS[function], op=op).items():
        rows[field] = value
    return rows


def test_receives_in_an_order_far_from_that_of_the_sends():
    """More sends wait than are held in memory."""
    a, b = ranks = job(2)
    count = 100_000
    steps = numpy.arange(count)
    a.tables["mpi_events"] = blocking_calls("Send", C.OP_SEND, 2 * steps, 1, steps // (count // 2))
    tags = numpy.concatenate([[0], [1] * (count // 2), [0] * (count // 2 - 4), [2]])
    starts = 10**6 + 2 * steps[:len(tags)]
    b.tables["mpi_events"] = blocking_calls("Recv", C.OP_RECEIVE, starts, 0, tags)
    b.add("mpi_skipped", start=10**6 + 11, messages=2, comm=WORLD, peer=0, tag=0, op="OP_RECEIVE")
    merge_ranks(ranks)
    expected = [0, *range(count // 2, count), *range(3, count // 2 - 1)]
    assert (read_array("merged.h5", "messages")["send"] // 2).tolist() == expected
    assert unmatched() == {0: dict(sends=1, skipped=2), 1: dict(receives=1)}


@pytest.mark.parametrize("seed", range(4))
def test_random_traffic_with_many_requests_in_flight(seed):
    chance = random.Random(seed)
    ranks = job(4)
    sent = collections.defaultdict(collections.deque)
    in_flight = {rank.rank: [] for rank in ranks}
    times, truth = iter(range(0, 10**9, 20)), []

    def finish(rank, count):
        requests = in_flight[rank.rank]
        chance.shuffle(requests)
        rank.wait(next(times), *(requests.pop() for _ in range(min(count, len(requests)))),
                  thread=chance.choice((1, 2)))

    for size in range(1, 6000):
        src, dst, comm, tag = (chance.randrange(4), chance.randrange(4), chance.randint(1, 2),
                               chance.randrange(3))
        start, queue = next(times), sent[src, dst, comm, tag]
        thread = chance.choice((1, 2))
        if queue and chance.random() < 0.6:
            send, size = queue.popleft()
            posting = ranks[dst].irecv(start, C.PEER_ANY, tag, comm=comm, thread=thread)
            in_flight[dst].append((posting, dict(peer=src, bytes_received=size)))
            truth.append((src, dst, tag, size, send, start, 0))
        else:
            in_flight[src].append(ranks[src].isend(start, dst, tag, size, comm=comm, thread=thread))
            queue.append((start, size))
        if chance.random() < 0.1:
            finish(chance.choice(ranks), 3)
    for rank in ranks:
        finish(rank, 10**6)
        if seed % 2:
            rank.tables["mpi_events"].sort(key=lambda row: -row["thread"])
    merge_ranks(ranks)
    assert sorted(columns("messages", "src dst tag bytes send recv_post flags")) == sorted(truth)
    assert sum(counts["sends"] for counts in unmatched().values()) == sum(map(len, sent.values()))
    for table, order in (("messages", "dst recv"), ("mpi_calls", "rank start")):
        assert columns(table, order) == sorted(columns(table, order))
