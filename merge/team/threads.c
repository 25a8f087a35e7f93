/* A team of threads. A sender offers its bytes, and waits until the receiver has copied them. */
#include "merge/team/team.h"

#include "common/memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct member {
    struct circle *circle;
    int rank;
    pthread_t thread;
    pthread_cond_t woken;
    const void *offer; /* NULL unless it is sending */
    int offered_to;
};

struct circle {
    void (*work)(const struct mprof_team *, void *context);
    void *context;
    pthread_mutex_t lock; /* guards the size and the offers */
    int size;
    struct member members[];
};

static _Thread_local struct member *self;

static void send(int to, const void *data, size_t bytes)
{
    struct circle *circle = self->circle;
    if (!bytes)
        return;
    pthread_mutex_lock(&circle->lock);
    self->offer = data;
    self->offered_to = to;
    pthread_cond_signal(&circle->members[to].woken);
    while (self->offer)
        pthread_cond_wait(&self->woken, &circle->lock);
    pthread_mutex_unlock(&circle->lock);
}

static void receive(int from, void *data, size_t bytes)
{
    struct circle *circle = self->circle;
    struct member *sender = &circle->members[from];
    if (!bytes)
        return;
    pthread_mutex_lock(&circle->lock);
    while (!sender->offer || sender->offered_to != self->rank)
        pthread_cond_wait(&self->woken, &circle->lock);
    memcpy(data, sender->offer, bytes);
    sender->offer = NULL;
    pthread_cond_signal(&sender->woken);
    pthread_mutex_unlock(&circle->lock);
}

static void broadcast(int from, void *data, size_t bytes)
{
    if (from != self->rank)
        receive(from, data, bytes);
    for (int to = 0; from == self->rank && to < self->circle->size; to++)
        if (to != from)
            send(to, data, bytes);
}

static void *take_part(void *argument)
{
    static const struct mprof_transport transport = {
        .send = send, .receive = receive, .broadcast = broadcast};
    struct circle *circle = (self = argument)->circle;

    pthread_mutex_lock(&circle->lock);
    struct mprof_team team = {self->rank, circle->size, circle->size, &transport};
    pthread_mutex_unlock(&circle->lock);
    circle->work(&team, circle->context);
    self = NULL;
    return NULL;
}

void mprof_team_of_threads(size_t size, void (*work)(const struct mprof_team *, void *context),
                           void *context)
{
    struct circle *circle = mprof_allocate(1, sizeof(*circle) + size * sizeof(struct member));
    circle->work = work;
    circle->context = context;
    pthread_mutex_init(&circle->lock, NULL);
    for (size_t i = 0; i < size; i++) {
        circle->members[i] = (struct member){.circle = circle, .rank = (int)i};
        pthread_cond_init(&circle->members[i].woken, NULL);
    }

    /* The lock holds the others back until it is known how many could be started. */
    pthread_mutex_lock(&circle->lock);
    for (circle->size = 1; (size_t)circle->size < size; circle->size++) {
        struct member *member = &circle->members[circle->size];
        if (pthread_create(&member->thread, NULL, take_part, member) != 0)
            break;
    }
    pthread_mutex_unlock(&circle->lock);
    take_part(circle->members);

    for (int i = 1; i < circle->size; i++)
        pthread_join(circle->members[i].thread, NULL);
    for (size_t i = 0; i < size; i++)
        pthread_cond_destroy(&circle->members[i].woken);
    pthread_mutex_destroy(&circle->lock);
    free(circle);
}
