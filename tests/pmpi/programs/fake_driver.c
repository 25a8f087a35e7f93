/* A libcuda.so.1 that knows one array as device memory. */
#include <stdint.h>

int device_memory[16], queries;

int cuPointerGetAttributes(unsigned count, const int *attributes, void **values, uint64_t pointer)
{
    queries++;
    if (count != 1 || attributes[0] != 2)
        return 1;
    *(unsigned *)values[0] = pointer - (uintptr_t)device_memory < sizeof device_memory ? 2 : 0;
    return 0;
}
