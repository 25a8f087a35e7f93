/* Rows that the CUDA injection records. Conventions: job.h.
 * A correlation id links GPU work to the call that launched it, within one process. */
#ifndef MPROF_COMMON_ROWS_GPU_H
#define MPROF_COMMON_ROWS_GPU_H

#include <stdint.h>

/* A GPU that the rank used. A merged file has one row per host and UUID. */
struct mprof_gpu_row {
    uint64_t memory_bytes;
    uint32_t id;
    uint32_t uuid, pci_address, model; /* strings; `uuid` as nvidia-smi prints it */
    uint32_t host;                     /* merged: string */
    int32_t index;                     /* on its node, in PCI order; -1 if unknown */
    uint32_t multiprocessors;
    uint32_t node_gpus; /* how many GPUs the node has; 0 if unknown */
    uint8_t capability_major, capability_minor;
};

/* A process's use of a GPU. */
struct mprof_gpu_use_row {
    int32_t rank;
    uint32_t process, gpu;
    int32_t ordinal;          /* the process's own number for it; -1 if unknown */
    uint32_t visible_devices; /* string: CUDA_VISIBLE_DEVICES when CUDA started */
};

enum mprof_kernel_kind {
    MPROF_KERNEL_COMPUTE,
    MPROF_KERNEL_NCCL,
};

struct mprof_kernel_row {
    int64_t start, end;
    int64_t launch; /* merged: start of the launching call, or MPROF_NO_TIME */
    uint64_t graph_node;
    int32_t rank;
    uint32_t process, gpu, context, stream, correlation;
    uint32_t thread; /* merged: the launching thread */
    uint32_t name;   /* string: mangled in a rank file, demangled in a merged one */
    uint32_t graph;
    uint32_t grid_x, grid_y, grid_z, block_x, block_y, block_z;
    uint32_t static_shared_bytes, dynamic_shared_bytes;
    uint16_t registers;
    uint8_t kind; /* enum mprof_kernel_kind */
};

enum mprof_copy_kind {
    MPROF_COPY_OTHER,
    MPROF_COPY_HOST_TO_DEVICE,
    MPROF_COPY_DEVICE_TO_HOST,
    MPROF_COPY_DEVICE_TO_DEVICE,
    MPROF_COPY_HOST_TO_HOST,
    MPROF_COPY_PEER,
    MPROF_COPY_MEMSET,
};

enum mprof_memory_kind {
    MPROF_MEMORY_UNKNOWN,
    MPROF_MEMORY_PAGEABLE,
    MPROF_MEMORY_PINNED,
    MPROF_MEMORY_DEVICE,
    MPROF_MEMORY_ARRAY,
    MPROF_MEMORY_MANAGED,
};

/* A copy or a memset. */
struct mprof_copy_row {
    int64_t start, end;
    int64_t launch; /* merged, as for kernels */
    uint64_t bytes;
    int32_t rank;
    uint32_t process, gpu, context, stream, correlation;
    uint32_t thread; /* merged */
    uint32_t peer_gpu, graph;
    uint8_t kind;                              /* enum mprof_copy_kind */
    uint8_t source_memory, destination_memory; /* enum mprof_memory_kind */
};

enum mprof_cuda_api {
    MPROF_CUDA_RUNTIME,
    MPROF_CUDA_DRIVER,
};

/* One call, or one run of failed polls such as cudaEventQuery. */
struct mprof_cuda_call_row {
    int64_t start, end;
    int64_t between; /* the part of a run spent outside its calls */
    uint64_t calls;
    int32_t rank;
    uint32_t process, thread, correlation;
    uint32_t name; /* string */
    int32_t result;
    uint8_t kind; /* enum mprof_cuda_api */
};

enum mprof_sync_kind {
    MPROF_SYNC_OTHER,
    MPROF_SYNC_EVENT,        /* the host waits for an event */
    MPROF_SYNC_STREAM_EVENT, /* a stream waits for an event */
    MPROF_SYNC_STREAM,       /* the host waits for a stream */
    MPROF_SYNC_CONTEXT,      /* the host waits for the whole context */
    MPROF_SYNC_EVENT_RECORD, /* an event is put in a stream; `start` and `end` are the call's */
};

/* What the call with the same correlation id waited for, or marked. */
struct mprof_cuda_sync_row {
    int64_t start, end;
    int32_t rank;
    uint32_t process, gpu, context, stream, correlation;
    uint32_t thread; /* merged */
    uint32_t event;
    uint8_t kind; /* enum mprof_sync_kind */
};

/* A GPU's condition, from NVML. A value of 0 is unknown. */
struct mprof_gpu_sample_row {
    int64_t start;
    uint64_t throttle_reasons; /* NVML's bits */
    int32_t rank;
    uint32_t gpu;
    uint32_t sm_mhz, memory_mhz, power_mw, temperature_c;
};

enum mprof_range_kind {
    MPROF_RANGE_PUSH_POP,
    MPROF_RANGE_START_END,
    MPROF_RANGE_MARK,
};

/* An NVTX range or mark. */
struct mprof_range_row {
    int64_t start, end;
    int32_t rank;
    uint32_t thread;
    uint32_t name, domain; /* strings */
    uint16_t depth;
    uint8_t kind; /* enum mprof_range_kind */
};

#endif
