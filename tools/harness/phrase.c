#include "tools/harness/phrase.h"

#include "base/memory.h"
#include "base/number.h"
#include "base/require.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void phrase_add(struct phrase *phrase, struct slice word)
{
    phrase->items = memory_grow(phrase->items, &phrase->capacity, phrase->count + 1, sizeof *phrase->items);
    phrase->items[phrase->count++] = arena_copy(&phrase->arena, word);
}

void phrase_add_integer(struct phrase *phrase, int64_t value)
{
    uint8_t room[INTEGER_TEXT_SIZE];
    phrase_add(phrase, integer_format(value, room));
}

void phrase_add_format(struct phrase *phrase, const char *format, ...)
{
    char *word;
    va_list values;
    va_start(values, format);
    int size = vasprintf(&word, format, values);
    va_end(values);
    REQUIRE(size >= 0);
    phrase_add(phrase, slice_of(word, (size_t)size));
    free(word);
}

void phrase_prefix_last(struct phrase *phrase, struct slice text)
{
    struct slice *last = &phrase->items[phrase->count - 1];
    uint8_t *joined = arena_allocate(&phrase->arena, text.size + last->size);
    slice_copy(slice_copy(joined, text), *last);
    *last = slice_of(joined, text.size + last->size);
}

const char *phrase_unquote(const char *text, struct buffer *out)
{
    char quote = *text++;
    for (; *text != quote; text++) {
        REQUIRE(*text != '\0');
        char byte = *text;
        if (byte == '\\' && text[1] == 'x' && isxdigit((uint8_t)text[2]) && isxdigit((uint8_t)text[3])) {
            byte = (char)strtol((char[]){text[2], text[3], '\0'}, NULL, 16);
            text += 3;
        } else if (byte == '\\' && text[1] != '\0') {
            text++;
            byte = (char)(*text == 'n' ? '\n' : *text == 'r' ? '\r' : *text == 't' ? '\t' : *text);
        }
        buffer_append_byte(out, (uint8_t)byte);
    }
    return text + 1;
}

/* Returns what follows the shorthand at `text`, or NULL if there is none. */
static const char *expand(struct phrase *phrase, const char *text, struct buffer *scratch)
{
    char form[8];
    int count, size = 0;
    if (sscanf(text, "<%7[a-z] %d>%n", form, &count, &size) != 2 || size == 0)
        return NULL;
    bool has_numbers = strcmp(form, "ints") == 0 || strcmp(form, "pairs") == 0;
    bool has_names = strcmp(form, "names") == 0 || strcmp(form, "pairs") == 0;
    if (!has_numbers && !has_names) {
        REQUIRE(strcmp(form, "bytes") == 0);
        memset(buffer_extend(scratch, (size_t)count), 'x', (size_t)count);
        phrase_add(phrase, buffer_slice(scratch));
        return text + size;
    }
    for (int i = 1; i <= count; i++) {
        if (has_numbers)
            phrase_add_integer(phrase, i);
        if (has_names) {
            phrase_add_integer(phrase, i);
            phrase_prefix_last(phrase, SLICE("m"));
        }
    }
    return text + size;
}

void phrase_split(struct phrase *phrase, const char *line)
{
    struct buffer scratch = {0};
    while (*(line += strspn(line, " "))) {
        scratch.size = 0;
        const char *next = *line == '<' ? expand(phrase, line, &scratch) : NULL;
        if (next) {
            line = next;
        } else if (*line == '"' || *line == '\'') {
            line = phrase_unquote(line, &scratch);
            phrase_add(phrase, buffer_slice(&scratch));
        } else {
            size_t size = strcspn(line, " ");
            phrase_add(phrase, slice_of(line, size));
            line += size;
        }
    }
    buffer_free(&scratch);
}

static bool is_plain(uint8_t byte)
{
    return byte > ' ' && byte <= '~' && !strchr("\"'\\<", byte);
}

static void describe_word(struct slice word, struct buffer *out)
{
    size_t plain = 0;
    while (plain < word.size && is_plain(word.data[plain]))
        plain++;
    const char *quote = plain > 0 && plain == word.size ? "" : "\"";
    buffer_printf(out, "%s", quote);
    for (size_t i = 0; i < word.size; i++) {
        if (is_plain(word.data[i]) || word.data[i] == ' ')
            buffer_append_byte(out, word.data[i]);
        else
            buffer_printf(out, "\\x%02x", word.data[i]);
    }
    buffer_printf(out, "%s", quote);
}

void phrase_describe(const struct phrase *phrase, struct buffer *out)
{
    for (size_t i = 0; i < phrase->count; i++) {
        if (i > 0)
            buffer_append_byte(out, ' ');
        describe_word(phrase->items[i], out);
    }
}

void phrase_clear(struct phrase *phrase)
{
    phrase->count = 0;
    arena_reset(&phrase->arena);
}

void phrase_free(struct phrase *phrase)
{
    memory_free(phrase->items);
    arena_free(&phrase->arena);
    *phrase = (struct phrase){0};
}
