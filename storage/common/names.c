#include "storage/common/names.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    DECIMAL = 10
};

PRINTF_LIKE(1) static struct name name_of(const char *format, ...)
{
    struct name name;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name.text, sizeof name.text, format, arguments);
    va_end(arguments);
    return name;
}

struct name name_of_segment(uint64_t file_set, uint64_t number)
{
    return name_of("log-%" PRIu64 "-%010" PRIu64 ".wal", file_set, number);
}

struct name name_of_spare(uint64_t number)
{
    return name_of("spare-%" PRIu64, number);
}

struct name name_of_snapshots(uint64_t file_set)
{
    return name_of("snapshots-%" PRIu64 ".mdb", file_set);
}

struct name name_of_damaged_snapshots(uint64_t file_set, uint64_t number)
{
    return name_of("damaged-%" PRIu64 "-%" PRIu64 ".mdb", file_set, number);
}

struct name name_of_torn(uint64_t file_set, struct log_place place)
{
    return name_of("torn-%" PRIu64 "-%010" PRIu64 "-%" PRIu64, file_set, place.segment, place.offset);
}

struct name name_of_aside(uint64_t number)
{
    return name_of("diverged-%" PRIu64, number);
}

struct name name_in_aside(uint64_t number, const char *file)
{
    return name_of("%s/%s", name_of_aside(number).text, file);
}

static uint64_t last_number(const char *text)
{
    const char *dash = strrchr(text, '-');
    uint64_t number = dash ? strtoull(dash + 1, NULL, DECIMAL) : 0;
    return number <= INT64_MAX ? number : 0;
}

uint64_t name_parse_segment(const char *text, uint64_t file_set)
{
    uint64_t number = last_number(text);
    return strcmp(text, name_of_segment(file_set, number).text) == 0 ? number : 0;
}

uint64_t name_parse_spare(const char *text)
{
    uint64_t number = last_number(text);
    return strcmp(text, name_of_spare(number).text) == 0 ? number : 0;
}

uint64_t name_parse_aside(const char *text)
{
    uint64_t number = last_number(text);
    return strcmp(text, name_of_aside(number).text) == 0 ? number : 0;
}

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, 0) == 0;
}

bool name_is_ours(const char *text)
{
    return matches("log-*-*.wal", text) || matches("snapshots-*.mdb", text) || name_parse_spare(text) != 0;
}

bool name_is_of_redis(const char *text)
{
    return matches("*.rdb", text) || matches("*.aof", text) || matches("appendonly*", text);
}
