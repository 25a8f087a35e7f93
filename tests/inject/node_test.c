#include "inject/cuda/node.h"
#include "tests/inject/double/double.h"
#include "tests/support/check.h"

#include <sys/stat.h>
#include <unistd.h>

int main(void)
{
    static const char *const addresses[] = {"0000:c1:00.0", "d0b1:01:00.0", "0000:3b:00.0"};
    char folder[] = "gpus-XXXXXX";
    CHECK(mkdtemp(folder) && chdir(folder) == 0);
    double_init(&(struct double_node){.gpu_count = 2});

    /* The driver's folder is empty, as in some containers: NVML's numbering serves. */
    struct mprof_node_position position = mprof_node_position(".", "D0B1:01:00.0");
    CHECK(position.index == 1 && position.gpus == 2 && !position.renumbered);

    /* A device cgroup shows NVML two of the node's three. */
    for (size_t i = 0; i < 3; i++)
        CHECK(mkdir(addresses[i], 0700) == 0);
    position = mprof_node_position(".", "D0B1:01:00.0");
    CHECK(position.index == 2 && position.gpus == 3 && position.renumbered);

    for (size_t i = 0; i < 3; i++)
        CHECK(rmdir(addresses[i]) == 0);
    CHECK(chdir("..") == 0 && rmdir(folder) == 0);
    return 0;
}
