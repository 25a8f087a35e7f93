/* The rank that a launcher gave this process, read from the environment. */
#ifndef MPROF_COMMON_LAUNCHER_H
#define MPROF_COMMON_LAUNCHER_H

#include <stdint.h>

struct mprof_launcher_info {
    int32_t rank;       /* 0 with no launcher */
    int32_t size;       /* 0 if unknown */
    int32_t local_rank; /* -1 if unknown */
    char name[16];      /* empty with no launcher */
    char job_id[128];   /* empty if unknown */
};

/* Takes all fields from one launcher's family of variables. Allocates nothing. */
void mprof_launcher_detect(struct mprof_launcher_info *info);

/* The same for another process's environment: NAME=VALUE texts, then NULL. */
void mprof_launcher_detect_in(char *const *environment, struct mprof_launcher_info *info);

/* NULL if the variable is not set. */
const char *mprof_environment_value(char *const *environment, const char *name);

#endif
