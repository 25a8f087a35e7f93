#include "inject/cuda/devices.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static int attribute(CUdevice device, CUdevice_attribute which)
{
    int value = 0;
    mprof_driver.cuDeviceGetAttribute(&value, which, device);
    return value;
}

static cudaOccDeviceProp limits_of(CUdevice device)
{
#define GET(name) attribute(device, CU_DEVICE_ATTRIBUTE_##name)
    return (cudaOccDeviceProp){
        .computeMajor = GET(COMPUTE_CAPABILITY_MAJOR),
        .computeMinor = GET(COMPUTE_CAPABILITY_MINOR),
        .maxThreadsPerBlock = GET(MAX_THREADS_PER_BLOCK),
        .maxThreadsPerMultiprocessor = GET(MAX_THREADS_PER_MULTIPROCESSOR),
        .regsPerBlock = GET(MAX_REGISTERS_PER_BLOCK),
        .regsPerMultiprocessor = GET(MAX_REGISTERS_PER_MULTIPROCESSOR),
        .warpSize = GET(WARP_SIZE),
        .sharedMemPerBlock = GET(MAX_SHARED_MEMORY_PER_BLOCK),
        .sharedMemPerMultiprocessor = GET(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
        .numSms = GET(MULTIPROCESSOR_COUNT),
        .sharedMemPerBlockOptin = GET(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
        .reservedSharedMemPerBlock = GET(RESERVED_SHARED_MEMORY_PER_BLOCK),
    };
#undef GET
}

static void read_uuid(CUdevice handle, struct mprof_device *device)
{
    CUuuid own = {0};
    mprof_driver.get_whole_uuid(&device->whole_uuid, handle);
    mprof_driver.get_instance_uuid(&own, handle);
    bool is_instance = memcmp(&own, &device->whole_uuid, sizeof(own)) != 0;
    char *end = stpcpy(device->uuid, is_instance ? "MIG" : "GPU");
    for (int i = 0; i < 16; i++) {
        bool starts_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
        end += sprintf(end, "%s%02x", starts_group ? "-" : "", (unsigned char)own.bytes[i]);
    }
}

static void describe(int ordinal, struct mprof_device *device)
{
    CUdevice handle = ordinal;
    mprof_driver.cuDeviceGet(&handle, ordinal);
    *device = (struct mprof_device){.ordinal = ordinal, .limits = limits_of(handle)};
    read_uuid(handle, device);
    mprof_driver.cuDeviceGetPCIBusId(device->pci_address, sizeof(device->pci_address), handle);
    mprof_driver.cuDeviceGetName(device->model, sizeof(device->model), handle);
    mprof_driver.cuDeviceTotalMem_v2(&device->memory_bytes, handle);
    device->position = mprof_node_position(MPROF_DRIVER_GPU_FOLDER, device->pci_address);
}

/* With nothing hidden, the process's devices are the node's. */
static struct mprof_node_position position_among(const struct mprof_device *devices, int count,
                                                 const char *pci_address)
{
    struct mprof_node_position position = {.gpus = count};
    for (int i = 0; i < count; i++)
        position.index += strcasecmp(devices[i].pci_address, pci_address) < 0;
    return position;
}

int mprof_devices_describe(struct mprof_device devices[MPROF_MOST_DEVICES], CUresult *result)
{
    int count = 0;
    *result = mprof_driver.cuInit(0);
    if (*result == CUDA_SUCCESS)
        *result = mprof_driver.cuDeviceGetCount(&count);
    count = count < MPROF_MOST_DEVICES ? count : MPROF_MOST_DEVICES;
    for (int i = 0; i < count; i++)
        describe(i, &devices[i]);
    for (int i = 0; i < count; i++)
        if (devices[i].position.index < 0 && !getenv("CUDA_VISIBLE_DEVICES"))
            devices[i].position = position_among(devices, count, devices[i].pci_address);
    return count;
}
