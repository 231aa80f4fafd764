#include "base/log.h"

#include "base/clock.h"
#include "base/time_units.h"
#include "base/utf8.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

enum {
    MESSAGE_SIZE = 4096,
    ESCAPE_SIZE = 4
};

/* Allocates nothing, as it also reports that memory has run out. */
__attribute__((format(printf, 2, 0))) static void log_line(const char *level, const char *format,
                                                           va_list arguments)
{
    char message[MESSAGE_SIZE];
    char escaped[ESCAPE_SIZE * MESSAGE_SIZE];
    vsnprintf(message, sizeof message, format, arguments);
    char *end = escaped;
    for (struct slice rest = slice_of_text(message); rest.size;) {
        size_t size = utf8_printable_size(rest);
        if (size)
            end = mempcpy(end, rest.data, size);
        else
            end += snprintf(end, ESCAPE_SIZE + 1, "\\x%02x", rest.data[size++]);
        rest = slice_of(rest.data + size, rest.size - size);
    }
    *end = '\0';

    int64_t now_ms = clock_wall_ms(&system_clock);
    time_t seconds = now_ms / MS_PER_SECOND;
    struct tm parts;
    char moment[sizeof "YYYY-MM-DDThh:mm:ss"] = "";
    if (gmtime_r(&seconds, &parts))
        strftime(moment, sizeof moment, "%FT%T", &parts);
    fprintf(stderr, "%s.%03dZ %s%s\n", moment, (int)(now_ms % MS_PER_SECOND), level, escaped);
}

void log_notice(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_line("", format, arguments);
    va_end(arguments);
}

void log_warning(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_line("warning: ", format, arguments);
    va_end(arguments);
}
