#include "tests/inject/double/double.h"
#include "tests/inject/mpi/buffers.h"

#include <string.h>

void buffers_start(void)
{
    double_init(NULL);
}

void *buffer_on_gpu(size_t bytes)
{
    return double_device_memory(bytes);
}

bool buffer_is_on_gpu(const void *buffer)
{
    return double_device_contents(buffer) != NULL;
}

void buffer_upload(void *device, const void *host, size_t bytes)
{
    memcpy(double_device_contents(device), host, bytes);
    double_copy((struct double_copy){DOUBLE_PAGEABLE, DOUBLE_DEVICE, .bytes = bytes});
}

void buffer_download(void *host, const void *device, size_t bytes)
{
    memcpy(host, double_device_contents(device), bytes);
    double_copy((struct double_copy){DOUBLE_DEVICE, DOUBLE_PAGEABLE, .bytes = bytes});
}
