#include "common/lists.h"
#include "common/memory.h"
#include "tests/support/check.h"

static const struct mprof_device_identity devices[] = {
    {"node1.cluster", "GPU-ab12-0", 0}, {"node1.cluster", "GPU-ab34-1", 1},
    {"node10", "GPU-cd56-0", 0},        {"node10", "MIG-ef78-1", 1},
    {"node2", "GPU-9999", -1},
};

static unsigned selected_ranks(const char *list)
{
    struct mprof_error error;
    CHECK_THAT(mprof_rank_list_check(list, &error), "%s", error.message);
    unsigned bits = 0;
    for (int32_t rank = 0; rank < 12; rank++)
        bits |= (unsigned)mprof_rank_list_has(list, rank) << rank;
    return bits;
}

static unsigned selected_devices(const char *list)
{
    struct mprof_error error;
    CHECK_THAT(mprof_device_list_check(list, &error) &&
                   mprof_device_list_resolve(list, devices, MPROF_COUNT(devices), true, &error),
               "%s", error.message);
    unsigned bits = 0;
    for (size_t i = 0; i < MPROF_COUNT(devices); i++)
        bits |= (unsigned)mprof_device_list_has(list, &devices[i]) << i;
    return bits;
}

static void selects_as_typed(void)
{
    CHECK_EQUAL(selected_ranks("0,4-7"), 0xf1);
    CHECK_EQUAL(selected_ranks(" 0, 4 - 7 ,,\r\n"), 0xf1);
    CHECK_EQUAL(selected_ranks("010"), 0x400);
    CHECK_EQUAL(selected_devices("0"), 0x5);
    CHECK_EQUAL(selected_devices("0, 1,"), 0xf);
    CHECK_EQUAL(selected_devices("0-3"), 0xf);
    CHECK_EQUAL(selected_devices("node1:1"), 0x2);
    CHECK_EQUAL(selected_devices("NODE10.cluster : 0-1"), 0xc);
    CHECK_EQUAL(selected_devices("gpu-AB1,mig-e"), 0x9);
    CHECK_EQUAL(selected_devices("GPU-9"), 0x10);
}

static void names_the_bad_entry(void)
{
    static const char *const bad[] = {"x",   "-1", "3-1",  "1-",    "1 2",   "1.5",
                                      "1;2", ":0", "GPU-", "GPU-z", "a b:0", "99999999999"};
    struct mprof_error error;
    for (size_t i = 0; i < MPROF_COUNT(bad); i++) {
        char list[64], quoted[64];
        snprintf(list, sizeof(list), "0,%s,1", bad[i]);
        snprintf(quoted, sizeof(quoted), "'%s'", bad[i]);
        CHECK(!mprof_rank_list_check(list, &error));
        CHECK_CONTAINS(error.message, quoted);
        CHECK(!mprof_device_list_check(list, &error));
        CHECK_CONTAINS(error.message, quoted);
    }
    CHECK(!mprof_rank_list_check(" , ", &error));
    CHECK(!mprof_device_list_check("", &error));

    CHECK(!mprof_device_list_resolve("GPU-ab", devices, MPROF_COUNT(devices), false, &error));
    CHECK_CONTAINS(error.message, "'GPU-ab' is ambiguous");
    CHECK(mprof_device_list_resolve("0,7", devices, MPROF_COUNT(devices), false, &error));
    CHECK(!mprof_device_list_resolve("0,7", devices, MPROF_COUNT(devices), true, &error));
    CHECK_CONTAINS(error.message, "'7' matches no GPU");
}

int main(void)
{
    selects_as_typed();
    names_the_bad_entry();
}
