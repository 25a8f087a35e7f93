/* Reads the loaded ELF objects without dlsym, which an IFUNC resolver must not call. */
#ifndef MPROF_PMPI_PRELOAD_OBJECTS_H
#define MPROF_PMPI_PRELOAD_OBJECTS_H

#include <link.h>
#include <stdbool.h>

struct mprof_object {
    const struct dl_phdr_info *info;
    ElfW(Sym) * symbols;
    const char *names;
    const uint32_t *gnu_hash, *hash;
    const ElfW(Rela) * relocations; /* of data, those that name a symbol */
    size_t relocation_count;
};

struct mprof_object mprof_object_read(const struct dl_phdr_info *info);

/* Its definition of the name, or NULL. */
ElfW(Sym) * mprof_object_find(const struct mprof_object *object, const char *name);

/* The protection, as for mprotect, that the loader gave the address; 0 outside the object. */
int mprof_object_protection(const struct dl_phdr_info *info, const void *address);

/* The path of the first object, in any scope, that defines the name and is no copy of mprof's
 * own. NULL if there is none, and empty for the program. */
const char *mprof_objects_find(const char *name);

#endif
