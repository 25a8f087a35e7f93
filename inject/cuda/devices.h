/* The GPUs that the driver shows to this process. Asking about them opens no context. */
#ifndef MPROF_INJECT_CUDA_DEVICES_H
#define MPROF_INJECT_CUDA_DEVICES_H

#include "inject/cuda/libraries.h"
#include "inject/cuda/node.h"

#include <cuda_occupancy.h>

#define MPROF_MOST_DEVICES 64

struct mprof_device {
    int ordinal;
    CUuuid whole_uuid; /* under MIG, of the GPU that the instance is part of */
    char uuid[48], pci_address[32], model[128];
    size_t memory_bytes;
    cudaOccDeviceProp limits;
    struct mprof_node_position position;
};

/* Initialises the driver, or waits for the thread that does. Gives the number of devices. */
int mprof_devices_describe(struct mprof_device devices[MPROF_MOST_DEVICES], CUresult *result);

#endif
