#include "tools/bench/report/machine.h"

#include "tools/harness/files.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>
#include <unistd.h>

/* Empty if the file can't be read. The text lasts until `content` is used again. */
static const char *read_text(const char *path, struct buffer *content)
{
    content->size = 0;
    return files_read(path, content) ? (const char *)content->data : "";
}

/* Appends what follows the first `sign` after `label`, up to one of the `ends`. */
static void append_field(const char *text, const char *label, const char *sign, const char *ends,
                         struct buffer *out)
{
    const char *line = strstr(text, label), *field = line ? strstr(line, sign) : NULL;
    field = field ? field + strlen(sign) : "unknown";
    buffer_printf(out, "%.*s", (int)strcspn(field, ends), field);
}

static void append_processors(const char *cpuinfo, struct buffer *out)
{
    buffer_printf(out, "a %smachine with %ld cores (", strstr(cpuinfo, " hypervisor") ? "virtual " : "",
                  sysconf(_SC_NPROCESSORS_ONLN));
    append_field(cpuinfo, "model name", ": ", "\n", out);
    buffer_printf(out, "%s)",
                  strstr(cpuinfo, " avx512f") ? ", AVX-512"
                  : strstr(cpuinfo, " avx2")  ? ", AVX2"
                                              : "");
}

static void append_file_system(const char *mountinfo, const char *directory, struct buffer *out)
{
    struct stat status;
    dev_t device = stat(directory, &status) == 0 ? status.st_dev : 0;
    struct buffer label = {0};
    buffer_printf(&label, " %u:%u ", major(device), minor(device));
    append_field(mountinfo, (const char *)label.data, " - ", " ", out);
    buffer_free(&label);
}

char *machine_describe(const char *directory)
{
    struct buffer out = {0}, file = {0};
    append_processors(read_text("/proc/cpuinfo", &file), &out);
    buffer_printf(&out, " and %.0f GiB of memory, running ",
                  (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE) / GIB);
    append_field(read_text("/etc/os-release", &file), "PRETTY_NAME", "\"", "\"\n", &out);
    struct utsname system;
    if (uname(&system) == 0)
        buffer_printf(&out, " on Linux %.*s", (int)strspn(system.release, "0123456789."), system.release);
    buffer_printf(&out, ". The file system is ");
    append_file_system(read_text("/proc/self/mountinfo", &file), directory, &out);
    buffer_free(&file);
    return (char *)out.data;
}
