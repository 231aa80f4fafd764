#include "tools/bench/run/usage.h"

#include "tools/harness/files.h"

#include <stdlib.h>

static double read_counter(const struct trial *trial, const char *file, const char *label)
{
    struct buffer path = {0}, text = {0};
    buffer_printf(&path, "/proc/%d/%s", trial->server->pid, file);
    const char *line = files_read((char *)path.data, &text) ? strstr((char *)text.data, label) : NULL;
    if (!line)
        trial_fail(trial, "can't read %s in %s", label, (char *)path.data);
    double value = strtod(line + strlen(label), NULL);
    buffer_free(&path);
    buffer_free(&text);
    return value;
}

double usage_resident_bytes(const struct trial *trial)
{
    return read_counter(trial, "status", "VmRSS:") * KIB;
}

double usage_peak_bytes(const struct trial *trial)
{
    return read_counter(trial, "status", "VmHWM:") * KIB;
}

void usage_reset_peak(const struct trial *trial)
{
    struct buffer path = {0};
    buffer_printf(&path, "/proc/%d/clear_refs", trial->server->pid);
    if (!files_write((char *)path.data, SLICE("5")))
        trial_fail(trial, "can't write %s", (char *)path.data);
    buffer_free(&path);
}

struct written usage_written(const struct trial *trial)
{
    return (struct written){read_counter(trial, "io", "wchar:"), read_counter(trial, "io", "write_bytes:")};
}
