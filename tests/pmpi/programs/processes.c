/* Threads, fork, and unusual ends. */
#include "tests/pmpi/programs/scenario.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    THREADS = 4,
    ROUNDS = 500,
    CROWD = 520,
};

static int in[64];
static MPI_Request handed_over[THREADS];
static pthread_barrier_t all_here;

static void run_threads(int count, void *(*body)(void *))
{
    static pthread_t threads[CROWD];
    static int numbers[CROWD];
    for (int i = 0; i < count; i++) {
        numbers[i] = i;
        REQUIRE(pthread_create(&threads[i], NULL, body, &numbers[i]) == 0);
    }
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

/* Each thread talks to its own rank under its own tag, so that handles pass between threads. */
static void *exchange(void *argument)
{
    static int out[THREADS][64];
    int tag = *(int *)argument;
    for (int i = 0; i < ROUNDS; i++) {
        MPI_Request requests[2];
        MPI_Irecv(out[tag], 64, MPI_INT, MPI_ANY_SOURCE, tag, WORLD, &requests[0]);
        MPI_Issend(in, 1 + (i + tag) % 50, MPI_INT, rank, tag, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Irecv(out[tag], 64, MPI_INT, 1 - rank, 100 + tag, WORLD, &handed_over[tag]);
    return NULL;
}

static void threads(void)
{
    start_mpi(MPI_THREAD_MULTIPLE);
    run_threads(THREADS, exchange);
    for (int i = 0; i < THREADS; i++)
        MPI_Send(in, 1 + i, MPI_INT, 1 - rank, 100 + i, WORLD);
    MPI_Waitall(THREADS, handed_over, MPI_STATUSES_IGNORE);
    MPI_Finalize();
}

static void *send_and_stay(void *argument)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    (void)argument;
    pthread_mutex_lock(&turn);
    MPI_Bsend(in, 1, MPI_INT, 0, 0, WORLD);
    pthread_mutex_unlock(&turn);
    pthread_barrier_wait(&all_here);
    return NULL;
}

/* More threads at once than mprof has slots for, and then a larger message on their channel. */
static void crowd(void)
{
    static char buffer[1 << 20];
    int out[2];
    start_mpi(MPI_THREAD_MULTIPLE);
    MPI_Buffer_attach(buffer, sizeof buffer);
    pthread_barrier_init(&all_here, NULL, CROWD);
    run_threads(CROWD, send_and_stay);
    MPI_Bsend(in, 2, MPI_INT, 0, 0, WORLD);
    for (int i = 0; i <= CROWD; i++)
        MPI_Recv(out, 2, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
}

static void in_child(void (*body)(void))
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        body();
        exit(0);
    }
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static void send_nowhere(void)
{
    MPI_Send(in, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
}

static void send_and_leave(void)
{
    send_nowhere();
    _exit(0);
}

static void run_shell(void)
{
    execlp("sh", "sh", "-c", "true", NULL);
}

static void forks(void)
{
    start_mpi(MPI_THREAD_SINGLE);
    MPI_Barrier(WORLD);
    in_child(send_and_leave);
    in_child(run_shell);
    MPI_Barrier(WORLD);
    MPI_Finalize();
}

static void finish(void)
{
    MPI_Barrier(WORLD);
    MPI_Barrier(WORLD);
    MPI_Finalize();
}

static void whole_life(void)
{
    start_mpi(MPI_THREAD_SINGLE);
    finish();
}

static void starts_in_child(void)
{
    in_child(whole_life);
}

static void finalizes_at_exit(void)
{
    start_mpi(MPI_THREAD_SINGLE);
    REQUIRE(atexit(finish) == 0);
}

static void never_finalizes(void)
{
    int flag;
    start_mpi(MPI_THREAD_SINGLE);
    MPI_Barrier(WORLD);
    for (int i = 0; i < 5; i++)
        MPI_Iprobe(0, 0, WORLD, &flag, MPI_STATUS_IGNORE);
    _exit(0);
}

/* Stands in for inject/, with the driver of fake_driver.c. */
static void device_memory(void)
{
    void *driver = dlopen(getenv("FAKE_DRIVER"), RTLD_NOW);
    int *on_device = dlsym(driver, "device_memory"), *queries = dlsym(driver, "queries");
    start_mpi(MPI_THREAD_SINGLE);
    MPI_Bcast(on_device, 1, MPI_INT, 0, WORLD);
    REQUIRE(*queries == 0);
    *(_Atomic bool *)dlsym(RTLD_DEFAULT, "mprof_cuda_started") = true;
    MPI_Allreduce(MPI_IN_PLACE, on_device, 1, MPI_INT, MPI_SUM, WORLD);
    MPI_Scan(in, in + 8, 1, MPI_INT, MPI_SUM, WORLD);
    MPI_Sendrecv(in, 1, MPI_INT, 0, 0, on_device, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"threads", threads},
        {"crowd", crowd},
        {"forks", forks},
        {"starts-in-child", starts_in_child},
        {"finalizes-at-exit", finalizes_at_exit},
        {"never-finalizes", never_finalizes},
        {"device-memory", device_memory},
    };
    return run_named(scenarios, COUNT(scenarios), argv[argc - 1]);
}
