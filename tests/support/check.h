/* Assertions for unit tests. The first failure ends the test. */
#ifndef MPROF_TESTS_SUPPORT_CHECK_H
#define MPROF_TESTS_SUPPORT_CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK_THAT(condition, ...)                          \
    do {                                                    \
        if (!(condition)) {                                 \
            fprintf(stderr, "%s:%d: ", __FILE__, __LINE__); \
            fprintf(stderr, __VA_ARGS__);                   \
            fputc('\n', stderr);                            \
            abort();                                        \
        }                                                   \
    } while (0)

#define CHECK(condition) CHECK_THAT(condition, "failed: %s", #condition)

#define CHECK_EQUAL(actual, expected)                                                \
    do {                                                                             \
        long long got_ = (long long)(actual), wanted_ = (long long)(expected);       \
        CHECK_THAT(got_ == wanted_, "%s is %lld, not %lld", #actual, got_, wanted_); \
    } while (0)

#define CHECK_TEXT(actual, expected) \
    CHECK_THAT(strcmp(actual, expected) == 0, "\"%s\" is not \"%s\"", actual, expected)

#define CHECK_CONTAINS(text, part) \
    CHECK_THAT(strstr(text, part), "\"%s\" does not contain \"%s\"", text, part)

#endif
