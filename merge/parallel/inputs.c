/* The leader's list of files. A journal's snapshot is on its node alone, so that travels too. */
#include "merge/parallel/sharing.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    FILE_PARCEL_BYTES = 1 << 20
};

/* An empty parcel ends it. If reading fails, the owner finds a file that is cut short. */
static void send_file(const struct mprof_team *team, int to, const char *path)
{
    struct mprof_parcel parcel = {0};
    FILE *file = fopen(path, "rbe");
    for (size_t bytes = 1; bytes;) {
        void *room = mprof_parcel_extend(&parcel, FILE_PARCEL_BYTES);
        parcel.bytes = bytes = file ? fread(room, 1, FILE_PARCEL_BYTES, file) : 0;
        mprof_team_send(team, to, &parcel);
    }
    if (file)
        fclose(file);
    free(parcel.data);
}

void mprof_send_inputs(const struct mprof_team *team, const struct mprof_inputs *inputs)
{
    struct mprof_parcel parcel = {0};
    size_t count = inputs ? inputs->files.count : 0;
    if (inputs)
        MPROF_PUT(&parcel, inputs->size);
    for (size_t slot = 0; slot < count; slot++) {
        MPROF_PUT(&parcel, inputs->files.items[slot]);
        mprof_parcel_put_text(&parcel, inputs->files.items[slot].name);
    }
    mprof_team_broadcast(team, MPROF_LEADER, &parcel);
    free(parcel.data);
    for (int to = 1; count && to < team->size; to++)
        for (size_t slot = mprof_team_first(team, to, count);
             slot < mprof_team_first(team, to + 1, count); slot++)
            if (inputs->files.items[slot].origin == MPROF_FROM_JOURNAL)
                send_file(team, to, inputs->files.items[slot].path);
}

static bool receive_snapshot(const struct mprof_team *team, struct mprof_input *input,
                             struct mprof_scratch *scratch, struct mprof_error *error)
{
    free(input->path);
    input->path = mprof_scratch_name(scratch, error);
    FILE *file = input->path ? fopen(input->path, "wbe") : NULL;
    bool ok = file != NULL;
    struct mprof_parcel parcel = {0};
    do {
        mprof_team_receive(team, MPROF_LEADER, &parcel);
        ok = ok && fwrite(parcel.data, 1, parcel.bytes, file) == parcel.bytes;
    } while (parcel.bytes);
    free(parcel.data);
    ok = file && fclose(file) == 0 && ok && mprof_file_identify(input->path, &input->identity);
    return ok || (input->path && MPROF_FAIL_ERRNO(error, "cannot write %s", input->path));
}

bool mprof_receive_inputs(const struct mprof_team *team, struct mprof_inputs *inputs,
                          struct mprof_scratch *scratch, struct mprof_error *error)
{
    struct mprof_parcel parcel = {0};
    mprof_team_broadcast(team, MPROF_LEADER, &parcel);
    if (parcel.bytes)
        MPROF_TAKE(&parcel, inputs->size);
    while (parcel.taken < parcel.bytes) {
        struct mprof_input *input = MPROF_PUSH(&inputs->files);
        MPROF_TAKE(&parcel, *input);
        input->name = mprof_parcel_take_text(&parcel);
        input->path = mprof_copy_text(input->name);
        input->run_id = input->remark = NULL;
    }
    free(parcel.data);
    bool ok = true;
    size_t count = inputs->files.count, end = mprof_team_first(team, team->rank + 1, count);
    for (size_t slot = mprof_team_first(team, team->rank, count); count && slot < end; slot++) {
        struct mprof_input *input = &inputs->files.items[slot];
        if (input->origin == MPROF_FROM_JOURNAL)
            ok &= receive_snapshot(team, input, scratch, error);
        else if (access(input->path, R_OK) != 0)
            ok = MPROF_FAIL_ERRNO(error, "--parallel: process %d cannot read %s", team->rank,
                                  input->path);
    }
    return ok;
}
