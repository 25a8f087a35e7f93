/* How well kernels use the GPU: the `occupancy`, `sol` and `metrics` reports. */
#include "merge/report/names.h"
#include "merge/report/registry.h"
#include "merge/report/scan.h"
#include "merge/report/totals.h"

#include <math.h>

/* Below this share of both peaks, a kernel mostly waits. Nsight Compute draws the same line. */
#define LATENCY_BOUND_PERCENT 60

enum {
    THREADS,
    REGISTERS,
    PERMILLE,
    LIMITER
};

static const char *limiter_name(int64_t limiter)
{
    static const char *const names[] = {
        [MPROF_LIMITER_UNKNOWN] = "",
        [MPROF_LIMITER_WARPS] = "warps",
        [MPROF_LIMITER_REGISTERS] = "registers",
        [MPROF_LIMITER_SHARED_MEMORY] = "shared-memory",
        [MPROF_LIMITER_BLOCKS] = "blocks",
    };
    return (uint64_t)limiter < MPROF_COUNT(names) ? names[limiter] : "unknown";
}

static void add_launch(struct mprof_totals *shapes, const struct mprof_kernel_row *kernel)
{
    uint32_t threads = kernel->block_x * kernel->block_y * kernel->block_z;
    struct mprof_total_key key = {
        .name = kernel->name,
        .place = kernel->static_shared_bytes + kernel->dynamic_shared_bytes,
        .kind = threads << 16 | kernel->registers,
        .variant = (uint32_t)kernel->occupancy_permille << 8 | kernel->occupancy_limiter,
    };
    int64_t *shape = mprof_totals_add(shapes, key, 1, kernel->end - kernel->start)->extra;

    shape[THREADS] = threads;
    shape[REGISTERS] = kernel->registers;
    shape[PERMILLE] = kernel->occupancy_permille;
    shape[LIMITER] = kernel->occupancy_limiter;
}

static bool write_occupancy(struct mprof_job *job, struct mprof_sink *sink,
                            struct mprof_error *error)
{
    static const struct mprof_report_column columns[] = {
        {"name", MPROF_CELL_TEXT},           {"occupancy_percent", MPROF_CELL_PERCENT},
        {"limiter", MPROF_CELL_TEXT},        {"calls", MPROF_CELL_INTEGER},
        {"time_ns", MPROF_CELL_NANOSECONDS}, {"block_threads", MPROF_CELL_INTEGER},
        {"registers", MPROF_CELL_INTEGER},   {"shared_bytes", MPROF_CELL_BYTES},
    };
    struct mprof_totals shapes = {0};
    struct mprof_scan scan = mprof_scan_with_progress(
        job, MPROF_TABLE_KERNELS,
        "start end name block_x block_y block_z static_shared_bytes dynamic_shared_bytes "
        "registers occupancy_permille occupancy_limiter");

    for (const struct mprof_kernel_row *kernel; (kernel = mprof_scan_advance(&scan));)
        add_launch(&shapes, kernel);
    mprof_totals_sort_by_time(&shapes);
    sink->begin(sink, columns, MPROF_COUNT(columns));
    MPROF_EACH (shape, &shapes) {
        const struct mprof_cell cells[] = {
            MPROF_TEXT(mprof_job_string(job, shape->key.name)),
            MPROF_NUMBER_IF(shape->extra[LIMITER], (double)shape->extra[PERMILLE] / 10),
            MPROF_TEXT(limiter_name(shape->extra[LIMITER])),
            MPROF_INTEGER(shape->calls),
            MPROF_INTEGER(shape->time_ns),
            MPROF_INTEGER(shape->extra[THREADS]),
            MPROF_INTEGER(shape->extra[REGISTERS]),
            MPROF_INTEGER(shape->key.place),
        };
        sink->row(sink, cells);
    }
    mprof_totals_free(&shapes);
    return mprof_scan_finish(&scan, error);
}

enum {
    SUM,
    LEAST,
    MOST
};

/* By rank, kernel, GPU and metric, in that order; the metric is in `kind`. */
static bool sum_metrics(struct mprof_job *job, struct mprof_totals *totals,
                        struct mprof_error *error)
{
    struct mprof_scan scan =
        mprof_scan_with_progress(job, MPROF_TABLE_KERNEL_METRICS, "value rank gpu name metric");

    for (const struct mprof_kernel_metric_row *row; (row = mprof_scan_advance(&scan));) {
        if (!isfinite(row->value))
            continue;
        struct mprof_total_key key = {row->rank, row->name, row->gpu, row->metric, 0};
        struct mprof_total *total = mprof_totals_at(totals, key);
        bool first = !total->calls++;
        total->reals[SUM] += row->value;
        total->reals[LEAST] = first ? row->value : fmin(total->reals[LEAST], row->value);
        total->reals[MOST] = first ? row->value : fmax(total->reals[MOST], row->value);
    }
    mprof_totals_sort_by_key(totals);
    return mprof_scan_finish(&scan, error);
}

static double mean_of(const struct mprof_total *metric)
{
    return metric->reals[SUM] / (double)metric->calls;
}

