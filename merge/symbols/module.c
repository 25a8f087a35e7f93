/* Reads a 64-bit ELF file's build id and function symbols. This needs no library, so that sites
 * have names on hosts without libdw. A profile may name any file, so every offset is checked. */
#include "common/memory.h"
#include "merge/symbols/debug_info.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LONGEST_BUILD_ID = 64
};

struct function {
    uint64_t address, bytes;
    const char *name;
};

struct mprof_module {
    unsigned char *file;
    size_t bytes;
    Elf64_Ehdr header;
    MPROF_ARRAY(struct function) functions; /* by address */
    struct mprof_debug_info *info;
};

static bool lies_within(const struct mprof_module *module, uint64_t offset, uint64_t bytes)
{
    return offset <= module->bytes && bytes <= module->bytes - offset;
}

static bool copy_out(const struct mprof_module *module, uint64_t offset, void *to, size_t bytes)
{
    if (!lies_within(module, offset, bytes))
        return false;
    memcpy(to, module->file + offset, bytes);
    return true;
}

static bool map_file(struct mprof_module *module, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    void *mapped = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (mapped == MAP_FAILED)
        return false;
    module->file = mapped;
    module->bytes = (size_t)status.st_size;
    return copy_out(module, 0, &module->header, sizeof(module->header)) &&
           memcmp(module->header.e_ident, ELFMAG, SELFMAG) == 0 &&
           module->header.e_ident[EI_CLASS] == ELFCLASS64;
}

static uint64_t padded(uint64_t bytes, uint64_t alignment)
{
    return (bytes + alignment - 1) / alignment * alignment;
}

static void find_build_id(const struct mprof_module *module, const Elf64_Phdr *segment, char *hex)
{
    uint64_t alignment = segment->p_align == 8 ? 8 : 4;
    Elf64_Nhdr note;
    for (uint64_t at = 0;
         at < segment->p_filesz && copy_out(module, segment->p_offset + at, &note, sizeof(note));) {
        uint64_t content = padded(at + sizeof(note) + note.n_namesz, alignment);
        unsigned char id[LONGEST_BUILD_ID];
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
            note.n_descsz <= sizeof(id) &&
            copy_out(module, segment->p_offset + content, id, note.n_descsz))
            for (size_t i = 0; i < note.n_descsz; i++)
                snprintf(hex + 2 * i, 3, "%02x", id[i]);
        at = padded(content + note.n_descsz, alignment);
    }
}

static bool has_build_id(const struct mprof_module *module, const char *wanted)
{
    char hex[2 * LONGEST_BUILD_ID + 1] = "";
    Elf64_Phdr segment;
    for (size_t i = 0; i < module->header.e_phnum && !*hex; i++)
        if (copy_out(module, module->header.e_phoff + i * sizeof(segment), &segment,
                     sizeof(segment)) &&
            segment.p_type == PT_NOTE)
            find_build_id(module, &segment, hex);
    return strcasecmp(hex, wanted) == 0;
}

static bool read_section(const struct mprof_module *module, size_t index, Elf64_Shdr *section)
{
    return copy_out(module, module->header.e_shoff + index * sizeof(*section), section,
                    sizeof(*section)) &&
           lies_within(module, section->sh_offset, section->sh_size);
}

static void add_functions(struct mprof_module *module, const Elf64_Shdr *symbols)
{
    Elf64_Shdr names;
    if (!read_section(module, symbols->sh_link, &names) || !names.sh_size ||
        module->file[names.sh_offset + names.sh_size - 1] != '\0')
        return;
    Elf64_Sym symbol;
    for (uint64_t at = 0; at + sizeof(symbol) <= symbols->sh_size; at += sizeof(symbol))
        if (copy_out(module, symbols->sh_offset + at, &symbol, sizeof(symbol)) &&
            ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
            symbol.st_size && symbol.st_name < names.sh_size)
            *MPROF_PUSH(&module->functions) =
                (struct function){symbol.st_value, symbol.st_size,
                                  (const char *)module->file + names.sh_offset + symbol.st_name};
}

static int compare_functions(const void *left, const void *right)
{
    const struct function *a = left, *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return strcmp(a->name, b->name);
}

static void load_functions(struct mprof_module *module)
{
    Elf64_Shdr section;
    for (size_t i = 0; i < module->header.e_shnum; i++)
        if (read_section(module, i, &section) &&
            (section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM))
            add_functions(module, &section);
    if (module->functions.count)
        qsort(module->functions.items, module->functions.count, sizeof(struct function),
              compare_functions);
}

enum mprof_module_status mprof_module_open(const char *path, const char *build_id,
                                           struct mprof_module **module)
{
    struct mprof_module *opened = mprof_allocate(1, sizeof(*opened));
    bool present = map_file(opened, path);
    if (!present || (*build_id && !has_build_id(opened, build_id))) {
        mprof_module_close(opened);
        return present ? MPROF_MODULE_REBUILT : MPROF_MODULE_ABSENT;
    }
    load_functions(opened);
    opened->info = mprof_debug_info_open(path);
    *module = opened;
    return MPROF_MODULE_OPENED;
}

void mprof_module_close(struct mprof_module *module)
{
    if (!module)
        return;
    mprof_debug_info_close(module->info);
    if (module->file)
        munmap(module->file, module->bytes);
    free(module->functions.items);
    free(module);
}

static const struct function *function_at(const struct mprof_module *module, uint64_t address)
{
    size_t low = 0, high = module->functions.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (module->functions.items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct function *function = low ? &module->functions.items[low - 1] : NULL;
    return function && address - function->address < function->bytes ? function : NULL;
}

struct mprof_location mprof_module_locate(struct mprof_module *module, uint64_t return_address)
{
    /* The return address itself may belong to the next line, or the next function. */
    uint64_t address = return_address - 1;
    struct mprof_location location = {0};
    const struct function *function = function_at(module, address);
    if (function)
        location = (struct mprof_location){function->name, address - function->address, NULL, 0};
    if (module->info)
        mprof_debug_info_locate(module->info, address, &location);
    location.symbol_offset++;
    return location;
}
