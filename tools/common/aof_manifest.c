#include "tools/common/aof_manifest.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/number.h"
#include "commands/resp.h"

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

/* Empty if the line lacks it. Newer servers add properties, so unknown ones are no fault. */
static struct slice property(const struct words *words, const char *name)
{
    for (size_t i = 0; i + 1 < words->count; i += 2)
        if (slice_is(words->items[i], name))
            return words->items[i + 1];
    return SLICE("");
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
    while (line.size > 0 && (line.data[0] == ' ' || line.data[0] == '\t' || line.data[0] == '\r'))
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
    struct slice byte_order_mark = SLICE("\xef\xbb\xbf");
    size_t at = 0, line = 0;
    if (slice_equal(slice_of(text.data, MIN(text.size, byte_order_mark.size)), byte_order_mark))
        at = byte_order_mark.size;
    const char *fault = NULL;
    for (; at < text.size && !fault; line++) {
        const uint8_t *start = text.data + at, *end = memchr(start, '\n', text.size - at);
        size_t size = end ? (size_t)(end - start) : text.size - at;
        fault = parse_line(&parser, slice_of(start, size));
        at += size + 1;
    }
    words_free(&parser.words);
    if (fault)
        return error_set(error, STATUS_INVALID, "line %zu: %s", line, fault);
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
