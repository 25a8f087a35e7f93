#include "pmpi/preload/objects.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* glibc adds the load bias to the dynamic section's addresses, unless that is read-only. */
static void *located(const struct dl_phdr_info *info, ElfW(Addr) address)
{
    return (void *)(address < info->dlpi_addr ? info->dlpi_addr + address : address);
}

static const ElfW(Dyn) * dynamic_section(const struct dl_phdr_info *info)
{
    for (int i = 0; i < info->dlpi_phnum; i++) {
        if (info->dlpi_phdr[i].p_type == PT_DYNAMIC)
            return (const void *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
    }
    return NULL;
}

struct mprof_object mprof_object_read(const struct dl_phdr_info *info)
{
    struct mprof_object object = {.info = info};
    size_t relocations = 0, relative = 0;
    for (const ElfW(Dyn) *item = dynamic_section(info); item && item->d_tag != DT_NULL; item++) {
        void *address = located(info, item->d_un.d_ptr);
        if (item->d_tag == DT_SYMTAB)
            object.symbols = address;
        else if (item->d_tag == DT_STRTAB)
            object.names = address;
        else if (item->d_tag == DT_GNU_HASH)
            object.gnu_hash = address;
        else if (item->d_tag == DT_HASH)
            object.hash = address;
        else if (item->d_tag == DT_RELA)
            object.relocations = address;
        else if (item->d_tag == DT_RELASZ)
            relocations = item->d_un.d_val / sizeof(ElfW(Rela));
        else if (item->d_tag == DT_RELACOUNT)
            relative = item->d_un.d_val;
    }
    if (!object.symbols || !object.names)
        return (struct mprof_object){.info = info};
    if (object.relocations && relative < relocations) {
        object.relocations += relative;
        object.relocation_count = relocations - relative;
    }
    return object;
}

static bool defines(const struct mprof_object *object, uint32_t index, const char *name)
{
    const ElfW(Sym) *symbol = &object->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && strcmp(object->names + symbol->st_name, name) == 0;
}

static uint32_t find_by_gnu_hash(const struct mprof_object *object, const char *name)
{
    uint32_t hash = 5381;
    for (const char *next = name; *next; next++)
        hash = hash * 33 + (unsigned char)*next;
    uint32_t bucket_count = object->gnu_hash[0], first = object->gnu_hash[1];
    size_t filter_words = object->gnu_hash[2] * (sizeof(ElfW(Addr)) / sizeof(uint32_t));
    const uint32_t *buckets = object->gnu_hash + 4 + filter_words;
    const uint32_t *hashes = buckets + bucket_count;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        if ((hashes[index - first] | 1) == (hash | 1) && defines(object, index, name))
            return index;
        if (hashes[index - first] & 1)
            break;
    }
    return 0;
}

static uint32_t find_by_hash(const struct mprof_object *object, const char *name)
{
    uint32_t hash = 0;
    for (const char *next = name; *next; next++) {
        hash = (hash << 4) + (unsigned char)*next;
        hash = (hash ^ ((hash & 0xf0000000) >> 24)) & 0x0fffffff;
    }
    uint32_t bucket_count = object->hash[0];
    const uint32_t *buckets = object->hash + 2, *chain = buckets + bucket_count;
    uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0;
    while (index && !defines(object, index, name))
        index = chain[index];
    return index;
}

ElfW(Sym) * mprof_object_find(const struct mprof_object *object, const char *name)
{
    uint32_t index = 0;
    if (object->gnu_hash)
        index = find_by_gnu_hash(object, name);
    else if (object->hash)
        index = find_by_hash(object, name);
    return index ? &object->symbols[index] : NULL;
}

int mprof_object_protection(const struct dl_phdr_info *info, const void *address)
{
    uintptr_t page_mask = ~((uintptr_t)getpagesize() - 1);
    uintptr_t wanted = (uintptr_t)address;
    int protection = 0;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        uintptr_t start = info->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type == PT_GNU_RELRO && wanted >= start && wanted < (end & page_mask))
            return PROT_READ;
        if (segment->p_type == PT_LOAD && wanted >= start && wanted < end)
            protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                         (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

struct search {
    const char *name, *path;
};

static int search_object(struct dl_phdr_info *info, size_t bytes, void *data)
{
    (void)bytes;
    struct search *search = data;
    struct mprof_object object = mprof_object_read(info);
    if (!mprof_object_find(&object, search->name) || mprof_object_find(&object, "mprof_gate"))
        return 0;
    search->path = info->dlpi_name;
    return 1;
}

const char *mprof_objects_find(const char *name)
{
    struct search search = {.name = name};
    dl_iterate_phdr(search_object, &search);
    return search.path;
}
