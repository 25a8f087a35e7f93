#include "pmpi/preload/detect.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The largest MPI_MAX_LIBRARY_VERSION_STRING of any MPI. */
#define VERSION_BYTES 8192

const char *mprof_detect_abi(void *library)
{
    /* A library with its own ABI has this function too, and answers -1. */
    int (*get_abi_version)(int *, int *) = dlsym(library, "PMPI_Abi_get_version");
    int major = -1, minor = -1;
    if (get_abi_version && get_abi_version(&major, &minor) == 0 && major > 0)
        return major == 1 ? "standard" : NULL;

    /* Each family's mpi.h refers to its symbol, so every member must export it. Version texts
     * would mislead: a translation layer gives that of the MPI below it. */
    if (dlsym(library, "ompi_mpi_comm_world"))
        return "openmpi";
    return dlsym(library, "MPIR_Dup_fn") ? "mpich" : NULL;
}

void mprof_detect_version(void *library, char *version, size_t bytes)
{
    int (*get_version)(char *, int *) = dlsym(library, "PMPI_Get_library_version");
    char *text = calloc(VERSION_BYTES + 1, 1);
    int length;
    size_t used = 0;
    if (text && get_version && get_version(text, &length) == 0) {
        for (const char *next = text; *next && *next != '\n' && used + 1 < bytes; next++) {
            bool blank = *next == ' ' || *next == '\t';
            if (!blank)
                version[used++] = *next;
            else if (used && version[used - 1] != ' ')
                version[used++] = ' ';
        }
    }
    version[used] = '\0';
    free(text);
}

static bool inside(const ElfW(Shdr) * section, size_t file_bytes)
{
    return section->sh_offset <= file_bytes && section->sh_size <= file_bytes - section->sh_offset;
}

static bool table_defines_mpi(const char *file, const ElfW(Shdr) * table, const ElfW(Shdr) * names)
{
    /* A PMPI tool or a stub for serial builds defines MPI_Init, but not this. */
    static const char wanted[] = "PMPI_Init";
    const ElfW(Sym) *symbols = (const void *)(file + table->sh_offset);
    for (size_t i = table->sh_info; i < table->sh_size / sizeof *symbols; i++) {
        if (symbols[i].st_shndx != SHN_UNDEF && symbols[i].st_size &&
            symbols[i].st_name + sizeof wanted <= names->sh_size &&
            memcmp(file + names->sh_offset + symbols[i].st_name, wanted, sizeof wanted) == 0)
            return true;
    }
    return false;
}

static bool file_defines_mpi(const char *file, size_t bytes)
{
    const ElfW(Ehdr) *header = (const void *)file;
    if (bytes < sizeof *header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_shoff > bytes || header->e_shoff % 8 ||
        header->e_shnum * sizeof(ElfW(Shdr)) > bytes - header->e_shoff)
        return false;
    const ElfW(Shdr) *sections = (const void *)(file + header->e_shoff);
    for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++) {
        if (table->sh_type == SHT_SYMTAB && table->sh_link < header->e_shnum)
            return table->sh_offset % 8 == 0 && inside(table, bytes) &&
                   inside(&sections[table->sh_link], bytes) &&
                   table_defines_mpi(file, table, &sections[table->sh_link]);
    }
    return false;
}

bool mprof_detect_static_mpi(const char *program)
{
    int descriptor = open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return false;
    struct stat status;
    void *file = MAP_FAILED;
    if (fstat(descriptor, &status) == 0)
        file = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (file == MAP_FAILED)
        return false;
    bool found = file_defines_mpi(file, (size_t)status.st_size);
    munmap(file, (size_t)status.st_size);
    return found;
}
