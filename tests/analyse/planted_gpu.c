/* planted_gpu FAULT: an MPI program on the CUDA double. A step is a kernel and a reduction. */
#include "tests/analyse/stopwatch.h"
#include "tests/inject/double/double.h"

#include <mpi.h>
#include <stdbool.h>

enum {
    STEPS = 12,
    KERNEL_NS = 40 * MS,
    BLOCKS = 100,
    THERMAL_SLOWDOWN = 0x40,
};

static const char *fault;

static bool planted(const char *name)
{
    return strcmp(fault, name) == 0;
}

static void upload(enum double_memory from, int64_t duration_ns)
{
    int64_t start = now_ns();
    int64_t end = double_copy_async((struct double_copy){from, DOUBLE_DEVICE, .bytes = 256 << 20,
                                                         .timing.duration_ns = duration_ns});
    note_value("copy", end - start);
}

static void step(bool last_rank)
{
    struct double_kernel kernel = {"relax", .timing.duration_ns = KERNEL_NS, .grid = {BLOCKS}};
    int value = 0;

    if (planted("pageable"))
        upload(DOUBLE_PAGEABLE, KERNEL_NS);
    else
        upload(DOUBLE_PINNED, MS);
    if (last_rank && (planted("slow") || planted("overloaded")))
        kernel.timing.duration_ns *= 2;
    if (last_rank && planted("overloaded"))
        kernel.grid[0] *= 2;
    if (last_rank && planted("shared")) /* the other rank has the GPU first */
        kernel.timing.start = now_ns() + MS + KERNEL_NS;
    double_launch(kernel);
    double_device_synchronize();
    note("enter");
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    int rank, size;

    CHECK(argc == 2);
    fault = argv[1];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    struct double_node node = {.gpu_count = planted("shared") ? size - 1 : size};
    if (planted("slow"))
        node.gpus[size - 1] = (struct double_gpu){NULL, 700, THERMAL_SLOWDOWN};
    double_init(&node);
    double_set_device(rank < node.gpu_count ? rank : node.gpu_count - 1);
    upload(DOUBLE_PINNED, 1000);
    note("started");
    for (int i = 0; i < STEPS; i++)
        step(rank == size - 1);
    note("finalize");
    MPI_Finalize();
    write_notes(rank);
    return 0;
}
