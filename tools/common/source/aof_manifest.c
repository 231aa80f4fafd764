#include "tools/common/source/aof_manifest_internal.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/number.h"
#include "commands/resp.h"
#include "tools/common/cli.h"

#include <ctype.h>
#include <limits.h>

enum {
    PART_LIMIT = 10000
};

struct parser {
    struct aof_manifest *manifest;
    size_t capacity;
    bool has_base;
    struct words words;
};

/* Empty unless the line has it exactly once. Newer servers add properties, so unknown ones are no fault. */
static struct slice property(const struct words *words, const char *name)
{
    const struct slice *found = NULL;
    for (size_t i = 0; i + 1 < words->count; i += 2) {
        if (!slice_is(words->items[i], name))
            continue;
        if (found)
            return SLICE("");
        found = &words->items[i + 1];
    }
    return found ? *found : SLICE("");
}

/* Takes a line that ends with LF, CRLF or CR. */
static struct slice take_line(struct slice *text)
{
    size_t size = 0;
    while (size < text->size && text->data[size] != '\n' && text->data[size] != '\r')
        size++;
    struct slice line = slice_of(text->data, size),
                 end = slice_of(text->data + size, MIN(text->size - size, 2));
    size += slice_equal(end, SLICE("\r\n")) ? 2 : MIN(end.size, 1);
    *text = slice_of(text->data + size, text->size - size);
    return line;
}

/* These return what is wrong, or NULL. */

static const char *add_part(struct parser *parser, struct slice name, bool is_base)
{
    struct aof_manifest *manifest = parser->manifest;
    if (manifest->count == PART_LIMIT)
        return "there are more than 10,000 files";
    char *text = text_format("%.*s", (int)name.size, name.data);
    bool is_repeated = aof_manifest_lists(manifest, text);
    manifest->names = memory_grow(manifest->names, &parser->capacity, manifest->count + 1, sizeof text);
    size_t at = is_base ? 0 : manifest->count;
    memmove(manifest->names + at + 1, manifest->names + at, (manifest->count++ - at) * sizeof text);
    manifest->names[at] = text;
    return is_repeated ? "the file was listed before" : NULL;
}

static const char *parse_line(struct parser *parser, struct slice line)
{
    struct words *words = &parser->words;
    while (line.size > 0 && isblank(line.data[0]))
        line = slice_of(line.data + 1, line.size - 1);
    if (memchr(line.data, 0, line.size))
        return "it has zero bytes, as after a power cut or in UTF-16";
    if (line.size == 0 || line.data[0] == '#')
        return NULL;
    words_reset(words);
    if (!resp_split_line(line, words))
        return "a quote is not closed";

    struct slice name = property(words, "file"), type = property(words, "type");
    int64_t sequence;
    if (name.size == 0 || !integer_parse(property(words, "seq"), &sequence) || words->count % 2 ||
        (!slice_is(type, "b") && !slice_is(type, "i") && !slice_is(type, "h")))
        return "it does not read `file NAME seq NUMBER type b|i|h`";
    if (name.size > NAME_MAX || memchr(name.data, '/', name.size) || memchr(name.data, 0, name.size))
        return "the name is not that of a file beside the manifest";
    if (slice_is(type, "b")) {
        if (parser->has_base)
            return "there is a second base";
        parser->has_base = true;
    } else if (slice_is(type, "i")) {
        if (sequence <= parser->manifest->last_sequence)
            return "the increments are out of order";
        parser->manifest->last_sequence = sequence;
    }
    return slice_is(type, "h") ? NULL : add_part(parser, name, slice_is(type, "b"));
}

enum status aof_manifest_parse(struct slice text, struct aof_manifest *manifest, struct error *error)
{
    *manifest = (struct aof_manifest){0};
    struct parser parser = {.manifest = manifest};
    struct slice mark = SLICE("\xef\xbb\xbf"), line = {0};
    if (slice_equal(slice_of(text.data, MIN(text.size, mark.size)), mark))
        text = slice_of(text.data + mark.size, text.size - mark.size);
    const char *fault = NULL;
    size_t number = 0;
    for (; text.size > 0 && !fault; number++) {
        line = take_line(&text);
        fault = parse_line(&parser, line);
    }
    words_free(&parser.words);
    if (fault)
        return error_set(error, STATUS_INVALID, "line %zu, %s: %s", number, cli_quote(line).text, fault);
    return manifest->count > 0 ? STATUS_OK : error_set(error, STATUS_INVALID, "it lists no file");
}

void aof_manifest_free(struct aof_manifest *manifest)
{
    for (size_t i = 0; i < manifest->count; i++)
        memory_free(manifest->names[i]);
    memory_free(manifest->names);
    *manifest = (struct aof_manifest){0};
}

bool aof_manifest_lists(const struct aof_manifest *manifest, const char *name)
{
    for (size_t i = 0; i < manifest->count; i++)
        if (strcmp(manifest->names[i], name) == 0)
            return true;
    return false;
}
