#include "tools/common/source/redis_files.h"

#include "base/memory.h"
#include "base/time_units.h"
#include "tools/common/cli.h"
#include "tools/common/source/aof_manifest_internal.h"
#include "tools/common/source/aof_reader_internal.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MANIFEST_NAMES "*.manifest"
#define INCREMENT_NAMES "*.[0-9]*.incr.aof"
#define PART_NAMES "*.[0-9]*.@(incr.aof|base.aof|base.rdb)"

enum {
    MANIFEST_SIZE_LIMIT = 1 << 20,
    OPENING_TRIES = 10,
};

/* Paths. */

struct paths {
    char **items;
    size_t count, capacity;
};

static void paths_free(struct paths *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        memory_free(paths->items[i]);
    memory_free(paths->items);
    *paths = (struct paths){0};
}

bool redis_file_is_named(const char *path, const char *pattern)
{
    return fnmatch(pattern, basename(path), FNM_EXTMATCH | FNM_PERIOD) == 0;
}

static char *directory_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? text_format("%.*s", (int)MAX(slash - path, 1), path) : text_format(".");
}

static char *shown(const char *path)
{
    struct buffer text = {0};
    buffer_append_escaped(&text, slice_of_text(path));
    return (char *)text.data;
}

/* Appends the matching entries, but not those that Redis has yet to finish. Returns an errno, or 0. */
static int list(const char *directory, const char *pattern, struct paths *paths)
{
    DIR *listing = opendir(directory);
    if (!listing)
        return errno;
    const char *slash = directory[strlen(directory) - 1] == '/' ? "" : "/";
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (!redis_file_is_named(entry->d_name, pattern) ||
            redis_file_is_named(entry->d_name, "@(temp-*|lost+found)"))
            continue;
        paths->items = memory_grow(paths->items, &paths->capacity, paths->count + 1, sizeof *paths->items);
        paths->items[paths->count++] = text_format("%s%s%s", directory, slash, entry->d_name);
    }
    closedir(listing);
    return 0;
}

/* Files. */

static enum status open_file(struct redis_file *file, const char *path, struct error *error)
{
    struct stat facts;
    *file = (struct redis_file){.path = shown(path), .stream = fopen(path, "rbe")};
    if (!file->stream || fstat(fileno(file->stream), &facts) != 0) {
        bool is_missing = errno == ENOENT;
        enum status status = error_system(error, errno, "cannot open %s", file->path);
        return is_missing ? STATUS_NOT_FOUND : status;
    }
    file->size = S_ISREG(facts.st_mode) ? (uint64_t)facts.st_size : AOF_SIZE_OF_PIPE;
    file->changed_ns = facts.st_mtim.tv_sec * NS_PER_SECOND + facts.st_mtim.tv_nsec;
    return STATUS_OK;
}

static void close_file(struct redis_file *file)
{
    if (file->stream)
        fclose(file->stream);
    memory_free(file->path);
    *file = (struct redis_file){0};
}

void redis_files_close(struct redis_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        close_file(&files->parts[i]);
    close_file(&files->newer_rdb);
    memory_free(files->parts);
    memory_free(files->manifest);
    memory_free(files->fragment_of);
    buffer_free(&files->manifest_text);
    *files = (struct redis_files){0};
}

static int64_t last_change_ns(const struct redis_files *files)
{
    int64_t changed_ns = 0;
    for (size_t i = 0; i < files->count; i++)
        changed_ns = MAX(changed_ns, files->parts[i].changed_ns);
    return changed_ns;
}

/* Manifests. */

/* Free both results even after a failure. */
static enum status read_manifest(const char *path, struct buffer *text, struct aof_manifest *manifest,
                                 struct error *error)
{
    struct redis_file file;
    *manifest = (struct aof_manifest){0};
    enum status status = open_file(&file, path, error) == STATUS_OK ? STATUS_OK : STATUS_IO;
    if (status == STATUS_OK) {
        text->size = fread(buffer_reserve(text, MANIFEST_SIZE_LIMIT), 1, MANIFEST_SIZE_LIMIT, file.stream);
        status = ferror(file.stream)  ? error_system(error, errno, "cannot read it")
                 : !feof(file.stream) ? error_set(error, STATUS_INVALID, "it is too large to be a manifest")
                                      : aof_manifest_parse(buffer_slice(text), manifest, error);
        if (status != STATUS_OK)
            status = error_wrap(error, status, "%s", file.path);
    }
    close_file(&file);
    return status;
}

static bool manifest_has_changed(const struct redis_files *files)
{
    struct buffer text = {0};
    struct aof_manifest manifest;
    struct error ignored;
    bool has_changed = read_manifest(files->manifest, &text, &manifest, &ignored) == STATUS_OK &&
                       !slice_equal(buffer_slice(&text), buffer_slice(&files->manifest_text));
    aof_manifest_free(&manifest);
    buffer_free(&text);
    return has_changed;
}

