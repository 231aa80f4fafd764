#include "server/config/config_file.h"

#include "base/memory.h"
#include "commands/resp.h"
#include "server/config/foreign_directives.h"
#include "server/config/quoting.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FILE_SIZE_LIMIT = 4 * MIB,
    LINE_SIZE_LIMIT = 16 * KIB,
    INCLUDE_DEPTH_LIMIT = 8,
    NAME_SHOWN_LIMIT = 64,
};

/* Reading. */

/* Takes what fopen has just returned for `path`. */
static enum status read_text(FILE *file, const char *path, struct buffer *text, struct error *error)
{
    if (!file)
        return error_system(error, errno, "cannot open %s", path);
    text->size = fread(buffer_reserve(text, FILE_SIZE_LIMIT + 1), 1, FILE_SIZE_LIMIT + 1, file);
    int failure = ferror(file) ? errno : 0;
    fclose(file);
    if (failure)
        return error_system(error, failure, "cannot read %s", path);
    if (text->size > FILE_SIZE_LIMIT)
        return error_set(error, STATUS_TOO_BIG, "%s is too large for a configuration file", path);
    if (memchr(text->data, '\0', text->size))
        return error_set(error, STATUS_INVALID, "%s is not UTF-8 text; save it as UTF-8", path);
    return STATUS_OK;
}

static struct slice slice_after(struct slice text, size_t skipped)
{
    return slice_of(text.data + skipped, text.size - skipped);
}

/* Takes a line off `rest`, without its ending (LF, CRLF or CR) or a byte-order mark. */
static struct slice next_line(struct slice *rest)
{
    struct slice mark = SLICE("\xef\xbb\xbf");
    if (slice_equal(slice_of(rest->data, MIN(rest->size, mark.size)), mark))
        *rest = slice_after(*rest, mark.size);
    struct slice line = slice_of(rest->data, 0);
    while (line.size < rest->size && line.data[line.size] != '\n' && line.data[line.size] != '\r')
        line.size++;
    *rest = slice_after(*rest, line.size);
    if (rest->size && rest->data[0] == '\r')
        *rest = slice_after(*rest, 1);
    if (rest->size && rest->data[0] == '\n')
        *rest = slice_after(*rest, 1);
    return line;
}

/* Gives no words for a comment. A `#` outside quotes also starts one after a name and a value; it does not
 * in the place of the value, since a password may start with it. */
static enum status split_line(struct slice line, struct words *words, struct slice *comment,
                              struct error *error)
{
    words_reset(words);
    while (line.size && isspace(line.data[0]))
        line = slice_after(line, 1);
    if (line.size == 0 || line.data[0] == '#')
        return STATUS_OK;
    if (line.size > LINE_SIZE_LIMIT)
        return error_set(error, STATUS_TOO_BIG, "the line is longer than %d bytes", LINE_SIZE_LIMIT);
    for (size_t at = 1; at < line.size; at++) {
        if (line.data[at] != '#' || !isspace(line.data[at - 1]))
            continue;
        *comment = slice_after(line, at - 1);
        if (resp_split_line(slice_of(line.data, at), words) && words->count > 1)
            return STATUS_OK;
        words_reset(words);
    }
    *comment = (struct slice){0};
    return resp_split_line(line, words) ? STATUS_OK : error_set(error, STATUS_INVALID, "unbalanced quotes");
}

static enum status load_text(struct config_loader *loader, const char *path, struct slice text,
                             struct error *error)
{
    struct words words = {0};
    enum status status = STATUS_OK;
    for (size_t number = 1; text.size && status == STATUS_OK; number++) {
        struct slice comment;
        status = split_line(next_line(&text), &words, &comment, error);
        if (status == STATUS_OK && words.count)
            status = config_apply(loader, words.items[0],
                                  (struct setting_value){words.items + 1, words.count - 1}, error);
        if (status != STATUS_OK)
            status = error_wrap(error, status, "%s, line %zu", path, number);
    }
    words_free(&words);
    return status;
}

