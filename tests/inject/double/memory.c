/* Device memory: addresses that fault on the host, with their contents kept elsewhere. */
#include "tests/inject/double/internal.h"

#include "tests/support/check.h"

#include <sys/mman.h>

enum {
    DEVICE_BYTES = 16 << 20,
};

static char *addresses, *contents;
static size_t used_bytes;

static char *map(int protection)
{
    void *memory = mmap(NULL, DEVICE_BYTES, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

void *double_device_memory(size_t bytes)
{
    if (!addresses) {
        addresses = map(PROT_NONE);
        contents = map(PROT_READ | PROT_WRITE);
    }
    CHECK(bytes <= DEVICE_BYTES - used_bytes);
    double_allocate(DOUBLE_DEVICE, bytes);
    used_bytes += bytes;
    return addresses + used_bytes - bytes;
}

void *double_device_contents(const void *address)
{
    uintptr_t offset = (uintptr_t)address - (uintptr_t)addresses;
    return offset < used_bytes ? contents + offset : NULL;
}

/* Like the driver, it gives 0 for memory that it does not know. */
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                CUdeviceptr pointer)
{
    CHECK(count == 1 && attributes[0] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
    *(unsigned *)values[0] = double_device_contents((void *)pointer) ? CU_MEMORYTYPE_DEVICE : 0;
    return CUDA_SUCCESS;
}
