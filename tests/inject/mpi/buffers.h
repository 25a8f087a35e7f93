/* GPU memory for the programs in this folder: of the double, or of a real GPU. The host cannot
 * read it. Each copy is one cudaMemcpy, and has finished on return. */
#ifndef MPROF_TESTS_INJECT_MPI_BUFFERS_H
#define MPROF_TESTS_INJECT_MPI_BUFFERS_H

#include <stdbool.h>
#include <stddef.h>

/* Comes first. */
void buffers_start(void);

void *buffer_on_gpu(size_t bytes);
bool buffer_is_on_gpu(const void *buffer);
void buffer_upload(void *device, const void *host, size_t bytes);
void buffer_download(void *host, const void *device, size_t bytes);

#endif