bool redis_files_have_grown(const struct redis_files *files)
{
    const struct redis_file *last = &files->parts[files->count - 1];
    struct stat facts;
    return (last->stream && fstat(fileno(last->stream), &facts) == 0 &&
            (uint64_t)facts.st_size > last->size) ||
           (files->manifest && manifest_has_changed(files));
}

/* Whether it is the manifest's own increment, has commands, and comes after all that are listed. */
static bool is_later_increment(const char *path, const char *manifest_path,
                               const struct aof_manifest *manifest)
{
    const char *name = basename(path), *manifest_name = basename(manifest_path);
    const char *extension = strrchr(manifest_name, '.');
    size_t stem = extension ? (size_t)(extension - manifest_name) + 1 : 0;
    struct stat facts;
    return stem > 0 && strncmp(name, manifest_name, stem) == 0 &&
           strtoll(name + stem, NULL, 10) > manifest->last_sequence && !aof_manifest_lists(manifest, name) &&
           stat(path, &facts) == 0 && facts.st_size > 0;
}

/* Redis lists an increment before it writes to it, so this manifest was cut short, or copied too early. */
static enum status check_unlisted(const struct redis_files *files, const struct aof_manifest *manifest,
                                  const char *directory, struct error *error)
{
    struct paths increments = {0};
    enum status status = STATUS_OK;
    list(directory, INCREMENT_NAMES, &increments);
    for (size_t i = 0; i < increments.count && status == STATUS_OK; i++) {
        if (!is_later_increment(increments.items[i], files->manifest, manifest) ||
            manifest_has_changed(files))
            continue;
        status =
            error_set(error, STATUS_INVALID,
                      "%s does not list %s, which may hold later writes. Add its line to the manifest, or "
                      "move it away",
                      files->manifest, cli_quote(slice_of_text(basename(increments.items[i]))).text);
        if (manifest->last_sequence > 0) {
            cli_note("warning: %s", error->text);
            status = STATUS_OK;
        }
    }
    paths_free(&increments);
    return status;
}

static enum status open_parts(struct redis_files *files, const char *path, bool *all_found,
                              struct error *error)
{
    struct aof_manifest manifest;
    char *directory = directory_of(path);
    files->manifest = text_format("%s", path);
    enum status status = read_manifest(path, &files->manifest_text, &manifest, error);
    files->parts = memory_zeroed(manifest.count + 1, sizeof *files->parts);
    *all_found = true;
    while (status == STATUS_OK && files->count < manifest.count) {
        char *part = text_format("%s/%s", directory, manifest.names[files->count]);
        status = open_file(&files->parts[files->count++], part, error);
        memory_free(part);
        *all_found &= status != STATUS_NOT_FOUND;
        status = status == STATUS_NOT_FOUND ? STATUS_OK : status;
    }
    if (status == STATUS_OK)
        status = check_unlisted(files, &manifest, directory, error);
    aof_manifest_free(&manifest);
    memory_free(directory);
    return status;
}

/* A rewrite that ends meanwhile deletes the old parts, after it has replaced the manifest. */
static enum status open_manifest(struct redis_files *files, const char *path, struct error *error)
{
    for (int tries = 1;; tries++) {
        bool all_found;
        enum status status = open_parts(files, path, &all_found, error);
        if (status != STATUS_OK || all_found || tries == OPENING_TRIES || !manifest_has_changed(files))
            return status;
        redis_files_close(files);
    }
}

static enum status open_manifest_or_file(struct redis_files *files, const char *path, struct error *error)
{
    files->parts = memory_zeroed(1, sizeof *files->parts);
    enum status status = open_file(&files->parts[files->count++], path, error);
    if (status != STATUS_OK)
        return STATUS_IO;
    char start[sizeof "file " - 1];
    if (!redis_file_is_named(path, MANIFEST_NAMES) &&
        (pread(fileno(files->parts->stream), start, sizeof start, 0) != sizeof start ||
         memcmp(start, "file ", sizeof start) != 0))
        return STATUS_OK;
    redis_files_close(files);
    return open_manifest(files, path, error);
}

/* Directories. */

/* Adds the directory's manifests, or if it has none its AOFs in one piece. */
static enum status list_aofs(const char *directory, const char *single_names, struct paths *found,
                             struct error *error)
{
    size_t before = found->count;
    int code = list(directory, MANIFEST_NAMES, found);
    if (code != 0 && code != ENOTDIR && code != ENOENT)
        return error_system(error, code, "cannot look for an append-only file in %s", directory);
    if (found->count > before)
        return STATUS_OK;
    list(directory, PART_NAMES, found);
    if (found->count > before)
        return error_set(
            error, STATUS_INVALID,
            "%s holds parts of an append-only file, but not their manifest. Join the newest base and "
            "the increments after it with cat, in that order, and name the result",
            directory);
    list(directory, single_names, found);
    return STATUS_OK;
}

