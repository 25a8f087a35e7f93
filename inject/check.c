/* mprof-check-cuda prints the GPU lines of `mprof --check`. It is a program of its own, so that a
 * broken driver cannot take mprof down. */
#include <stdio.h>

#ifdef MPROF_BUILD_CUPTI_DIR

#include "inject/cuda/devices.h"

#include <stdlib.h>
#include <unistd.h>

static void check_cupti(void)
{
    struct mprof_error error;
    if (mprof_cupti_load(&error))
        printf("CUPTI:    %s (version %u); a program's own copy comes first\n", mprof_cupti.path,
               mprof_cupti.version);
    else
        printf("CUPTI:    GPU work cannot be recorded: %s\n", error.message);
}

static void check_gpus(void)
{
    static struct mprof_device devices[MPROF_MOST_DEVICES];
    CUresult result;
    int count = mprof_devices_describe(devices, &result);
    if (count == 0)
        printf("GPU:      none visible (CUDA error %d); see nvidia-smi and CUDA_VISIBLE_DEVICES\n",
               result);
    for (const struct mprof_device *device = devices; device < devices + count; device++) {
        if (device->position.index >= 0)
            printf("GPU:      %d, ", device->position.index);
        else
            printf("GPU:      index hidden, ");
        printf("%s, %s, PCI %s, CUDA ordinal %d\n", device->model, device->uuid,
               device->pci_address, device->ordinal);
    }
}

/* 1, 0, or -1 if the driver does not say. */
static int counters_are_restricted(void)
{
    static const char key[] = "RmProfilingAdminOnly:";
    int restricted = -1;
    char line[256];
    FILE *parameters = fopen("/proc/driver/nvidia/params", "r");
    while (parameters && fgets(line, sizeof(line), parameters))
        if (strncmp(line, key, strlen(key)) == 0)
            restricted = strtol(line + strlen(key), NULL, 10) != 0;
    if (parameters)
        fclose(parameters);
    return restricted;
}

static void check_counters(void)
{
    int restricted = counters_are_restricted();
    if (restricted < 0)
        puts("counters: permission unknown; --metrics will say");
    else if (!restricted)
        puts("counters: permitted");
    else if (geteuid() == 0)
        puts("counters: permitted to root, given CAP_SYS_ADMIN");
    else
        puts("counters: not permitted; --metrics needs root, or the driver loaded with "
             "NVreg_RestrictProfilingToAdminUsers=0");
}

int main(void)
{
    struct mprof_error error;
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (!mprof_driver_load(&error)) {
        printf("CUDA:     %s; MPI and NVTX are still recorded\n", error.message);
        return 0;
    }
    printf("CUDA:     driver for CUDA %d.%d\n", mprof_driver.version / 1000,
           mprof_driver.version % 1000 / 10);
    check_cupti();
    check_gpus();
    check_counters();
    return 0;
}

#else

int main(void)
{
    puts("CUDA:     this mprof was built without the toolkit; rebuild with it to record GPU work");
    return 0;
}

#endif
