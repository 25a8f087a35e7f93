#include "merge/symbols/debug_info.h"

#include <stddef.h>

#ifdef MPROF_HAVE_LIBDW

#include "common/memory.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <stdlib.h>

struct mprof_debug_info {
    Dwfl *session;
    Dwfl_Module *module;
};

struct mprof_debug_info *mprof_debug_info_open(const char *path)
{
    static const Dwfl_Callbacks callbacks = {
        .find_debuginfo = dwfl_standard_find_debuginfo,
        .section_address = dwfl_offline_section_address,
    };
    /* libdw would otherwise ask these servers, and a cluster's node waits long for no answer. */
    unsetenv("DEBUGINFOD_URLS");
    struct mprof_debug_info *info = mprof_allocate(1, sizeof(*info));
    info->session = dwfl_begin(&callbacks);
    if (info->session)
        info->module = dwfl_report_elf(info->session, path, path, -1, 0, true);
    if (info->module && dwfl_report_end(info->session, NULL, NULL) == 0)
        return info;
    mprof_debug_info_close(info);
    return NULL;
}

void mprof_debug_info_close(struct mprof_debug_info *info)
{
    if (info)
        dwfl_end(info->session);
    free(info);
}

/* Clang writes no address index by default, and older libdw looks nowhere else. */
static Dwarf_Die *unit_at(Dwfl_Module *module, Dwarf_Addr address, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);
    if (unit && dwarf_haspc(unit, address - *bias) > 0)
        return unit;
    for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, bias));)
        if (dwarf_haspc(unit, address - *bias) > 0)
            return unit;
    return NULL;
}

/* The line is that of the innermost inlined function, so the name must be too. */
static const char *inlined_function_at(Dwarf_Die *unit, Dwarf_Addr address)
{
    Dwarf_Die *scopes = NULL;
    const char *name = NULL;
    int count = dwarf_getscopes(unit, address, &scopes);
    for (int i = 0; i < count && !name; i++) {
        Dwarf_Attribute attribute;
        if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
            continue;
        name = dwarf_formstring(dwarf_attr_integrate(&scopes[i], DW_AT_linkage_name, &attribute));
        if (!name)
            name = dwarf_diename(&scopes[i]);
    }
    free(scopes);
    return name;
}

void mprof_debug_info_locate(struct mprof_debug_info *info, uint64_t address,
                             struct mprof_location *location)
{
    GElf_Sym symbol;
    GElf_Off offset;
    const char *name =
        dwfl_module_addrinfo(info->module, address, &offset, &symbol, NULL, NULL, NULL);
    if (name && !location->symbol && offset < symbol.st_size) {
        location->symbol = name;
        location->symbol_offset = offset;
    }
    Dwarf_Addr bias;
    Dwarf_Die *unit = unit_at(info->module, address, &bias);
    Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, address - bias) : NULL;
    int number;
    if (!line || dwarf_lineno(line, &number) != 0 || number <= 0)
        return;
    location->file = dwarf_linesrc(line, NULL, NULL);
    location->line = (uint32_t)number;
    const char *inlined = location->file ? inlined_function_at(unit, address - bias) : NULL;
    if (inlined)
        location->symbol = inlined;
}

#else

struct mprof_debug_info *mprof_debug_info_open(const char *path)
{
    (void)path;
    return NULL;
}

void mprof_debug_info_close(struct mprof_debug_info *info)
{
    (void)info;
}

void mprof_debug_info_locate(struct mprof_debug_info *info, uint64_t address,
                             struct mprof_location *location)
{
    (void)info, (void)address, (void)location;
}

#endif