/* Redis keeps the parts in a directory within its own, under any name. */
static enum status find_aofs(const char *directory, struct paths *found, struct error *error)
{
    enum status status = list_aofs(directory, "*.aof", found, error);
    if (found->count > 0 && redis_file_is_named(found->items[0], MANIFEST_NAMES))
        return status;
    struct paths inner = {0};
    list(directory, "*", &inner);
    for (size_t i = 0; i < inner.count && status == STATUS_OK; i++)
        status = list_aofs(inner.items[i], "", found, error);
    paths_free(&inner);
    return status;
}

static enum status note_newest_rdb(struct redis_files *files, const struct paths *rdbs, struct error *error)
{
    int64_t newest_ns = last_change_ns(files);
    enum status status = STATUS_OK;
    for (size_t i = 0; i < rdbs->count && status == STATUS_OK; i++) {
        struct redis_file file;
        status = open_file(&file, rdbs->items[i], error) == STATUS_OK ? STATUS_OK : STATUS_IO;
        if (file.changed_ns > newest_ns) {
            newest_ns = file.changed_ns;
            close_file(&files->newer_rdb);
            files->newer_rdb = file;
        } else {
            close_file(&file);
        }
    }
    return status;
}

static enum status open_directory(struct redis_files *files, const char *path, struct error *error)
{
    struct paths aofs = {0}, rdbs = {0};
    enum status status = find_aofs(path, &aofs, error);
    list(path, "!(*.base).rdb", &rdbs);
    const struct paths *found = aofs.count > 0 ? &aofs : &rdbs;
    if (status == STATUS_OK && found->count == 0)
        status = STATUS_NOT_FOUND;
    else if (status == STATUS_OK && found->count > 1)
        status = error_set(error, STATUS_INVALID, "%s holds both %s and %s. Name the one that is meant", path,
                           cli_quote(slice_of_text(found->items[0])).text,
                           cli_quote(slice_of_text(found->items[1])).text);
    else if (status == STATUS_OK)
        status = open_manifest_or_file(files, found->items[0], error);
    if (status == STATUS_OK && found == &aofs)
        status = note_newest_rdb(files, &rdbs, error);
    if (status == STATUS_OK && rdbs.count > 0) {
        char *chosen = shown(found->items[0]);
        cli_note("reading %s%s", chosen, found == &aofs ? ", not the RDB file" : "");
        memory_free(chosen);
    }
    paths_free(&aofs);
    paths_free(&rdbs);
    return status;
}

/* A file that was named by itself. */

static void check_for_fragment(struct redis_files *files, const char *path, const char *directory)
{
    struct paths manifests = {0};
    files->is_fragment = redis_file_is_named(path, PART_NAMES);
    list(directory, MANIFEST_NAMES, &manifests);
    for (size_t i = 0; i < manifests.count && !files->fragment_of; i++) {
        struct buffer text = {0};
        struct aof_manifest manifest;
        struct error ignored;
        if (read_manifest(manifests.items[i], &text, &manifest, &ignored) == STATUS_OK &&
            aof_manifest_lists(&manifest, basename(path))) {
            files->is_fragment = true;
            files->fragment_of = shown(manifests.items[i]);
        }
        aof_manifest_free(&manifest);
        buffer_free(&text);
    }
    paths_free(&manifests);
}

static void warn_of_newer_aof(const struct redis_file *rdb, const char *directory)
{
    struct paths aofs = {0};
    struct redis_files aof = {0};
    struct error ignored;
    if (find_aofs(directory, &aofs, &ignored) == STATUS_OK && aofs.count == 1 &&
        open_manifest_or_file(&aof, aofs.items[0], &ignored) == STATUS_OK &&
        last_change_ns(&aof) > rdb->changed_ns)
        cli_note(
            "warning: %s is older than the append-only file %s, so it may lack the latest writes. Name %s to "
            "read that instead",
            rdb->path, aof.parts[aof.count - 1].path, directory);
    redis_files_close(&aof);
    paths_free(&aofs);
}

static void look_beside(struct redis_files *files, const char *path)
{
    char *real = realpath(path, NULL);
    if (!real)
        return;
    char *directory = directory_of(real);
    check_for_fragment(files, real, directory);
    if (!files->is_fragment && redis_file_is_named(real, "*.rdb"))
        warn_of_newer_aof(files->parts, directory);
    memory_free(directory);
    free(real);
}

enum status redis_files_open(struct redis_files *files, const char *path, struct error *error)
{
    *files = (struct redis_files){0};
    struct stat facts;
    if (stat(path, &facts) == 0 && S_ISDIR(facts.st_mode))
        return open_directory(files, path, error);
    enum status status = open_manifest_or_file(files, path, error);
    if (status == STATUS_OK && !files->manifest)
        look_beside(files, path);
    return status;
}
