#include "common/schema/declare.h"

#include <pthread.h>
#include <string.h>

static const struct mprof_schema *by_number[MPROF_TABLE_LIMIT];

static void number_schemas(void)
{
    static const struct mprof_schema *const lists[] = {
        mprof_job_schemas,    mprof_clock_schemas, mprof_mpi_schemas,
        mprof_merged_schemas, mprof_gpu_schemas,
    };
    for (size_t i = 0; i < sizeof(lists) / sizeof(lists[0]); i++)
        for (const struct mprof_schema *schema = lists[i]; schema->name; schema++)
            by_number[schema->table] = schema;
}

const struct mprof_schema *mprof_schema(unsigned table)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, number_schemas);
    return table < MPROF_TABLE_LIMIT ? by_number[table] : NULL;
}

const struct mprof_schema *mprof_schema_named(const char *name)
{
    for (unsigned table = 0; table < MPROF_TABLE_LIMIT; table++) {
        const struct mprof_schema *schema = mprof_schema(table);
        if (schema && strcmp(schema->name, name) == 0)
            return schema;
    }
    return NULL;
}

const struct mprof_column *mprof_schema_column(const struct mprof_schema *schema,
                                               enum mprof_column_role role)
{
    for (size_t i = 0; i < schema->column_count; i++)
        if (schema->columns[i].role == role)
            return &schema->columns[i];
    return NULL;
}