enum status config_load(struct config_loader *loader, const char *path, struct error *error)
{
    struct buffer text = {0};
    const char *name = path ? path : "standard input";
    enum status status =
        read_text(path ? fopen(path, "re") : fdopen(dup(STDIN_FILENO), "r"), name, &text, error);
    if (status == STATUS_OK)
        status = load_text(loader, name, buffer_slice(&text), error);
    buffer_free(&text);
    return status;
}

static enum status include(struct config_loader *loader, struct setting_value value, struct error *error)
{
    if (value.count != 1)
        return error_set(error, STATUS_INVALID, "needs one path");
    if (loader->depth == INCLUDE_DEPTH_LIMIT)
        return error_set(error, STATUS_INVALID, "nested more than %d deep", INCLUDE_DEPTH_LIMIT);
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%.*s", (int)value.words[0].size, value.words[0].data);

    /* A pattern may match nothing, but a plain name must exist. */
    glob_t found = {0};
    int outcome = glob(pattern, GLOB_NOMAGIC | GLOB_ERR, NULL, &found);
    enum status status = STATUS_OK;
    if (outcome != 0 && outcome != GLOB_NOMATCH)
        status = error_system(error, errno, "cannot list %s", pattern);
    loader->depth++;
    for (size_t i = 0; i < found.gl_pathc && status == STATUS_OK; i++)
        status = config_load(loader, found.gl_pathv[i], error);
    loader->depth--;
    globfree(&found);
    return status;
}

static void note_ignored(struct config_loader *loader, const char *name, struct setting_value value)
{
    const char *consequence = foreign_consequence(slice_of_text(name));
    bool matters = consequence && value.count > 0 &&
                   !foreign_holds(loader->settings, slice_of_text(name), value.words[0]);
    char *line = matters ? text_format("Ignoring %s: %s\n", name, consequence)
                         : text_format("Ignoring %s, which has no meaning here\n", name);
    if (loader->ignored.size == 0 || !strcasestr((const char *)loader->ignored.data, line))
        buffer_printf(&loader->ignored, "%s", line);
    memory_free(line);
}

static enum status apply_foreign(struct config_loader *loader, const char *name, struct setting_value value,
                                 struct error *error)
{
    const char *reason = NULL;
    enum foreign_kind kind = foreign_classify(slice_of_text(name), value, &reason);
    if (kind == FOREIGN_UNKNOWN)
        return error_set(error, STATUS_INVALID, "unknown setting; --help lists them");
    if (kind == FOREIGN_REFUSED)
        return error_set(error, STATUS_INVALID, "%s", reason);
    note_ignored(loader, name, value);
    return STATUS_OK;
}

enum status config_apply(struct config_loader *loader, struct slice name, struct setting_value value,
                         struct error *error)
{
    /* What follows the name in "requirepass=secret" must not be shown. */
    size_t shown_size = 0;
    while (shown_size < MIN(name.size, NAME_SHOWN_LIMIT) &&
           (isalnum(name.data[shown_size]) || name.data[shown_size] == '-' || name.data[shown_size] == '_'))
        shown_size++;
    char shown[NAME_SHOWN_LIMIT + 1];
    snprintf(shown, sizeof shown, "%.*s", (int)shown_size, name.data);

    const struct setting *setting = setting_find(name);
    enum status status;
    if (setting)
        status = setting_parse(setting, value, loader->settings, error);
    else if (shown_size < name.size)
        status = error_set(error, STATUS_INVALID, "expected a name, a space and a value");
    else if (slice_is(name, "include"))
        status = include(loader, value, error);
    else
        status = apply_foreign(loader, shown, value, error);
    return status == STATUS_OK || shown_size == 0 ? status : error_wrap(error, status, "%s", shown);
}

/* Rewriting. */

static void append_directive(struct buffer *out, const struct setting *setting,
                             const struct settings *settings, struct slice comment)
{
    struct buffer value = {0};
    setting_format(setting, settings, &value);
    bool plain = value.size > 0;
    for (size_t i = 0; i < value.size; i++)
        plain &=
            isalnum(value.data[i]) || strchr(setting->type->many_words ? " -_.:*" : "-_./", value.data[i]);
    buffer_printf(out, "%s ", setting->names[0]);
    if (plain)
        buffer_append(out, buffer_slice(&value));
    else
        append_quoted(out, buffer_slice(&value));
    buffer_append(out, comment);
    buffer_append_byte(out, '\n');
    buffer_free(&value);
}

