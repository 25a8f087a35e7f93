#include "common/string_set.h"
#include "tests/support/check.h"
#include "tests/support/random.h"

static void agrees_with_an_array(void)
{
    enum {
        KEYS = 700
    };
    struct mprof_map map = MPROF_MAP(uint16_t, uint64_t);
    uint64_t expected[KEYS] = {0}, seed = 1;
    for (uint64_t step = 1; step < 200000; step++) {
        uint16_t key = (uint16_t)random_below(&seed, KEYS);
        const uint64_t *found = mprof_map_find(&map, &key);
        CHECK_EQUAL(found ? *found : 0, expected[key]);
        if (random_below(&seed, 2)) {
            uint64_t *value = mprof_map_put(&map, &key);
            CHECK_EQUAL(*value, expected[key]);
            *value = expected[key] = step;
        } else {
            CHECK_EQUAL(mprof_map_remove(&map, &key), expected[key] != 0);
            expected[key] = 0;
        }
    }
    size_t position = 0;
    const void *key;
    for (const uint64_t *value; (value = mprof_map_next(&map, &position, &key));)
        expected[*(const uint16_t *)key] -= *value;
    for (size_t i = 0; i < KEYS; i++)
        CHECK_EQUAL(expected[i], 0);
    mprof_map_free(&map);
}

static void numbers_texts_in_order_of_arrival(void)
{
    struct mprof_string_set set = {0};
    CHECK_EQUAL(mprof_string_set_find(&set, "7"), 0);
    CHECK_EQUAL(mprof_string_set_add(&set, ""), 0);
    for (int i = 0; i < 2000; i++) {
        char text[16];
        snprintf(text, sizeof(text), "%d", i % 1000);
        CHECK_EQUAL(mprof_string_set_add(&set, text), i % 1000 + 1);
    }
    CHECK_EQUAL(mprof_string_set_find(&set, "7"), 8);
    CHECK_TEXT(mprof_string_set_text(&set, 1000), "999");
    CHECK_TEXT(mprof_string_set_text(&set, 1001), "");
    mprof_string_set_free(&set);
}

int main(void)
{
    agrees_with_an_array();
    numbers_texts_in_order_of_arrival();
}
