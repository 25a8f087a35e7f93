/* Another user of CUPTI in the application, such as torch.profiler. CUPTI serves one at a time,
 * so mprof steps aside while the guest traces, and records that it did. */
#ifndef MPROF_INJECT_CUDA_GUEST_H
#define MPROF_INJECT_CUDA_GUEST_H

/* Watches the libraries that have been loaded since the last call. */
void mprof_guest_expect(void);

/* Records the gap, if the guest still has CUPTI. */
void mprof_guest_finish(void);

#endif
