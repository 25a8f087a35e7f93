/* load_plugin LIBRARY FUNCTION: a program that links no MPI, and loads one in a local scope. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *plugin = argc == 3 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    int (*function)(void) = plugin ? (int (*)(void))dlsym(plugin, argv[2]) : NULL;
    if (!function) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    int status = function();
    dlclose(plugin);
    return status;
}
