/* A PMPI library that makes any MPI CUDA-aware, as far as exchange.c needs: it stages GPU buffers
 * through the host. Types are contiguous, and one receive is pending at a time. */
#include "tests/inject/mpi/buffers.h"
#include "tests/support/check.h"

#include <mpi.h>

struct staged {
    void *device; /* NULL if the program's buffer is on the host */
    void *host, *allocated;
    size_t bytes;
};

static struct staged pending;

static struct staged stage(const void *buffer, int count, MPI_Datatype type)
{
    int size;
    if (!buffer_is_on_gpu(buffer))
        return (struct staged){.host = (void *)buffer};
    PMPI_Type_size(type, &size);
    struct staged staged = {.device = (void *)buffer, .bytes = (size_t)count * size};
    staged.host = staged.allocated = malloc(staged.bytes);
    CHECK(staged.host);
    return staged;
}

static struct staged download(const void *buffer, int count, MPI_Datatype type)
{
    struct staged staged = stage(buffer, count, type);
    if (staged.device)
        buffer_download(staged.host, staged.device, staged.bytes);
    return staged;
}

static void release(struct staged staged)
{
    free(staged.allocated);
}

static void upload_and_release(struct staged staged)
{
    if (staged.device)
        buffer_upload(staged.device, staged.host, staged.bytes);
    release(staged);
}

int MPI_Send(const void *buffer, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm)
{
    struct staged sent = download(buffer, count, type);
    int result = PMPI_Send(sent.host, count, type, dest, tag, comm);
    release(sent);
    return result;
}

int MPI_Recv(void *buffer, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
             MPI_Status *status)
{
    struct staged received = stage(buffer, count, type);
    int result = PMPI_Recv(received.host, count, type, source, tag, comm, status);
    upload_and_release(received);
    return result;
}

int MPI_Irecv(void *buffer, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    pending = stage(buffer, count, type);
    return PMPI_Irecv(pending.host, count, type, source, tag, comm, request);
}

int MPI_Wait(MPI_Request *request, MPI_Status *status)
{
    int result = PMPI_Wait(request, status);
    upload_and_release(pending);
    pending = (struct staged){0};
    return result;
}

int MPI_Allreduce(const void *from, void *to, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm)
{
    struct staged sent = download(from, count, type), received = stage(to, count, type);
    int result = PMPI_Allreduce(sent.host, received.host, count, type, op, comm);
    release(sent);
    upload_and_release(received);
    return result;
}
