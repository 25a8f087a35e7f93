/* An MPI program that follows steps, and logs its own truth where no death can take it.
 * A step that starts with RANK: is for that rank alone. */
#include "tests/launch/steps.h"

#include <mpi.h>
#include <stdint.h>
#include <sys/mman.h>
#include <time.h>

enum {
    TAGS = 30011,
    TENTHS = 3000,
};

/* The content of truth.RANK. */
struct truth {
    uint64_t started, completed;   /* sends */
    uint64_t first_tenth;          /* of a second, on CLOCK_MONOTONIC */
    uint64_t completed_in[TENTHS]; /* the last value of `completed` in each tenth, or 0 */
};

static volatile struct truth *truth;

static uint64_t tenth(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 10 + (uint64_t)now.tv_nsec / 100000000;
}

static void open_truth(int rank)
{
    char path[32];
    snprintf(path, sizeof(path), "truth.%d", rank);
    int file = open(path, O_RDWR | O_CREAT | O_TRUNC, 0666);
    if (file < 0 || ftruncate(file, sizeof(*truth)) != 0)
        abort();
    truth = mmap(NULL, sizeof(*truth), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    truth->first_tenth = tenth();
}

/* The n-th send has the tag n * 7919 % TAGS, so every row can be checked. */
static void send_many(long count)
{
    for (long i = 0; i < count; i++) {
        int tag = (int)(truth->started++ * 7919 % TAGS);
        MPI_Send(NULL, 0, MPI_BYTE, MPI_PROC_NULL, tag, MPI_COMM_WORLD);
        truth->completed++;
    }
    truth->completed_in[(tenth() - truth->first_tenth) % TENTHS] = truth->completed;
}

static void step(const char *word, int rank, int size)
{
    long value;
    if (is_step(word, "send", &value)) {
        send_many(value);
    } else if (is_step(word, "send-until-go", &value)) {
        for (; access("go-0", F_OK) != 0; usleep(10000))
            send_many(value);
    } else if (is_step(word, "barrier", &value)) {
        MPI_Barrier(MPI_COMM_WORLD);
    } else if (is_step(word, "receive", &value)) {
        MPI_Recv(NULL, 0, MPI_BYTE, (rank + 1) % size, (int)value, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    } else if (is_step(word, "abort", &value)) {
        MPI_Abort(MPI_COMM_WORLD, (int)value);
    } else if (is_step(word, "default-action", &value)) {
        signal((int)value, SIG_DFL);
    } else {
        common_step(word, rank);
    }
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    open_truth(rank);
    for (int i = 1; i < argc; i++) {
        const char *colon = strchr(argv[i], ':');
        if (!colon || strtol(argv[i], NULL, 10) == rank)
            step(colon ? colon + 1 : argv[i], rank, size);
    }
    MPI_Finalize();
    return 0;
}
