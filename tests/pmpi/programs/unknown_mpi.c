/* A program with an MPI of its own kind: as its library, its main program, or both in one. */
#include <stdio.h>

int MPI_Init(int *argc, char ***argv);
int MPI_Send(const char *a, long b, long c, long d, long e, long f);
int MPI_Sendrecv(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j,
                 long k, long l);

#ifndef PROGRAM_ONLY
int PMPI_Init(int *argc, char ***argv)
{
    return argc || argv ? 1 : 10;
}

int PMPI_Get_version(void)
{
    return 0;
}

int MPI_Init(int *argc, char ***argv)
{
    return PMPI_Init(argc, argv);
}

int MPI_Send(const char *a, long b, long c, long d, long e, long f)
{
    return printf("%s %ld %ld %ld %ld %ld\n", a, b, c, d, e, f);
}

int MPI_Sendrecv(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j,
                 long k, long l)
{
    return printf("%ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld\n", a, b, c, d, e, f, g, h, i, j,
                  k, l);
}
#endif

#ifndef LIBRARY_ONLY
int main(void)
{
    MPI_Sendrecv(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12);
    printf("%d\n", MPI_Init(NULL, NULL));
    MPI_Send("sent", 1L << 40, 2, 3, 4, 5);
    return 0;
}
#endif
