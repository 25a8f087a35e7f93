#include "store/packer.h"

#include "common/memory.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

struct mprof_packer {
    struct mprof_sink *sink;
    struct mprof_encoder encoder;
    /* Each table's second batch, which trades rows with the one being filled. */
    struct mprof_batch *spares[MPROF_TABLE_LIMIT];
    pthread_t thread;
    bool threaded;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    struct mprof_batch *work; /* NULL when idle */
    bool stopping, failed;
    struct mprof_error error;
};

/* Called with the lock, which it lets go meanwhile. */
static void pack(struct mprof_packer *packer)
{
    struct mprof_batch *batch = packer->work;
    pthread_mutex_unlock(&packer->lock);
    struct mprof_bytes packed = mprof_encode(&packer->encoder, batch, 0, batch->count);
    uint64_t first_row = mprof_sink_rows(packer->sink, batch->layout->schema->table);
    bool ok = mprof_sink_put(packer->sink, batch->layout, packed, first_row, batch->count,
                             &packer->error);
    pthread_mutex_lock(&packer->lock);
    packer->failed = !ok;
    packer->work = NULL;
    pthread_cond_broadcast(&packer->changed);
}

static void *serve(void *argument)
{
    struct mprof_packer *packer = argument;
    pthread_mutex_lock(&packer->lock);
    while (!packer->stopping) {
        if (packer->work)
            pack(packer);
        else
            pthread_cond_wait(&packer->changed, &packer->lock);
    }
    pthread_mutex_unlock(&packer->lock);
    return NULL;
}

struct mprof_packer *mprof_packer_create(struct mprof_sink *sink)
{
    struct mprof_packer *packer = mprof_allocate(1, sizeof(*packer));
    packer->sink = sink;
    pthread_mutex_init(&packer->lock, NULL);
    pthread_cond_init(&packer->changed, NULL);
    /* Signals stay with the caller's threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    packer->threaded = pthread_create(&packer->thread, NULL, serve, packer) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return packer;
}

void mprof_packer_free(struct mprof_packer *packer)
{
    if (!packer)
        return;
    pthread_mutex_lock(&packer->lock);
    packer->stopping = true;
    pthread_cond_broadcast(&packer->changed);
    pthread_mutex_unlock(&packer->lock);
    if (packer->threaded)
        pthread_join(packer->thread, NULL);
    for (size_t table = 0; table < MPROF_TABLE_LIMIT; table++)
        mprof_batch_free(packer->spares[table]);
    mprof_encoder_free(&packer->encoder);
    pthread_cond_destroy(&packer->changed);
    pthread_mutex_destroy(&packer->lock);
    free(packer);
}

bool mprof_packer_wait(struct mprof_packer *packer, struct mprof_error *error)
{
    pthread_mutex_lock(&packer->lock);
    while (packer->work)
        pthread_cond_wait(&packer->changed, &packer->lock);
    bool ok = !packer->failed;
    if (!ok)
        *error = packer->error;
    pthread_mutex_unlock(&packer->lock);
    return ok;
}

bool mprof_packer_submit(struct mprof_packer *packer, struct mprof_batch *batch,
                         struct mprof_error *error)
{
    if (!mprof_packer_wait(packer, error))
        return false;
    struct mprof_batch **slot = &packer->spares[batch->layout->schema->table];
    if (!*slot)
        *slot = mprof_batch_create(batch->layout);
    struct mprof_batch *spare = *slot;
    unsigned char *free_rows = spare->rows;
    spare->rows = batch->rows;
    spare->count = batch->count;
    memcpy(spare->differs, batch->differs, sizeof(spare->differs));
    batch->rows = free_rows;
    mprof_batch_clear(batch);

    pthread_mutex_lock(&packer->lock);
    packer->work = spare;
    if (packer->threaded)
        pthread_cond_broadcast(&packer->changed);
    else
        pack(packer);
    pthread_mutex_unlock(&packer->lock);
    return true;
}
