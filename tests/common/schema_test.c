/* The merge converts columns by their roles, so each role must sit on the type that it expects. */
#include "common/schema.h"
#include "tests/support/check.h"

static void check_role(const struct mprof_schema *schema, const struct mprof_column *column)
{
    bool is_time = column->role == MPROF_ROLE_TIME || column->role == MPROF_ROLE_DURATION;
    bool is_signed = is_time || column->role == MPROF_ROLE_RANK;
    CHECK_THAT(column->role == MPROF_ROLE_PLAIN ||
                   (column->bytes == (is_time ? 8 : 4) &&
                    column->type == (is_signed ? MPROF_SIGNED : MPROF_UNSIGNED)),
               "%s.%s has the wrong type for its role", schema->name, column->name);
}

static void check_table(const struct mprof_schema *schema)
{
    CHECK(mprof_schema_named(schema->name) == schema);
    CHECK(schema->column_count <= 64);
    for (size_t i = 0; i < schema->column_count; i++) {
        const struct mprof_column *column = &schema->columns[i];
        CHECK(column->offset + column->bytes <= schema->row_bytes);
        check_role(schema, column);
        for (size_t j = 0; j < i; j++)
            CHECK_THAT(schema->columns[j].offset != column->offset, "%s.%s is listed twice",
                       schema->name, column->name);
    }
    if (schema->use == MPROF_USE_EVENTS && (schema->files & MPROF_FILE_MERGED))
        CHECK_THAT(mprof_schema_column(schema, MPROF_ROLE_RANK) &&
                       mprof_schema_column(schema, MPROF_ROLE_TIME),
                   "%s cannot be ordered by rank and time", schema->name);
}

int main(void)
{
    CHECK(mprof_schema(MPROF_TABLE_KERNELS));
    CHECK(!mprof_schema(0) && !mprof_schema(MPROF_TABLE_LIMIT) && !mprof_schema_named("nothing"));
    for (unsigned table = 0; table < MPROF_TABLE_LIMIT; table++)
        if (mprof_schema(table))
            check_table(mprof_schema(table));
}
