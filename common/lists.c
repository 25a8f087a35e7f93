#include "common/lists.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t\r\n"

struct span {
    int32_t first, last;
};

struct device_entry {
    const char *host; /* NULL for any */
    size_t host_length;
    const char *uuid_prefix; /* NULL for indices */
    struct span indices;
};

bool mprof_list_next(const char **list, char entry[MPROF_LIST_ENTRY_BYTES])
{
    const char *start = *list + strspn(*list, BLANKS ",");
    size_t length = strcspn(start, ",");
    *list = start + length;
    while (length > 0 && strchr(BLANKS, start[length - 1]))
        length--;
    if (length < MPROF_LIST_ENTRY_BYTES)
        snprintf(entry, MPROF_LIST_ENTRY_BYTES, "%.*s", (int)length, start);
    else
        snprintf(entry, MPROF_LIST_ENTRY_BYTES, "%.*s...", MPROF_LIST_ENTRY_BYTES - 4, start);
    return length > 0;
}

static bool parse_number(const char **text, int32_t *number)
{
    const char *digits = *text + strspn(*text, BLANKS);
    char *end;
    long long value = strtoll(digits, &end, 10);
    if (!isdigit((unsigned char)*digits) || value > INT32_MAX)
        return false;
    *number = (int32_t)value;
    *text = end + strspn(end, BLANKS);
    return true;
}

static bool parse_span(const char *text, struct span *span)
{
    if (!parse_number(&text, &span->first))
        return false;
    span->last = span->first;
    if (*text == '-') {
        text++;
        if (!parse_number(&text, &span->last))
            return false;
    }
    return !*text && span->first <= span->last;
}

static bool span_has(struct span span, int32_t number)
{
    return span.first <= number && number <= span.last;
}

bool mprof_rank_list_check(const char *list, struct mprof_error *error)
{
    char entry[MPROF_LIST_ENTRY_BYTES];
    struct span span;
    bool any = false;
    for (; mprof_list_next(&list, entry); any = true)
        if (!parse_span(entry, &span))
            return MPROF_FAIL(error, "'%s' is not a rank or a rising range, as in 0,4-7", entry);
    return any || MPROF_FAIL(error, "the list of ranks is empty");
}

bool mprof_rank_list_has(const char *list, int32_t rank)
{
    char entry[MPROF_LIST_ENTRY_BYTES];
    struct span span;
    while (mprof_list_next(&list, entry))
        if (parse_span(entry, &span) && span_has(span, rank))
            return true;
    return false;
}

static bool is_uuid_prefix(const char *text)
{
    bool is_mig = strncasecmp(text, "MIG-", 4) == 0;
    if (!is_mig && strncasecmp(text, "GPU-", 4) != 0)
        return false;
    /* Drivers before R470 name an instance MIG-GPU-UUID/INSTANCE/INSTANCE. */
    const char *digits = text + (is_mig && strncasecmp(text + 4, "GPU-", 4) == 0 ? 8 : 4);
    return *digits && !digits[strspn(digits, "0123456789abcdefABCDEF-/")];
}

static bool parse_device(const char *text, struct device_entry *device)
{
    *device = (struct device_entry){0};
    const char *colon = strrchr(text, ':');
    if (colon) {
        device->host = text;
        device->host_length = strcspn(text, BLANKS ":");
        const char *after_host = text + device->host_length;
        if (device->host_length == 0 || after_host + strspn(after_host, BLANKS) != colon)
            return false;
        return parse_span(colon + 1, &device->indices);
    }
    if (is_uuid_prefix(text))
        device->uuid_prefix = text;
    return device->uuid_prefix || parse_span(text, &device->indices);
}

/* `node1` and `node1.cluster` name the same host. */
static bool host_matches(const struct device_entry *entry, const char *host)
{
    size_t length = strlen(host);
    if (length >= entry->host_length)
        return strncasecmp(host, entry->host, entry->host_length) == 0 &&
               strchr(".", host[entry->host_length]);
    return strncasecmp(host, entry->host, length) == 0 && entry->host[length] == '.';
}

static bool selects(const char *text, const struct mprof_device_identity *device)
{
    struct device_entry entry;
    if (!parse_device(text, &entry))
        return false;
    if (entry.uuid_prefix)
        return strncasecmp(device->uuid, entry.uuid_prefix, strlen(entry.uuid_prefix)) == 0;
    return span_has(entry.indices, device->index) &&
           (!entry.host || host_matches(&entry, device->host));
}

bool mprof_device_list_check(const char *list, struct mprof_error *error)
{
    char entry[MPROF_LIST_ENTRY_BYTES];
    struct device_entry device;
    bool any = false;
    for (; mprof_list_next(&list, entry); any = true)
        if (!parse_device(entry, &device))
            return MPROF_FAIL(error,
                              "'%s' is not a GPU: give an index, a rising range, HOST:INDEX, or "
                              "the start of a GPU- or MIG- UUID",
                              entry);
    return any || MPROF_FAIL(error, "the list of GPUs is empty");
}

bool mprof_device_list_has(const char *list, const struct mprof_device_identity *device)
{
    char entry[MPROF_LIST_ENTRY_BYTES];
    while (mprof_list_next(&list, entry))
        if (selects(entry, device))
            return true;
    return false;
}

bool mprof_device_list_resolve(const char *list, const struct mprof_device_identity *devices,
                               size_t count, bool must_match, struct mprof_error *error)
{
    char entry[MPROF_LIST_ENTRY_BYTES];
    while (mprof_list_next(&list, entry)) {
        const struct mprof_device_identity *found = NULL;
        for (size_t i = 0; i < count; i++) {
            if (!selects(entry, &devices[i]))
                continue;
            if (found && is_uuid_prefix(entry) && strcasecmp(found->uuid, devices[i].uuid) != 0)
                return MPROF_FAIL(error, "'%s' is ambiguous: it starts both %s and %s", entry,
                                  found->uuid, devices[i].uuid);
            found = &devices[i];
        }
        if (!found && must_match)
            return MPROF_FAIL(error, "'%s' matches no GPU", entry);
    }
    return true;
}
