/* Measures this rank's clock against others', at the start and the end of MPI. docs/clocks.md
 * explains it. The calling thread must be attached. */
#ifndef MPROF_PMPI_CLOCK_EXCHANGE_H
#define MPROF_PMPI_CLOCK_EXCHANGE_H

void mprof_clock_exchange_before_init(void);
void mprof_clock_exchange_after_init(void);

/* While MPI still works, and after the application's last use of it. */
void mprof_clock_exchange_at_finalize(void);

#endif
