/* The summary on one screen. All its tables share one grid, so that the eye can run down it. */
#include "common/name_pattern.h"
#include "merge/report/escape.h"
#include "merge/report/names.h"
#include "merge/report/summary.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
    WIDEST = 100,
    INDENT = 2,
    FIELD = 9, /* a number with the space before it */
    FIELDS = 5,
    SHARE = 7,
    BAR = 8,
    NARROWEST_NAME = 16,
    USUAL_NAME = 17, /* fits most MPI functions and GPUs */
    KERNEL_NAME = 32,
    TOP_FINDINGS = 3,
    TOP_ROWS = 5,
    MOST_GPUS = 8,
};

struct page {
    struct mprof_text *out;
    struct mprof_terminal terminal;
    bool one_rank; /* so there is nothing to compare */
    size_t left_width, fields;
    size_t name_width;         /* in this table; a bar takes the rest of the left */
    struct mprof_text line;    /* being worded; not escaped */
    struct mprof_text escaped; /* scratch */
};

static void set_style(struct page *page, enum mprof_style style)
{
    mprof_text_add(page->out, mprof_style(&page->terminal, style));
}

/* Escapes the line, and empties it. */
static const char *take_line(struct page *page)
{
    page->escaped.length = 0;
    mprof_escape_terminal(&page->escaped, mprof_text_string(&page->line));
    page->line.length = 0;
    return mprof_text_string(&page->escaped);
}

static void put_paragraph(struct page *page, const char *label, enum mprof_style style)
{
    mprof_text_add(page->out, label);
    set_style(page, style);
    mprof_add_paragraph(page->out, take_line(page), strlen(label), page->terminal.width);
    set_style(page, MPROF_STYLE_PLAIN);
}

static void put_heading(struct page *page, const char *heading, enum mprof_style style)
{
    mprof_text_add_char(page->out, '\n');
    mprof_text_add(&page->line, heading);
    put_paragraph(page, "", style);
}

static void put_name(struct page *page, size_t width)
{
    mprof_text_add_spaces(page->out, width - mprof_add_cut(page->out, take_line(page), width));
}

static void put_fields(struct page *page, const char *const fields[FIELDS])
{
    size_t count = page->fields;

    while (count && !*fields[count - 1])
        count--;
    for (size_t i = 0; i < count; i++)
        mprof_text_printf(page->out, " %*s", FIELD - 1, fields[i]);
}

/* The title is in the line. Bars are drawn if they leave names the room they want. */
static void put_table_heading(struct page *page, size_t wanted, const char *share,
                              const char *const fields[FIELDS])
{
    page->name_width = page->left_width - (page->left_width > wanted + BAR ? BAR + 1 : 0);
    mprof_text_add_char(page->out, '\n');
    set_style(page, MPROF_STYLE_HEADING);
    put_name(page, INDENT + page->left_width);
    set_style(page, MPROF_STYLE_PLAIN);
    set_style(page, MPROF_STYLE_FAINT);
    mprof_text_printf(page->out, "%*s", SHARE, share);
    put_fields(page, fields);
    set_style(page, MPROF_STYLE_PLAIN);
    mprof_text_add_char(page->out, '\n');
}

static const char *bar_cell(const struct page *page, double eighths)
{
    static const char *const blocks[] = {" ",      "\u258f", "\u258e", "\u258d", "\u258c",
                                         "\u258b", "\u258a", "\u2589", "\u2588"};

    if (!page->terminal.unicode)
        return eighths >= 4 ? "#" : " ";
    return blocks[eighths >= 8 ? 8 : eighths > 0 ? lround(eighths) : 0];
}

static void put_bar(struct page *page, double percent)
{
    if (page->name_width == page->left_width)
        return;
    mprof_text_add_char(page->out, ' ');
    set_style(page, MPROF_STYLE_ACCENT);
    for (int i = 0; i < BAR; i++)
        mprof_text_add(page->out, bar_cell(page, 8 * (percent * BAR / 100 - i)));
    set_style(page, MPROF_STYLE_PLAIN);
}

/* The name is in the line. */
static void put_row(struct page *page, double percent, const char *const fields[FIELDS])
{
    mprof_text_add_spaces(page->out, INDENT);
    put_name(page, page->name_width);
    put_bar(page, percent);
    mprof_text_printf(page->out, "%*s", SHARE, mprof_show_percent(percent).text);
    put_fields(page, fields);
    mprof_text_add_char(page->out, '\n');
}

