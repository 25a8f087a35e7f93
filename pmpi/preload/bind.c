/* At the first MPI call: finds the real MPI, and points the entries at wrappers for its ABI. */
#include "pmpi/preload/detect.h"
#include "pmpi/preload/entries.h"
#include "pmpi/preload/objects.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

_Thread_local struct mprof_gate mprof_gate;
void *mprof_next_definitions[MPROF_ENTRIES];
static _Atomic bool bound;

/* Arrays and not pointers, which every process would have to relocate. */
static const char profiling_names[MPROF_FUNCTIONS][40] = {
#define MPROF_FUNCTION(name, family) "P" #name,
#include "generated/functions.inc"
#undef MPROF_FUNCTION
};

const char *mprof_entry_name(uint32_t entry)
{
    return profiling_names[entry / 2] + (entry % 2 ? 0 : 1);
}

static const char *path_of(const void *address)
{
    Dl_info info;
    return address && dladdr(address, &info) ? info.dli_fname : NULL;
}

static void *open_loaded(const char *path)
{
    return path && *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

static void *find_in(void *scope, const char *name)
{
    void *found = scope ? dlsym(scope, name) : NULL;
    bool ours =
        (uintptr_t)found - (uintptr_t)mprof_entries < (size_t)MPROF_ENTRIES * MPROF_ENTRY_BYTES;
    return ours ? NULL : found;
}

/* What the caller would have got without mprof. Python's modules load MPI in a local scope. */
static void *find_next(const char *name, void *caller_scope)
{
    const char *anywhere = mprof_objects_find(name);
    if (!anywhere)
        return NULL;
    void *found = dlsym(RTLD_NEXT, name);
    if (!found)
        found = find_in(caller_scope, name);
    return found ? found : find_in(open_loaded(anywhere), name);
}

static bool mpi_is_wanted(void)
{
    return mprof_attach_process() && (mprof_settings()->trace & MPROF_TRACE_MPI);
}

static const char *choose_abi(void *library, const char *path)
{
    const char *detected = library ? mprof_detect_abi(library) : NULL;
    const char *requested = mprof_settings()->mpi_abi;
    if (!*requested || strcmp(requested, "auto") == 0) {
        if (!detected)
            mprof_warn("MPI is not traced: %s has an unknown ABI; if it is compatible with "
                       "openmpi, mpich or standard, name that with --mpi",
                       path);
        return detected;
    }
    if (detected && strcmp(detected, requested) != 0) {
        mprof_warn("MPI is not traced: --mpi says %s, but %s has the %s ABI", requested, path,
                   detected);
        return NULL;
    }
    return requested;
}

static void *const *load_wrappers(const char *abi, void *library, const char *library_path)
{
    char path[PATH_MAX];
    const char *own = path_of(mprof_entries);
    const char *slash = own ? strrchr(own, '/') : NULL;
    snprintf(path, sizeof path, "%.*slibmprof-mpi-%.32s.so", slash ? (int)(slash + 1 - own) : 0,
             slash ? own : "", abi);
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    __typeof__(mprof_abi_start) *start = module ? dlsym(module, "mprof_abi_start") : NULL;
    if (!start) {
        mprof_warn("MPI is not traced: %s", dlerror());
        return NULL;
    }
    const char *missing = "PMPI_Init";
    void *const *wrappers = library ? start(library, &missing) : NULL;
    if (!wrappers)
        mprof_warn("MPI is not traced: %s lacks %s, which the %s ABI has", library_path, missing,
                   abi);
    return wrappers;
}

static void note_library(const char *abi, void *library, const char *path)
{
    char version[256];
    mprof_detect_version(library, version, sizeof version);
    mprof_provenance("mpi_abi", abi);
    mprof_provenance("mpi_library", path);
    mprof_provenance("mpi_version", version);
}

static void *const *start_tracing(uint32_t first_entry)
{
    /* Another tool may define PMPI_Init too, as mprof does, but hardly this one. */
    const char *path = mprof_objects_find("PMPI_Get_version");
    if (!path)
        path = path_of(mprof_next_definitions[first_entry]);
    /* Never closed: the entries lead into it from now on, traced or not. */
    void *library = open_loaded(path);
    if (!path || !mpi_is_wanted())
        return NULL;
    const char *abi = choose_abi(library, path);
    void *const *wrappers = abi ? load_wrappers(abi, library, path) : NULL;
    if (wrappers)
        note_library(abi, library, path);
    return wrappers;
}

static void bind_all(uint32_t first_entry, void *caller_scope)
{
    for (uint32_t entry = 0; entry < MPROF_ENTRIES; entry++)
        mprof_next_definitions[entry] = find_next(mprof_entry_name(entry), caller_scope);
    void *const *wrappers = start_tracing(first_entry);
    for (uint32_t entry = 0; entry < MPROF_ENTRIES; entry++) {
        void *next = mprof_next_definitions[entry];
        if (next)
            mprof_entry_targets[entry] = wrappers ? wrappers[entry / 2] : next;
    }
}

/* A function from a library that was loaded after the first call is only forwarded. */
static void bind_late(uint32_t entry, void *caller_scope)
{
    mprof_next_definitions[entry] = find_next(mprof_entry_name(entry), caller_scope);
    if (!mprof_next_definitions[entry]) {
        /* Without mprof, the loader would have ended the process here in the same way. */
        dprintf(STDERR_FILENO, "%s: symbol lookup error: undefined symbol: %s\n",
                program_invocation_name, mprof_entry_name(entry));
        _exit(127);
    }
    mprof_entry_targets[entry] = mprof_next_definitions[entry];
}

void *mprof_bind(const void *caller)
{
    static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    int saved_errno = errno;
    uint32_t entry = mprof_gate.entry;
    void *caller_scope = open_loaded(path_of(caller));

    pthread_mutex_lock(&lock);
    if (!bound) {
        bound = true;
        bind_all(entry, caller_scope);
    }
    if (!mprof_next_definitions[entry])
        bind_late(entry, caller_scope);
    pthread_mutex_unlock(&lock);

    if (caller_scope)
        dlclose(caller_scope);
    dlerror();
    mprof_gate.entry = entry;
    errno = saved_errno;
    return mprof_entry_targets[entry];
}

/* Calls of a static MPI never arrive here, so this is the only chance to say why. */
__attribute__((constructor)) static void explain_static_mpi(void)
{
    int saved_errno = errno;
    const char *path = mprof_objects_find("PMPI_Init");
    bool has_shared_mpi = path && *path;
    if (!has_shared_mpi && mprof_detect_static_mpi("/proc/self/exe") && mpi_is_wanted())
        mprof_warn("MPI is not traced: it is linked statically into %s; link it dynamically",
                   program_invocation_name);
    errno = saved_errno;
}

/* Nor do calls through dlsym on the library's own handle. MPI_Initialized may be asked at any
 * time, and is the same in every ABI. */
__attribute__((destructor)) static void explain_bypassed_mpi(void)
{
    void *library = bound ? NULL : open_loaded(mprof_objects_find("PMPI_Initialized"));
    int (*ask)(int *) = find_in(library, "PMPI_Initialized");
    int initialized = 0;
    if (ask && ask(&initialized) == 0 && initialized && mpi_is_wanted())
        mprof_warn("MPI was not traced: %s took its functions from the library's own handle; "
                   "look them up in the global scope instead",
                   program_invocation_name);
}
