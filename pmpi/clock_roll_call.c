/* One rank, the chair, decides who takes part, so that all agree:
 *
 *   "chair"  A rank promises to post "closed". Normally rank 0; if that stays silent, another.
 *   "join"   A rank that has read "chair" promises to wait for "closed", and to take its seat.
 *   "seat"   The chair names the neighbours of one rank per domain, from the joins that it saw.
 *   "closed" The seats are complete.
 *
 * Before promising, a rank waits only so long; after it, it waits only for what was promised. A
 * rank that is late or not profiled gets no seat, and so no message. Later names hold a random
 * token of the chair or of the joiner, which makes notices of other chairs and runs harmless. */
#include "pmpi/clock_roll_call.h"

#include "common/clock.h"
#include "common/map.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PATIENCE_NS INT64_C(600000000)

/* A wider tree takes more rounds, and a deeper one adds up more errors. */
enum {
    RADIX = 4,
    MOST_SEATS = 1 << 18
};
_Static_assert(MPROF_MOST_CHILDREN == (RADIX - 1) * 18 / 2, "the root's children must fit");

struct member {
    uint64_t token;
    int rank;
};

struct register_book {
    int *stands_for; /* by rank; 0 until it has joined */
    int64_t present;
    struct mprof_map domains;
    struct member *seated;
    int seats;
};

static uint64_t new_token(int rank)
{
    int64_t unique[] = {rank, getpid(), mprof_clock_ns(CLOCK_REALTIME)};
    return mprof_hash(unique, sizeof(unique), 0);
}

static void admit(struct register_book *book, struct member member, uint64_t domain, int stands_for)
{
    book->stands_for[member.rank] = stands_for;
    book->present += stands_for;
    if (book->seats < MOST_SEATS && !mprof_map_find(&book->domains, &domain) &&
        mprof_map_put(&book->domains, &domain))
        book->seated[book->seats++] = member;
}

static bool has_joined(struct register_book *book, const struct mprof_board *board, int rank)
{
    char text[MPROF_NOTICE_BYTES], *next;
    if (!book->stands_for[rank] && mprof_board_read(board, "join", (uint64_t)rank, text)) {
        uint64_t token = strtoull(text, &next, 16);
        uint64_t domain = strtoull(next + (*next == '.'), &next, 16);
        int stands_for = (int)strtol(next + (*next == '.'), NULL, 16);
        admit(book, (struct member){token, rank}, domain, stands_for > 0 ? stands_for : 1);
    }
    return book->stands_for[rank];
}

/* Nodes usually hold runs of ranks, or get ranks in turn. Either way a `hasty` call asks about
 * twice per node, rather than once per rank. */
static void call_names(struct register_book *book, const struct mprof_board *board, int size,
                       bool hasty)
{
    for (int rank = 0; rank < size && book->present < size; rank++)
        if (has_joined(book, board, rank) && hasty && book->stands_for[rank] > 1 &&
            rank + 1 < size && !has_joined(book, board, rank + 1))
            rank += book->stands_for[rank] - 1;
}

/* Seat i's parent is i without its lowest digit that is not 0. Larger subtrees come first. */
static bool post_seat(const struct register_book *book, const struct mprof_board *board, int seat)
{
    int unit = 1;
    while (unit < book->seats && seat / unit % RADIX == 0)
        unit *= RADIX;
    int parent = seat - seat / unit % RADIX * unit;
    char text[MPROF_NOTICE_BYTES];
    int length = snprintf(text, sizeof(text), "%x", book->seated[parent].rank);
    for (unit /= RADIX; unit > 0; unit /= RADIX)
        for (int digit = 1; digit < RADIX && seat + digit * unit < book->seats; digit++)
            length += snprintf(text + length, sizeof(text) - (size_t)length, ".%x",
                               book->seated[seat + digit * unit].rank);
    return mprof_board_post(board, "seat", book->seated[seat].token, text);
}

/* False if there is nothing to measure. */
static bool preside(const struct mprof_board *board, const struct mprof_caller *caller,
                    uint64_t token)
{
    struct register_book book = {
        .stands_for = calloc((size_t)caller->size, sizeof(int)),
        .domains = MPROF_MAP(uint64_t, char),
        .seated = calloc((size_t)caller->size, sizeof(struct member)),
    };
    if (book.stands_for && book.seated) {
        admit(&book, (struct member){token, caller->rank}, caller->domain, caller->stands_for);
        struct mprof_patience patience = {.limit_ns =
                                              PATIENCE_NS + INT64_C(1000000) * board->readers};
        while (book.present < caller->size && mprof_board_pause(board, &patience))
            call_names(&book, board, caller->size, true);
        call_names(&book, board, caller->size, false);
    }
    bool posted = book.seats > 1;
    for (int seat = 0; posted && seat < book.seats; seat++)
        posted = post_seat(&book, board, seat);
    free(book.stands_for);
    free(book.seated);
    mprof_map_free(&book.domains);
    return posted;
}

/* The chair's token, or 0. Ranks give up on rank 0 one after another, so that mostly one claims the
 * chair. If several do, launchers differ in whose claim stands; all follow what they read back. */
static uint64_t find_chair(const struct mprof_board *board, const struct mprof_caller *caller,
                           uint64_t token, bool *claimed)
{
    char text[MPROF_NOTICE_BYTES];
    struct mprof_patience patience = {.limit_ns =
                                          PATIENCE_NS + PATIENCE_NS * caller->rank / caller->size};
    if (caller->rank == 0 || !mprof_board_await(board, "chair", 0, text, &patience)) {
        snprintf(text, sizeof(text), "%" PRIx64, token);
        *claimed = mprof_board_post(board, "chair", 0, text);
        if (!mprof_board_read(board, "chair", 0, text))
            return 0;
    }
    return strtoull(text, NULL, 16);
}

static bool join(const struct mprof_board *board, const struct mprof_caller *caller, uint64_t token)
{
    char text[MPROF_NOTICE_BYTES];
    snprintf(text, sizeof(text), "%" PRIx64 ".%" PRIx64 ".%x", token, caller->domain,
             caller->stands_for);
    return mprof_board_post(board, "join", (uint64_t)caller->rank, text) &&
           mprof_board_await(board, "closed", 0, text, MPROF_ENDLESS_PATIENCE) &&
           strcmp(text, "seated") == 0;
}

static bool read_seat(const struct mprof_board *board, int rank, uint64_t token,
                      struct mprof_seat *seat)
{
    char text[MPROF_NOTICE_BYTES], *next;
    if (!mprof_board_read(board, "seat", token, text))
        return false;
    *seat = (struct mprof_seat){.parent = (int)strtol(text, &next, 16)};
    if (seat->parent == rank)
        seat->parent = -1;
    while (*next == '.' && seat->child_count < MPROF_MOST_CHILDREN)
        seat->children[seat->child_count++] = (int)strtol(next + 1, &next, 16);
    return true;
}

bool mprof_roll_call(struct mprof_board *board, const struct mprof_caller *caller,
                     struct mprof_seat *seat)
{
    uint64_t token = new_token(caller->rank);
    bool claimed = false, seated = false;
    uint64_t chair = find_chair(board, caller, token, &claimed);
    if (claimed) {
        board->key = token;
        seated = chair == token && preside(board, caller, token);
        seated &= mprof_board_post(board, "closed", 0, seated ? "seated" : "empty");
    }
    if (chair && chair != token) {
        board->key = chair;
        seated = join(board, caller, token);
    }
    return seated && read_seat(board, caller->rank, token, seat);
}
