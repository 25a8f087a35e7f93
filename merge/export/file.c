#include "merge/export/file.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    WRITE_BYTES = 256 << 10
};

bool mprof_export_file_open(struct mprof_export_file *file, const char *path,
                            struct mprof_error *error)
{
    char *folder = mprof_copy_text(path);
    *file = (struct mprof_export_file){
        .path = path,
        .temporary_path = mprof_format("%s.%d.part", path, (int)getpid()),
        .descriptor = open(dirname(folder), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666),
    };
    free(folder);
    file->is_nameless = file->descriptor >= 0;
    if (!file->is_nameless)
        file->descriptor =
            open(file->temporary_path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    if (file->descriptor >= 0)
        return true;
    mprof_error_set(error, errno, "cannot create %s", path);
    free(file->temporary_path);
    return false;
}

static void write_pending(struct mprof_export_file *file)
{
    for (size_t done = 0; done < file->pending.length && !file->system_error;) {
        ssize_t step =
            write(file->descriptor, file->pending.data + done, file->pending.length - done);
        if (step >= 0)
            done += (size_t)step;
        else if (errno != EINTR)
            file->system_error = errno;
    }
    file->pending.length = 0;
}

void mprof_export_file_drain(struct mprof_export_file *file)
{
    if (file->pending.length >= WRITE_BYTES)
        write_pending(file);
}

static void note_failure(struct mprof_export_file *file, int status)
{
    if (status != 0 && !file->system_error)
        file->system_error = errno;
}

bool mprof_export_file_close(struct mprof_export_file *file, bool keep, struct mprof_error *error)
{
    write_pending(file);
    if (keep && !file->system_error && file->is_nameless) {
        char *self = mprof_format("/proc/self/fd/%d", file->descriptor);
        note_failure(file,
                     linkat(AT_FDCWD, self, AT_FDCWD, file->temporary_path, AT_SYMLINK_FOLLOW));
        file->is_nameless = file->system_error != 0;
        free(self);
    }
    note_failure(file, close(file->descriptor));
    if (keep && !file->system_error)
        note_failure(file, rename(file->temporary_path, file->path));
    if (keep && file->system_error)
        keep = (mprof_error_set(error, file->system_error, "cannot write %s", file->path), false);
    if (!keep && !file->is_nameless)
        unlink(file->temporary_path);
    free(file->temporary_path);
    free(file->pending.data);
    return keep;
}
