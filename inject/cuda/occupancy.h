/* Theoretical occupancy, by the toolkit's own calculator. */
#ifndef MPROF_INJECT_CUDA_OCCUPANCY_H
#define MPROF_INJECT_CUDA_OCCUPANCY_H

#include "common/rows/gpu.h"

#include <cuda_occupancy.h>

/* Sets the occupancy and its limiter from the launch's shape. They stay unknown for a GPU that is
 * newer than the toolkit that mprof was built with. */
void mprof_occupancy_fill(struct mprof_kernel_row *kernel, const cudaOccDeviceProp *limits,
                          cudaOccDeviceState preferences);

#endif
