/* A program that, like most, has not loaded CUPTI itself. */
#include "tests/inject/double/double.h"

#include <stdio.h>

int main(void)
{
    double_init(NULL);
    double_launch((struct double_kernel){.name = "step"});
    double_device_synchronize();
    puts("done");
    return 0;
}
