/* Tells runs apart: by run id and job size, and by time where those repeat or are unknown. */
#include "merge/input/inputs.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_NAMES = 8
};

struct left_out {
    char *names;
    size_t count;
};

static void leave_out(struct left_out *left_out, struct mprof_input *input)
{
    if (left_out->count++ < MOST_NAMES) {
        char *before = left_out->names;
        left_out->names =
            mprof_format("%s%s%s", before ? before : "", before ? ", " : "", input->name);
        free(before);
    }
    mprof_input_free(input);
}

static void note_left_out(struct mprof_inputs *inputs, struct left_out *left_out, const char *why)
{
    if (left_out->count > MOST_NAMES)
        *MPROF_PUSH(&inputs->notes) = mprof_format("left out, %s: %s and %zu more", why,
                                                   left_out->names, left_out->count - MOST_NAMES);
    else if (left_out->count)
        *MPROF_PUSH(&inputs->notes) = mprof_format("left out, %s: %s", why, left_out->names);
    free(left_out->names);
}

/* By rank; then the newest, the most finished and the longest first. */
static int compare_inputs(const void *left, const void *right)
{
    const struct mprof_input *a = left, *b = right;
    if (a->row.rank != b->row.rank)
        return a->row.rank < b->row.rank ? -1 : 1;
    if (a->row.start_wall != b->row.start_wall)
        return a->row.start_wall > b->row.start_wall ? -1 : 1;
    if (a->origin != b->origin)
        return a->origin > b->origin ? -1 : 1;
    if (a->row.end != b->row.end)
        return a->row.end > b->row.end ? -1 : 1;
    return strcmp(a->name, b->name);
}

/* A program under another MPI's launcher runs as many worlds of one, each with rank 0. */
static void number_lone_worlds(struct mprof_inputs *inputs)
{
    MPROF_EACH (input, &inputs->files) {
        input->own_world =
            input->row.size == 1 && input->row.rank == 0 && input->row.launcher_rank > 0;
        if (input->own_world)
            input->row.rank = input->row.launcher_rank;
    }
}

/* The newest file that has this run id and knows the job's size, else the newest of all. */
static const struct mprof_input *newest_file(const struct mprof_inputs *inputs)
{
    const struct mprof_input *newest = inputs->files.items, *sized = NULL;
    MPROF_EACH (input, &inputs->files)
        if (input->row.start_wall > newest->row.start_wall)
            newest = input;
    MPROF_EACH (input, &inputs->files)
        if (input->row.size && *input->run_id && strcmp(input->run_id, newest->run_id) == 0 &&
            (!sized || input->row.start_wall > sized->row.start_wall))
            sized = input;
    return sized ? sized : newest;
}

static void keep_newest_id(struct mprof_inputs *inputs, struct left_out *older)
{
    const struct mprof_input *newest = newest_file(inputs);
    char *run_id = mprof_copy_text(newest->run_id);
    int32_t size = newest->row.size;
    size_t kept = 0;
    MPROF_EACH (input, &inputs->files) {
        /* A rank that died before MPI started may not know the size. */
        if (strcmp(input->run_id, run_id) == 0 &&
            (input->row.size == size || !input->row.size || !size))
            inputs->files.items[kept++] = *input;
        else
            leave_out(older, input);
    }
    inputs->files.count = kept;
    free(run_id);
}

/* Where a rank has files of two runs, the runs divide halfway between their starts. */
static int64_t newest_run_began(const struct mprof_inputs *inputs)
{
    int64_t began = INT64_MIN;
    const struct mprof_input *newest = inputs->files.items;
    MPROF_EACH (input, &inputs->files) {
        if (input->row.rank != newest->row.rank)
            newest = input;
        uint64_t apart = (uint64_t)newest->row.start_wall - (uint64_t)input->row.start_wall;
        int64_t halfway = newest->row.start_wall - (int64_t)(apart / 2);
        if (apart && halfway > began)
            began = halfway;
    }
    return began;
}

static void keep_one_a_rank(struct mprof_inputs *inputs, struct left_out *older,
                            struct left_out *repeated)
{
    int64_t began = newest_run_began(inputs);
    struct mprof_input *files = inputs->files.items;
    size_t kept = 0;
    MPROF_EACH (input, &inputs->files) {
        if (input->row.start_wall < began)
            leave_out(older, input);
        else if (!kept || files[kept - 1].row.rank != input->row.rank)
            files[kept++] = *input;
        else if (input->origin == MPROF_FROM_PROFILE)
            leave_out(repeated, input);
        else
            mprof_input_free(input);
    }
    inputs->files.count = kept;
}

void mprof_inputs_choose_run(struct mprof_inputs *inputs)
{
    struct left_out older = {0}, repeated = {0};
    number_lone_worlds(inputs);
    qsort(inputs->files.items, inputs->files.count, sizeof(struct mprof_input), compare_inputs);
    keep_newest_id(inputs, &older);
    keep_one_a_rank(inputs, &older, &repeated);
    note_left_out(inputs, &older, "from an earlier run");
    note_left_out(inputs, &repeated, "as copies of a file that is merged");
    MPROF_EACH (input, &inputs->files) {
        if (input->row.size > inputs->size)
            inputs->size = input->row.size;
        if (input->row.rank >= inputs->size)
            inputs->size = input->row.rank + 1;
    }
}
