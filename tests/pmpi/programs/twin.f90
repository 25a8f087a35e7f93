! The same calls as twin.c, through the binding that MPIF_H, USE_MPI or USE_MPI_F08 selects.
program twin
#if defined(USE_MPI_F08)
  use mpi_f08
  implicit none
  type(MPI_Comm) :: reversed
  type(MPI_Request) :: request
#elif defined(USE_MPI)
  use mpi
  implicit none
  integer :: reversed, request
#else
  implicit none
  include 'mpif.h'
  integer :: reversed, request
#endif
  integer :: rank, i, error, in(8) = 0, out(8)

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_split(MPI_COMM_WORLD, 0, 1 - rank, reversed, error)
  do i = 1, 3
    call MPI_Irecv(out, 8, MPI_INTEGER, MPI_ANY_SOURCE, 4, reversed, request, error)
    call MPI_Send(in, 5, MPI_INTEGER, rank, 4, reversed, error)
    call MPI_Wait(request, MPI_STATUS_IGNORE, error)
    call MPI_Barrier(MPI_COMM_WORLD, error)
    call MPI_Allreduce(MPI_IN_PLACE, in, 6, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
    call MPI_Barrier(reversed, error)
  end do
  call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, out, 2, MPI_INTEGER, MPI_COMM_WORLD, error)
  call MPI_Comm_free(reversed, error)
  call MPI_Finalize(error)
end program twin
