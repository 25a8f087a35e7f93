/* The exported MPI_x and PMPI_x. They know no signature, and so serve every ABI. */
#ifndef MPROF_PMPI_PRELOAD_ENTRIES_H
#define MPROF_PMPI_PRELOAD_ENTRIES_H

/* The entries follow each other, and each has its IFUNC resolver inside it. */
#if defined(__x86_64__)
#define MPROF_ENTRY_BYTES 32
#define MPROF_ENTRY_RESOLVER_OFFSET 22
#else
#define MPROF_ENTRY_BYTES 48
#define MPROF_ENTRY_RESOLVER_OFFSET 40
#endif

#ifndef __ASSEMBLER__

#include "pmpi/preload/gate.h"

#pragma GCC visibility push(hidden)

extern char mprof_entries[];

/* Where each entry jumps. At first, to code that calls mprof_bind and then jumps to its result. */
extern void *_Atomic mprof_entry_targets[MPROF_ENTRIES];

void *mprof_bind(const void *caller);

/* The entry's address, or NULL if no loaded library has its function. */
void *mprof_entry_if_available(uint32_t entry);

const char *mprof_entry_name(uint32_t entry);

#pragma GCC visibility pop

#endif
#endif
