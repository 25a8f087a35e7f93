/* Reads a merged file's event tables. */
#include "merge/job/files.h"

static void record_failure(struct mprof_job *job, const struct mprof_error *error)
{
    pthread_mutex_lock(&job->files->lock);
    if (!job->files->failed)
        job->files->failure = *error;
    job->files->failed = true;
    pthread_mutex_unlock(&job->files->lock);
}

bool mprof_job_check(const struct mprof_job *job, struct mprof_error *error)
{
    pthread_mutex_lock(&job->files->lock);
    bool failed = job->files->failed;
    if (failed)
        *error = job->files->failure;
    pthread_mutex_unlock(&job->files->lock);
    return !failed;
}

uint64_t mprof_job_rows(const struct mprof_job *job, enum mprof_table table, int32_t rank)
{
    const struct mprof_index_row *index = mprof_job_index(job, table, rank);
    return index ? index->rows : 0;
}

void mprof_scan_open(struct mprof_scan *scan, struct mprof_job *job, enum mprof_table table,
                     uint64_t columns)
{
    *scan = (struct mprof_scan){
        .job = job,
        .table = table,
        .cursor = mprof_cursor_open(job->reader, table, columns),
        .row_bytes = mprof_schema(table)->row_bytes,
    };
}

void mprof_scan_rank(struct mprof_scan *scan, int32_t rank)
{
    const struct mprof_index_row *index = mprof_job_index(scan->job, scan->table, rank);
    mprof_cursor_select(scan->cursor, index ? index->first_row : 0, index ? index->rows : 0);
    scan->next = scan->end = NULL;
}

bool mprof_scan_refill(struct mprof_scan *scan)
{
    const void *rows = NULL;
    size_t count = 0;
    struct mprof_error error;
    scan->next = scan->end = NULL;
    if (!mprof_cursor_next(scan->cursor, &rows, &count, &error)) {
        record_failure(scan->job, &error);
        return false;
    }
    if (!count)
        return false;
    scan->next = rows;
    scan->end = scan->next + count * scan->row_bytes;
    return true;
}

void mprof_scan_close(struct mprof_scan *scan)
{
    if (scan->cursor)
        mprof_cursor_close(scan->cursor);
    *scan = (struct mprof_scan){0};
}
