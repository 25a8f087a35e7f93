/* Shorthand for the files that list columns. Each defines ROW as the struct it describes. */
#ifndef MPROF_COMMON_SCHEMA_DECLARE_H
#define MPROF_COMMON_SCHEMA_DECLARE_H

#include "common/schema.h"

/* clang-format off */
#define NUMBER_TYPE(value) \
    _Generic((value), double: MPROF_REAL, int32_t: MPROF_SIGNED, int64_t: MPROF_SIGNED, \
             default: MPROF_UNSIGNED)

#define COLUMN_IN(files, field, role) \
    {#field, offsetof(ROW, field), sizeof(((ROW *)0)->field), NUMBER_TYPE(((ROW *)0)->field), \
     MPROF_ROLE_##role, files}

#define TABLE_SHARING(id, name, owner, row, use, files) \
    {MPROF_TABLE_##id, #name, sizeof(struct mprof_##row##_row), MPROF_USE_##use, \
     MPROF_FILE_##files, owner##_columns, sizeof(owner##_columns) / sizeof(struct mprof_column)}
/* clang-format on */

#define TABLE(id, name, row, use, files) TABLE_SHARING(id, name, name, row, use, files)
#define COLUMN(field, role) COLUMN_IN(MPROF_FILE_BOTH, field, role)
#define MERGED_COLUMN(field, role) COLUMN_IN(MPROF_FILE_MERGED, field, role)

/* Each list ends with a schema that has no name. */
extern const struct mprof_schema mprof_job_schemas[], mprof_clock_schemas[], mprof_mpi_schemas[],
    mprof_merged_schemas[], mprof_gpu_schemas[];

#endif
