/* Steps of play.c that imitate other libraries. */
#ifndef MPROF_TESTS_INJECT_PLAY_H
#define MPROF_TESTS_INJECT_PLAY_H

/* guest:start and guest:stop, which prints how many kernels the guest saw. */
void play_guest(const char *action, long unused);

/* nccl:init:RANK, nccl:AllReduce:BYTES, nccl:Send:PEER, nccl:Recv:PEER, nccl:GroupStart and
 * nccl:GroupEnd. */
void play_nccl(const char *function, long number);

#endif