static bool write_metrics(struct mprof_job *job, struct mprof_sink *sink, struct mprof_error *error)
{
    static const struct mprof_report_column columns[] = {
        {"rank", MPROF_CELL_INTEGER}, {"gpu", MPROF_CELL_INTEGER},   {"name", MPROF_CELL_TEXT},
        {"metric", MPROF_CELL_TEXT},  {"calls", MPROF_CELL_INTEGER}, {"mean", MPROF_CELL_REAL},
        {"min", MPROF_CELL_REAL},     {"max", MPROF_CELL_REAL},
    };
    struct mprof_totals metrics = {0};
    bool read = sum_metrics(job, &metrics, error);

    sink->begin(sink, columns, MPROF_COUNT(columns));
    MPROF_EACH (metric, &metrics) {
        const struct mprof_cell cells[] = {
            MPROF_INTEGER(metric->key.rank),
            mprof_gpu_cell(job, metric->key.place),
            MPROF_TEXT(mprof_job_string(job, metric->key.name)),
            MPROF_TEXT(mprof_job_string(job, metric->key.kind)),
            MPROF_INTEGER(metric->calls),
            MPROF_NUMBER(mean_of(metric)),
            MPROF_NUMBER(metric->reals[LEAST]),
            MPROF_NUMBER(metric->reals[MOST]),
        };
        sink->row(sink, cells);
    }
    mprof_totals_free(&metrics);
    return read;
}

/* One kernel's metrics. */
struct measured {
    const struct mprof_total *items;
    size_t count;
};

/* Not a number, which a sink shows as absent, if it was not measured. */
static double mean_named(const struct mprof_job *job, struct measured kernel, const char *name)
{
    MPROF_EACH (metric, &kernel) {
        if (!strcmp(mprof_job_string(job, metric->key.kind), name))
            return mean_of(metric);
    }
    return NAN;
}

static const char *verdict(double compute, double memory)
{
    if (isnan(compute) || isnan(memory))
        return "";
    if (fmax(compute, memory) < LATENCY_BOUND_PERCENT)
        return "latency";
    return compute > memory ? "compute" : "memory";
}

static void write_kernel(const struct mprof_job *job, struct measured kernel,
                         struct mprof_sink *sink)
{
    double compute = mean_named(job, kernel, MPROF_METRIC_COMPUTE);
    double memory = mean_named(job, kernel, MPROF_METRIC_MEMORY);
    double duration_ns = mean_named(job, kernel, MPROF_METRIC_DURATION);
    bool timed = duration_ns >= 0 && duration_ns < 1e18;
    const struct mprof_cell cells[] = {
        MPROF_INTEGER(kernel.items->key.rank),
        mprof_gpu_cell(job, kernel.items->key.place),
        MPROF_TEXT(mprof_job_string(job, kernel.items->key.name)),
        MPROF_TEXT(verdict(compute, memory)),
        MPROF_NUMBER(compute),
        MPROF_NUMBER(memory),
        MPROF_NUMBER(mean_named(job, kernel, MPROF_METRIC_OCCUPANCY)),
        MPROF_NUMBER(mean_named(job, kernel, MPROF_METRIC_DRAM)),
        MPROF_INTEGER(kernel.items->calls),
        MPROF_INTEGER_IF(timed, timed ? llround(duration_ns) : 0),
    };
    sink->row(sink, cells);
}

static bool same_kernel(const struct mprof_total_key *a, const struct mprof_total_key *b)
{
    return a->rank == b->rank && a->name == b->name && a->place == b->place;
}

static bool write_sol(struct mprof_job *job, struct mprof_sink *sink, struct mprof_error *error)
{
    static const struct mprof_report_column columns[] = {
        {"rank", MPROF_CELL_INTEGER},
        {"gpu", MPROF_CELL_INTEGER},
        {"name", MPROF_CELL_TEXT},
        {"bound", MPROF_CELL_TEXT},
        {"compute_percent", MPROF_CELL_PERCENT},
        {"memory_percent", MPROF_CELL_PERCENT},
        {"occupancy_percent", MPROF_CELL_PERCENT},
        {"dram_percent", MPROF_CELL_PERCENT},
        {"calls", MPROF_CELL_INTEGER},
        {"mean_ns", MPROF_CELL_NANOSECONDS},
    };
    struct mprof_totals metrics = {0};
    bool read = sum_metrics(job, &metrics, error);

    sink->begin(sink, columns, MPROF_COUNT(columns));
    for (size_t first = 0, end = 0; first < metrics.count; first = end) {
        while (end < metrics.count &&
               same_kernel(&metrics.items[first].key, &metrics.items[end].key))
            end++;
        write_kernel(job, (struct measured){&metrics.items[first], end - first}, sink);
    }
    mprof_totals_free(&metrics);
    return read;
}

const struct mprof_report mprof_occupancy_report = {
    "occupancy", "each kernel's theoretical occupancy, and what limits it", write_occupancy};
const struct mprof_report mprof_sol_report = {
    "sol", "speed of light and its verdict, after mprof --metrics sol", write_sol};
const struct mprof_report mprof_metrics_report = {
    "metrics", "every hardware metric that mprof --metrics read", write_metrics};
