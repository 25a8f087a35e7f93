/* Launches empty kernels back to back, then with a wait after each, then kernels of 50 us.
 * Prints the number of launches, and the microseconds a launch took in each of the three parts. */
#include <chrono>
#include <stdio.h>

static int launches;

__global__ void spin(unsigned ns)
{
    unsigned start, now;
    asm volatile("mov.u32 %0, %%globaltimer_lo;" : "=r"(start));
    for (now = start; now - start < ns;)
        asm volatile("mov.u32 %0, %%globaltimer_lo;" : "=r"(now));
}

static double us_per_launch(int count, unsigned kernel_ns, bool wait)
{
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < count; i++) {
        spin<<<1, 1>>>(kernel_ns);
        if (wait)
            cudaStreamSynchronize(0);
    }
    cudaDeviceSynchronize();
    launches += count;
    std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;
    return taken.count() / count;
}

int main()
{
    us_per_launch(2000, 0, false);
    double queued = us_per_launch(200000, 0, false);
    double awaited = us_per_launch(20000, 0, true);
    double longer = us_per_launch(10000, 50000, false);
    printf("{\"launches\": %d, \"queued_us\": %f, \"awaited_us\": %f, \"longer_us\": %f}\n",
           launches, queued, awaited, longer);
    return cudaGetLastError() != cudaSuccess;
}
