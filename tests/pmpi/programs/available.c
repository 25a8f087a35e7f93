/* Says which functions seem to exist, as mpi4py asks: by weak references, and by dlsym. */
#include <dlfcn.h>
#include <stdio.h>

#define FUNCTIONS(X) X(MPI_Barrier) X(MPI_Send_c) X(MPI_Buffer_flush) X(MPIX_Bcast_init)
#define DECLARE(name) extern int name(void) __attribute__((weak));
#define SHOW(name) printf("%s %d %d\n", #name, !!(name), !!dlsym(RTLD_DEFAULT, #name));

FUNCTIONS(DECLARE)

int show_available(void)
{
    FUNCTIONS(SHOW)
    return 0;
}

int main(void)
{
    return show_available();
}
