"""The same calls as twin.c."""

import array

from mpi4py import MPI

world = MPI.COMM_WORLD
data, out = array.array("i", [0] * 8), array.array("i", [0] * 8)
backwards = world.Split(0, 1 - world.rank)
for _ in range(3):
    request = backwards.Irecv(out, MPI.ANY_SOURCE, 4)
    backwards.Send(data[:5], world.rank, 4)
    request.Wait()
    world.Barrier()
    world.Allreduce(MPI.IN_PLACE, data[:6])
    backwards.Barrier()
world.Allgather(MPI.IN_PLACE, out[:4])
backwards.Free()
