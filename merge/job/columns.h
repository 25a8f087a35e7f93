/* For code that treats a table by the names of its columns. */
#ifndef MPROF_MERGE_JOB_COLUMNS_H
#define MPROF_MERGE_JOB_COLUMNS_H

#include "common/schema.h"

#include <string.h>

/* NULL if the table has none. */
static inline const struct mprof_column *mprof_column_named(const struct mprof_schema *schema,
                                                            const char *name)
{
    for (size_t i = 0; i < schema->column_count; i++)
        if (strcmp(schema->columns[i].name, name) == 0)
            return &schema->columns[i];
    return NULL;
}

#endif