static void put_title(struct page *page, const struct mprof_summary *summary)
{
    const struct mprof_job *job = summary->job;
    struct mprof_text *line = &page->line;

    if (summary->recorded_ranks < job->ranks.count)
        mprof_text_printf(line, "%zu of ", summary->recorded_ranks);
    mprof_text_printf(line, "%zu rank%s on %zu host%s", job->ranks.count,
                      mprof_plural(job->ranks.count), summary->hosts, mprof_plural(summary->hosts));
    if (job->gpus.count)
        mprof_text_printf(line, " and %zu GPU%s", job->gpus.count, mprof_plural(job->gpus.count));
    mprof_text_printf(line, ", %s", mprof_show_duration(job->end_ns - job->start_ns).text);
    if (*summary->command) {
        /* The program's folder would push its name and arguments off the line. */
        const char *slash = memrchr(summary->command, '/', strcspn(summary->command, " "));
        mprof_text_printf(line, ": %s", slash ? slash + 1 : summary->command);
    }
    set_style(page, MPROF_STYLE_HEADING);
    mprof_add_cut(page->out, take_line(page), page->terminal.width);
    set_style(page, MPROF_STYLE_PLAIN);
    mprof_text_add_char(page->out, '\n');
}

static void put_diagnosis(struct page *page, const struct mprof_diagnosis *diagnosis)
{
    if (!diagnosis->lines.count)
        return;
    if (diagnosis->deadlock)
        put_heading(page, "Deadlock", MPROF_STYLE_ALARM);
    else
        put_heading(page, diagnosis->live ? "Where the ranks are now" : "Where the ranks stopped",
                    MPROF_STYLE_HEADING);
    MPROF_EACH (line, &diagnosis->lines) {
        mprof_text_add(&page->line, *line);
        mprof_text_add_spaces(page->out, INDENT);
        /* Later lines hang; the first is that much shorter than it could be. */
        mprof_add_paragraph(page->out, take_line(page), INDENT + INDENT, page->terminal.width);
    }
}

static void put_findings(struct page *page, const struct mprof_findings *findings, bool stuck)
{
    size_t count = findings->ranked.count;

    if (stuck && !count)
        return;

    put_heading(page, "Findings", MPROF_STYLE_HEADING);
    for (size_t i = 0; i < count && i < TOP_FINDINGS; i++) {
        const struct mprof_finding *finding = &findings->ranked.items[i];
        char number[] = {' ', ' ', (char)('1' + i), '.', ' ', '\0'};

        mprof_text_add(&page->line, finding->sentence);
        put_paragraph(page, number, MPROF_STYLE_ACCENT);
        mprof_text_add(&page->line, finding->evidence);
        mprof_text_separate(&page->line, " ");
        mprof_text_add(&page->line, finding->advice);
        put_paragraph(page, "     ", MPROF_STYLE_PLAIN);
    }
    if (!count)
        mprof_text_add(&page->line, "Nothing stands out. ");
    if (count > TOP_FINDINGS)
        mprof_text_printf(&page->line, "%zu more: --report findings. ", count - TOP_FINDINGS);
    mprof_text_add(&page->line, findings->caveat);
    if (page->line.length && !*findings->caveat)
        page->line.length--;
    if (page->line.length)
        put_paragraph(page, "  ", count ? MPROF_STYLE_FAINT : MPROF_STYLE_PLAIN);
}

/* Without the return type and parameters; if still too long, with the function's name alone. */
static void add_short_name(struct mprof_text *line, const char *name, size_t width)
{
    struct mprof_name_part part = mprof_qualified_name(name);

    if ((size_t)part.length > width && mprof_function_name(name).length) {
        const char *end = part.text + part.length;
        part.text = mprof_function_name(name).text;
        part.length = (int)(end - part.text);
    }
    if (part.length > 0)
        mprof_text_add_bytes(line, part.text, (size_t)part.length);
    else
        mprof_text_add(line, name);
}

static size_t longest_name(const struct mprof_spreads *spreads)
{
    size_t longest = USUAL_NAME;

    for (size_t i = 0; i < spreads->count && i < TOP_ROWS; i++) {
        if (strlen(spreads->items[i].name) > longest)
            longest = strlen(spreads->items[i].name);
    }
    return longest;
}