static enum status evaluate(const char *path, struct slice text, struct settings *result, struct error *error)
{
    struct config_loader loader = {.settings = result};
    settings_set_defaults(result);
    enum status status = load_text(&loader, path, text, error);
    buffer_free(&loader.ignored);
    return status;
}

/* Copies `text`, which gives the settings `before`. The first line of each setting that has changed since
 * gets the new value, and its other lines go. */
static void replace_changed(struct slice text, const struct settings *before, const struct settings *now,
                            struct buffer *out)
{
    struct words words = {0};
    struct buffer replaced = {0}; /* a byte for each setting: its index */
    while (text.size) {
        struct slice line = next_line(&text), comment = {0};
        struct error unused;
        bool is_directive = split_line(line, &words, &comment, &unused) == STATUS_OK && words.count;
        const struct setting *setting = is_directive ? setting_find(words.items[0]) : NULL;
        if (!setting || setting_equal(setting, before, now)) {
            buffer_append(out, line);
            buffer_append_byte(out, '\n');
        } else if (!replaced.size || !memchr(replaced.data, (int)(setting - setting_table), replaced.size)) {
            append_directive(out, setting, now, comment);
            buffer_append_byte(&replaced, (uint8_t)(setting - setting_table));
        }
    }
    buffer_free(&replaced);
    words_free(&words);
}

static bool sync_directory_of(const char *path)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool synced = fsync(fd) == 0;
    return close(fd) == 0 && synced;
}

static enum status replace_file(const char *path, struct slice text, struct error *error)
{
    char temporary[PATH_MAX + sizeof ".XXXXXX"];
    snprintf(temporary, sizeof temporary, "%s.XXXXXX", path);
    struct stat old;
    int fd = stat(path, &old) == 0 ? mkostemp(temporary, O_CLOEXEC) : -1;
    if (fd < 0)
        return error_system(error, errno, "cannot write beside %s", path);

    /* If the group cannot be kept, its permissions must not pass to another. */
    bool same_group = fchown(fd, old.st_uid, old.st_gid) == 0 || fchown(fd, (uid_t)-1, old.st_gid) == 0;
    mode_t mode = old.st_mode & (same_group ? ACCESSPERMS : S_IRWXU);
    errno = ENOSPC; /* what a short write means */
    bool replaced = write(fd, text.data, text.size) == (ssize_t)text.size && fchmod(fd, mode) == 0 &&
                    fsync(fd) == 0 && rename(temporary, path) == 0 && sync_directory_of(path);
    enum status status = replaced ? STATUS_OK : error_system(error, errno, "cannot replace %s", path);
    close(fd);
    if (!replaced)
        unlink(temporary);
    return status;
}

enum status config_rewrite(const struct settings *settings, struct error *error)
{
    const char *path = settings->config_file;
    struct settings *in_file = memory_allocate(sizeof *in_file);
    struct buffer old = {0}, new = {0};
    enum status status = read_text(fopen(path, "re"), path, &old, error);
    if (status == STATUS_OK)
        status = evaluate(path, buffer_slice(&old), in_file, error);
    if (status != STATUS_OK)
        goto done;

    replace_changed(buffer_slice(&old), in_file, settings, &new);
    /* What still differs had no line, or an included file overrides it: the last word wins. */
    status = evaluate(path, buffer_slice(&new), in_file, error);
    if (status != STATUS_OK)
        goto done;
    for (const struct setting *setting = setting_table; setting->names[0]; setting++)
        if (!setting_equal(setting, in_file, settings))
            append_directive(&new, setting, settings, (struct slice){0});
    status = replace_file(path, buffer_slice(&new), error);
done:
    buffer_free(&old);
    buffer_free(&new);
    memory_free(in_file);
    return status;
}
