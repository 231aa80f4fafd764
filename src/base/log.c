#include "base/log.h"

#include "base/clock.h"
#include "base/time_units.h"
#include "base/utf8.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    MESSAGE_SIZE = 4096,
    ESCAPE_SIZE = 4
};

static char log_path[PATH_MAX];

static bool follow_log_path(void)
{
    struct stat named, current;
    if (stat(log_path, &named) == 0 && fstat(STDERR_FILENO, &current) == 0 &&
        named.st_dev == current.st_dev && named.st_ino == current.st_ino)
        return true;
    int fd = open(log_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0640);
    bool opened = fd >= 0 && dup2(fd, STDERR_FILENO) >= 0;
    if (fd >= 0 && fd != STDERR_FILENO)
        close(fd);
    return opened;
}

void log_to_file(const char *path)
{
    snprintf(log_path, sizeof log_path, "%s", path);
    if (!follow_log_path())
        log_warning("Cannot open the log file %s (%s); logging to standard error", path, strerror(errno));
}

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
    struct tm fields;
    char moment[sizeof "YYYY-MM-DDThh:mm:ss"] = "";
    if (gmtime_r(&seconds, &fields))
        strftime(moment, sizeof moment, "%FT%T", &fields);
    if (log_path[0])
        follow_log_path();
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
