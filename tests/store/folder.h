/* An empty working folder for a test, which must leave it empty. */
#ifndef MPROF_TESTS_STORE_FOLDER_H
#define MPROF_TESTS_STORE_FOLDER_H

#include "common/memory.h"
#include "tests/support/check.h"

#include <unistd.h>

static inline char *enter_folder(void)
{
    const char *parent = getenv("TMPDIR");
    char *folder = mprof_format("%s/mprof-test-XXXXXX", parent ? parent : "/tmp");
    CHECK(mkdtemp(folder) && chdir(folder) == 0);
    return folder;
}

static inline void leave_folder(char *folder)
{
    CHECK_THAT(rmdir(folder) == 0, "files were left in %s", folder);
    free(folder);
}

#endif