/* The name is in the line. */
static void put_spread(struct page *page, const struct mprof_spread *spread)
{
    struct mprof_shown calls = mprof_show_count(spread->calls), rank;
    struct mprof_shown mean = mprof_show_duration(spread->mean_ns), each = {""};

    snprintf(rank.text, sizeof(rank.text), "%" PRId32, spread->max_rank);
    if (spread->calls)
        each = mprof_show_duration((int64_t)((uint64_t)spread->total_ns / spread->calls));
    else
        calls.text[0] = '\0';
    if (page->one_rank)
        put_row(page, spread->percent,
                (const char *const[]){mean.text, calls.text, each.text, "", ""});
    else
        put_row(page, spread->percent,
                (const char *const[]){mprof_show_duration(spread->min_ns).text, mean.text,
                                      mprof_show_duration(spread->max_ns).text, rank.text,
                                      calls.text});
}

static void put_spreads(struct page *page, const char *title, const struct mprof_spreads *spreads,
                        bool are_kernels)
{
    if (!spreads->count)
        return;
    const char *calls = spreads->items[0].calls ? "calls" : "";
    const char *const of_one[] = {"time", calls, *calls ? "each" : "", "", ""};
    const char *const of_many[] = {"min", "mean", "max", "on rank", calls};

    mprof_text_add(&page->line, title);
    if (spreads->count > TOP_ROWS)
        mprof_text_printf(&page->line, " (%d of %zu)", TOP_ROWS, spreads->count);
    put_table_heading(page, are_kernels ? KERNEL_NAME : longest_name(spreads),
                      are_kernels ? "of all" : "of run", page->one_rank ? of_one : of_many);
    for (size_t i = 0; i < spreads->count && i < TOP_ROWS; i++) {
        if (are_kernels)
            add_short_name(&page->line, spreads->items[i].name, page->name_width);
        else
            mprof_text_add(&page->line, spreads->items[i].name);
        put_spread(page, &spreads->items[i]);
    }
}

static void put_gpu(struct page *page, const struct mprof_summary *summary, size_t position)
{
    const struct mprof_job *job = summary->job;
    const struct mprof_gpu_row *gpu = &job->gpus.items[position];
    const struct mprof_gpu_time *time = &summary->gpu_times[position];
    struct mprof_rank_set ranks = mprof_ranks_of_gpu(job, gpu->id);
    struct mprof_text list = {0}, cut = {0};
    int64_t run_ns = job->end_ns - job->start_ns;

    mprof_add_rank_list(&list, &ranks);
    mprof_add_cut(&cut, mprof_text_string(&list), FIELD - 1);
    mprof_add_gpu_label(&page->line, job, gpu);
    if (page->line.length > page->name_width) {
        /* The host's name may be long, and its end tells GPUs apart. */
        struct mprof_text tail = {0};
        mprof_add_tail(&tail, take_line(page), page->name_width);
        mprof_text_add(&page->line, mprof_text_string(&tail));
        free(tail.data);
    }
    put_row(page, mprof_percent(time->busy_ns, run_ns),
            (const char *const[]){mprof_show_duration(time->kernel_ns).text,
                                  mprof_show_duration(time->work_ns[MPROF_WORK_MEMCPY]).text,
                                  mprof_show_duration(run_ns - time->busy_ns).text,
                                  mprof_text_string(&cut), ""});
    free(ranks.items);
    free(list.data);
    free(cut.data);
}

static void put_sharing(struct page *page, const struct mprof_job *job)
{
    size_t shared = 0;

    MPROF_EACH (gpu, &job->gpus) {
        struct mprof_rank_set ranks = mprof_ranks_of_gpu(job, gpu->id);
        if (ranks.count > 1 && !shared++) {
            mprof_add_gpu_label(&page->line, job, gpu);
            mprof_text_add(&page->line, " is shared by ");
            mprof_add_rank_phrase(&page->line, &ranks);
        }
        free(ranks.items);
    }
    if (shared > 1)
        mprof_text_printf(&page->line, "; in all, %zu GPUs are shared", shared);
    if (shared)
        put_paragraph(page, "  ", MPROF_STYLE_WARNING);
}

static int compare_busy_times(const void *left, const void *right, void *times)
{
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    const struct mprof_gpu_time *time = times;

    if (time[a].busy_ns != time[b].busy_ns)
        return time[a].busy_ns < time[b].busy_ns ? 1 : -1;
    return (a > b) - (a < b);
}

