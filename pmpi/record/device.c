/* Asks the CUDA driver, which the application has loaded and started, where a buffer lies. */
#include "pmpi/record/call.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

/* From cuda.h, which a build without CUDA lacks. */
enum {
    POINTER_ATTRIBUTE_MEMORY_TYPE = 2,
    MEMORY_TYPE_DEVICE = 2,
};

/* Unlike cuPointerGetAttribute it needs no context, and does not fail for plain host memory. */
static int (*get_attributes)(unsigned count, int *attributes, void **values, uint64_t pointer);

static void find_driver(void)
{
    int saved_errno = errno;
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    get_attributes = driver ? dlsym(driver, "cuPointerGetAttributes") : NULL;
    errno = saved_errno;
}

bool mprof_is_device_memory(const void *buffer)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_driver);
    int attribute = POINTER_ATTRIBUTE_MEMORY_TYPE;
    unsigned type = 0;
    void *value = &type;
    return get_attributes && buffer &&
           get_attributes(1, &attribute, &value, (uintptr_t)buffer) == 0 &&
           type == MEMORY_TYPE_DEVICE;
}
