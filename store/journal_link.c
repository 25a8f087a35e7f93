#include "store/journal_link.h"

#include "common/memory.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* `name` in the folder of `path`. */
static char *beside(const char *path, const char *name)
{
    return mprof_format("%.*s%s", (int)(basename(path) - path), path, name);
}

/* The file itself need not exist yet. */
static char *absolute(const char *path)
{
    char *given_folder = beside(path, "."), *folder = realpath(given_folder, NULL);
    char *result = folder ? mprof_format("%s/%s", folder, basename(path)) : mprof_copy_text(path);
    free(folder);
    free(given_folder);
    return result;
}

char *mprof_journal_link_make(const char *placeholder_path, const char *journal_path)
{
    char *placeholder = absolute(placeholder_path), *link = absolute(journal_path);
    size_t folder_bytes = (size_t)(basename(placeholder) - placeholder);
    if (strncmp(link, placeholder, folder_bytes) == 0)
        memmove(link, link + folder_bytes, strlen(link + folder_bytes) + 1);
    free(placeholder);
    return link;
}

char *mprof_journal_link_follow(const char *placeholder_path, const char *link)
{
    char *resolved = realpath(placeholder_path, NULL);
    const char *placeholder = resolved ? resolved : placeholder_path;
    char *named = link[0] == '/' ? mprof_copy_text(link) : beside(placeholder, link);
    char *nearby = beside(placeholder, basename(link));
    free(resolved);
    if (access(named, F_OK) != 0 && access(nearby, F_OK) == 0) {
        free(named);
        return nearby;
    }
    free(nearby);
    return named;
}