static void put_gpus(struct page *page, const struct mprof_summary *summary)
{
    size_t count = summary->job->gpus.count;
    bool all = count <= MOST_GPUS;

    if (!count)
        return;
    size_t *order = mprof_gpus_by_place(summary->job);
    if (!all)
        qsort_r(order, count, sizeof(*order), compare_busy_times, summary->gpu_times);
    mprof_text_add(&page->line, all ? "GPUs" : "GPUs (top, median, bottom)");
    put_table_heading(page, USUAL_NAME, "busy",
                      (const char *const[]){"kernels", "copies", "idle", "ranks", ""});
    for (size_t i = 0; i < count; i++) {
        if (all || i < 2 || i == count / 2 || i >= count - 2)
            put_gpu(page, summary, order[i]);
    }
    put_sharing(page, summary->job);
    free(order);
}

static void put_clocks(struct page *page, struct mprof_summary *summary)
{
    struct mprof_text *line = &page->line;

    if (summary->unaligned_ranks.count) {
        mprof_text_add(line, "error unknown: ");
        mprof_add_rank_phrase(line, &summary->unaligned_ranks);
        mprof_text_add(line, " aligned by wall clock only");
    }
    if (summary->clock_error_ns)
        mprof_text_printf(line, "%swithin %s, assuming steady drift between measurements",
                          line->length ? "; the others " : "",
                          mprof_show_duration(summary->clock_error_ns).text);
    if (!line->length)
        mprof_text_add(line, "one clock for all ranks, so no error");
    if (summary->clock_repairs)
        mprof_text_printf(line, "; %" PRIu64 " repair%s beyond the fit", summary->clock_repairs,
                          mprof_plural(summary->clock_repairs));
    put_paragraph(page, "Clocks    ", MPROF_STYLE_PLAIN);
}

static void put_quality(struct page *page, struct mprof_summary *summary)
{
    const struct mprof_spread *overhead = &summary->overhead;
    uint64_t unmatched = summary->unmatched.sends + summary->unmatched.receives;

    mprof_text_add_char(page->out, '\n');
    if (!page->one_rank)
        put_clocks(page, summary);
    if (summary->messages || unmatched) {
        mprof_text_printf(&page->line, "%" PRIu64 " matched, %" PRIu64 " unmatched",
                          summary->messages, unmatched);
        put_paragraph(page, "Messages  ", unmatched ? MPROF_STYLE_WARNING : MPROF_STYLE_PLAIN);
    }
    if (overhead->total_ns)
        mprof_text_printf(&page->line, "mprof held ranks up for %s at most (%s of the time); ",
                          mprof_show_duration(overhead->max_ns).text,
                          mprof_show_percent(overhead->percent).text);
    else
        mprof_text_add(&page->line, "no rank waited for mprof; ");
    mprof_text_printf(&page->line, "%" PRIu64 " record%s lost", summary->lost_records,
                      mprof_plural(summary->lost_records));
    put_paragraph(page, "Overhead  ",
                  summary->lost_records ? MPROF_STYLE_WARNING : MPROF_STYLE_PLAIN);
}

/* As the screen narrows, names get shorter, and then the last numbers go. */
static void choose_grid(struct page *page)
{
    size_t *width = &page->terminal.width;

    if (!*width || *width > WIDEST)
        *width = WIDEST;
    size_t room = *width - INDENT - SHARE;
    page->fields = page->one_rank ? FIELDS - 1 : FIELDS;
    while (room < NARROWEST_NAME + page->fields * FIELD)
        page->fields--;
    page->left_width = room - page->fields * FIELD;
}

void mprof_add_summary(struct mprof_text *out, struct mprof_summary *summary,
                       const struct mprof_terminal *terminal)
{
    struct page page = {
        .out = out, .terminal = *terminal, .one_rank = summary->recorded_ranks == 1};

    choose_grid(&page);
    put_title(&page, summary);
    put_diagnosis(&page, &summary->diagnosis);
    put_findings(&page, summary->findings, summary->diagnosis.lines.count > 0);
    put_spreads(&page, page.one_rank ? "Where the time went" : "Where a rank's time went",
                &summary->time, false);
    put_spreads(&page, "Top MPI calls", &summary->mpi, false);
    put_spreads(&page, "Top kernels", &summary->kernels, true);
    put_gpus(&page, summary);
    put_quality(&page, summary);
    free(page.line.data);
    free(page.escaped.data);
}
