/* Heat flow in a plate, by Jacobi iteration. Each rank has a strip of rows, and the strips form a
 * ring. A step is: update the strip, exchange halos with both neighbours, reduce the residual. */
#include "examples/strip.h"

#include <getopt.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

struct options {
    int size, steps;
    double unbalance;
};

void strip_fail(const char *what, const char *why)
{
    fprintf(stderr, "jacobi: %s: %s\n", what, why);
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
}

static void print_usage(FILE *out)
{
    fprintf(out,
            "usage: jacobi [--size N] [--steps N] [--unbalance FACTOR]\n"
            "  --size N            rows and columns of the plate (default %d)\n"
            "  --steps N           iterations (default 200)\n"
            "  --unbalance FACTOR  the last rank gets FACTOR times the rows of each other\n",
            JACOBI_DEFAULT_SIZE);
}

static bool parse_options(int argc, char **argv, struct options *options)
{
    static const struct option known[] = {
        {"size", required_argument, NULL, 'n'},
        {"steps", required_argument, NULL, 's'},
        {"unbalance", required_argument, NULL, 'u'},
        {0},
    };
    *options = (struct options){.size = JACOBI_DEFAULT_SIZE, .steps = 200, .unbalance = 1};
    opterr = 0;
    for (int key; (key = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        char *end = NULL;
        double value = key == '?' ? 0 : strtod(optarg, &end);
        if (!(value > 0 && value <= 1e9) || *end)
            return false;
        if (key == 'n')
            options->size = (int)value;
        else if (key == 's')
            options->steps = (int)value;
        else
            options->unbalance = value;
    }
    return optind == argc;
}

static int rows_of(int rank, int ranks, const struct options *options)
{
    int share = (int)(options->size / (ranks - 1 + options->unbalance));
    return rank < ranks - 1 ? share : options->size - (ranks - 1) * share;
}

static int rank_on_node(void)
{
    MPI_Comm node;
    int rank;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &rank);
    MPI_Comm_free(&node);
    return rank;
}

static void exchange_halos(struct strip *strip, int columns, int rank, int ranks)
{
    int above = (rank + ranks - 1) % ranks, below = (rank + 1) % ranks;
    float *top_edge = strip_exchange_rows(strip), *bottom_edge = top_edge + columns;
    float *top_halo = bottom_edge + columns, *bottom_halo = top_halo + columns;

    strip_read_edges(strip);
    MPI_Sendrecv(top_edge, columns, MPI_FLOAT, above, 0, bottom_halo, columns, MPI_FLOAT, below, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(bottom_edge, columns, MPI_FLOAT, below, 1, top_halo, columns, MPI_FLOAT, above, 1,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    strip_write_halos(strip);
}

static void solve(const struct options *options, int rank, int ranks)
{
    int rows = rows_of(rank, ranks, options);
    if (rows < 1)
        strip_fail("--size", "too small to give every rank a row");
    struct strip *strip = strip_create(rows, options->size, rank_on_node());

    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    float residual = 0;
    for (int step = 0; step < options->steps; step++) {
        exchange_halos(strip, options->size, rank, ranks);
        float change = strip_step(strip);
        MPI_Allreduce(&change, &residual, 1, MPI_FLOAT, MPI_MAX, MPI_COMM_WORLD);
    }
    if (rank == 0)
        printf("%d x %d cells, %d ranks, %d steps: residual %.6f in %.3f s\n", options->size,
               options->size, ranks, options->steps, residual, MPI_Wtime() - start);
    strip_destroy(strip);
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    struct options options;
    bool understood = parse_options(argc, argv, &options);
    if (understood)
        solve(&options, rank, ranks);
    else if (rank == 0)
        print_usage(stderr);
    MPI_Finalize();
    return understood ? 0 : 2;
}
