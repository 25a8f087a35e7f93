/* Keeps a function that the real MPI lacks from looking available, to dlsym or a weak reference.
 *
 * Each entry becomes an IFUNC whose resolver may answer NULL. It cannot be one in the file: the
 * loader relocates a preloaded library after the others, and prints a complaint for each IFUNC
 * that they bind at once, as MPI libraries linked with -z now do. So the symbol table is changed
 * in memory, once all are relocated, and the weak references that they hold are put right. */
#include "pmpi/preload/entries.h"
#include "pmpi/preload/objects.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

void *mprof_entry_if_available(uint32_t entry)
{
    if (!mprof_objects_find(mprof_entry_name(entry)))
        return NULL;
    return mprof_entries + (size_t)entry * MPROF_ENTRY_BYTES;
}

static bool protect(const void *first, const void *end, int protection)
{
    uintptr_t start = (uintptr_t)first & ~((uintptr_t)getpagesize() - 1);
    return mprotect((void *)start, (uintptr_t)end - start, protection) == 0;
}

static bool is_entry(uintptr_t address)
{
    return address - (uintptr_t)mprof_entries < (size_t)MPROF_ENTRIES * MPROF_ENTRY_BYTES;
}

static void make_entries_indirect(const struct mprof_object *self)
{
    ElfW(Sym) *end = self->symbols + self->hash[1];
    int protection = mprof_object_protection(self->info, self->symbols);
    if (!protect(self->symbols, end, protection | PROT_WRITE))
        return;
    for (ElfW(Sym) *symbol = self->symbols; symbol < end; symbol++) {
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
            is_entry(self->info->dlpi_addr + symbol->st_value)) {
            symbol->st_value += MPROF_ENTRY_RESOLVER_OFFSET;
            symbol->st_info = ELF64_ST_INFO(STB_GLOBAL, STT_GNU_IFUNC);
        }
    }
    protect(self->symbols, end, protection);
}

static void clear_if_unavailable(const struct dl_phdr_info *info, uintptr_t *reference)
{
    if ((uintptr_t)reference % sizeof *reference || !is_entry(*reference) ||
        mprof_entry_if_available((*reference - (uintptr_t)mprof_entries) / MPROF_ENTRY_BYTES))
        return;
    int protection = mprof_object_protection(info, reference);
    if (protect(reference, reference + 1, protection | PROT_WRITE)) {
        *reference = 0;
        protect(reference, reference + 1, protection);
    }
}

static void clear_weak_references(const struct mprof_object *object)
{
    for (size_t i = 0; i < object->relocation_count; i++) {
        const ElfW(Rela) *relocation = &object->relocations[i];
        const ElfW(Sym) *symbol = &object->symbols[ELF64_R_SYM(relocation->r_info)];
        if (symbol->st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) == STB_WEAK)
            clear_if_unavailable(object->info,
                                 (uintptr_t *)(object->info->dlpi_addr + relocation->r_offset));
    }
}

static int adjust_object(struct dl_phdr_info *info, size_t bytes, void *data)
{
    (void)bytes;
    (void)data;
    struct mprof_object object = mprof_object_read(info);
    if (!mprof_object_protection(info, mprof_entries))
        clear_weak_references(&object);
    else if (object.hash)
        make_entries_indirect(&object);
    return 0;
}

__attribute__((constructor)) static void hide_unavailable_entries(void)
{
    int saved_errno = errno;
    dl_iterate_phdr(adjust_object, NULL);
    errno = saved_errno;
}
