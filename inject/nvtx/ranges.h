/* NVTX ranges and marks. Thread-safe.
 * A `domain` is NULL for the default one, or else a result of mprof_nvtx_intern. */
#ifndef MPROF_INJECT_NVTX_RANGES_H
#define MPROF_INJECT_NVTX_RANGES_H

#include <stdbool.h>
#include <stdint.h>

/* Call once, before the rest. */
void mprof_ranges_prepare(void);

/* A copy that lasts for ever and is the same for equal texts. NULL for no text or no memory. */
const char *mprof_nvtx_intern(const char *text);

/* Both give the range's depth within its domain, from 0; or -1 if there is no range. */
int mprof_range_push(const char *domain, const char *name);
int mprof_range_pop(const char *domain);

uint64_t mprof_range_start(const char *domain, const char *name);
void mprof_range_end(uint64_t range);
void mprof_range_mark(const char *domain, const char *name);

#endif
