#include "tools/common/source/aof_reader_internal.h"

#include "types/string/string.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

enum {
    READ_SIZE = 64 * 1024,
    LAST_COMMAND_TRIES = 16,
};

static const struct resp_limits limits = {.word_size = STRING_MAX_SIZE};

void aof_reader_open(struct aof_reader *reader, FILE *file, uint64_t size, uint64_t offset,
                     struct slice unread)
{
    *reader = (struct aof_reader){
        .file = file, .size = size, .window_offset = offset, .offset = offset, .kept_offset = UINT64_MAX};
    buffer_append(&reader->window, unread);
}

void aof_reader_close(struct aof_reader *reader)
{
    buffer_free(&reader->window);
    words_free(&reader->words);
}

static struct slice unparsed(const struct aof_reader *reader)
{
    size_t parsed = reader->offset - reader->window_offset;
    return slice_of(reader->window.data + parsed, reader->window.size - parsed);
}

/* Appends to the window. False at the end, or on a failure. */
static bool read_more(struct aof_reader *reader)
{
    uint64_t start = MIN(reader->offset, reader->kept_offset);
    if (start > reader->window_offset)
        buffer_consume(&reader->window, start - reader->window_offset);
    reader->window_offset = start;
    uint64_t end = start + reader->window.size;
    size_t wanted = end < reader->size ? MIN(reader->size - end, READ_SIZE) : 0;
    size_t size = fread(buffer_reserve(&reader->window, wanted), 1, wanted, reader->file);
    reader->window.size += size;
    reader->end_offset = end + size;
    return size > 0;
}

static enum resp_outcome refuse(struct resp_result *result, const char *why)
{
    snprintf(result->error, sizeof result->error, "%s", why);
    return RESP_MALFORMED;
}

/* A request, or an annotation, which has no words. */
static enum resp_outcome parse(struct slice input, struct resp_progress *progress, struct words *words,
                               struct resp_result *result)
{
    words_reset(words);
    if (input.size == 0)
        return RESP_INCOMPLETE;
    if (input.data[0] == '*') {
        enum resp_outcome outcome = resp_parse(input, &limits, progress, words, result);
        return outcome == RESP_COMPLETE && words->count == 0 ? refuse(result, "it has no name") : outcome;
    }
    if (input.data[0] != '#')
        return refuse(result, "it does not start with '*'");
    const uint8_t *end = memchr(input.data, '\n', MIN(input.size, RESP_LINE_LIMIT));
    result->size = end ? (size_t)(end - input.data) + 1 : input.size;
    if (result->size > RESP_LINE_LIMIT || memchr(input.data, 0, result->size))
        return refuse(result, "an annotation does not end");
    return end ? RESP_COMPLETE : RESP_INCOMPLETE;
}

static struct slice without_final_zeros(struct slice bytes)
{
    while (bytes.size > 0 && bytes.data[bytes.size - 1] == 0)
        bytes.size--;
    return bytes;
}

/* Reads on, and keeps none of it. */
static bool only_zeros_follow(struct aof_reader *reader)
{
    uint8_t bytes[READ_SIZE / 8];
    for (size_t size = 1; size > 0 && reader->end_offset < reader->size; reader->end_offset += size) {
        size = fread(bytes, 1, MIN(reader->size - reader->end_offset, sizeof bytes), reader->file);
        if (without_final_zeros(slice_of(bytes, size)).size > 0)
            return false;
    }
    return true;
}

/* A length that has rotted into a larger one makes all the later commands look like one unfinished value.
 * The sign of it is that the file still ends with a whole command. */
static bool ends_with_command(struct slice tail, struct words *words)
{
    struct resp_result result;
    size_t at = MAX(tail.size, 1) - 1;
    for (unsigned tries = 0; at > 1 && tries < LAST_COMMAND_TRIES;) {
        if (tail.data[--at] != '*' || tail.data[at - 1] != '\n' || !isdigit(tail.data[at + 1]))
            continue;
        struct slice rest = slice_of(tail.data + at, tail.size - at);
        enum resp_outcome outcome = parse(rest, &(struct resp_progress){0}, words, &result);
        if (outcome == RESP_COMPLETE && result.size == rest.size)
            return true;
        tries++;
    }
    return false;
}

static enum status damaged(uint64_t offset, const char *what, struct error *error)
{
    return error_set(error, STATUS_DAMAGED, "at offset %" PRIu64 ": %s", offset, what);
}

/* For what does not parse, or not without bytes that the file lacks. `fault` is NULL in the second case. */
static enum status judge_rest(struct aof_reader *reader, const char *fault, struct error *error)
{
    struct slice rest = unparsed(reader), tail = without_final_zeros(rest);
    struct resp_result result;
    reader->end_offset = reader->offset + rest.size;
    bool is_torn =
        !fault || (parse(tail, &(struct resp_progress){0}, &reader->words, &result) == RESP_INCOMPLETE &&
                   only_zeros_follow(reader));
    if (ferror(reader->file))
        return error_system(error, errno, "cannot read at offset %" PRIu64, reader->end_offset);
    if (!is_torn) {
        bool converted =
            rest.data[0] == '*' && memchr(rest.data, '\n', rest.size) && !memchr(rest.data, '\r', rest.size);
        return error_set(error, STATUS_DAMAGED, "at offset %" PRIu64 ": a command is malformed: %s",
                         reader->offset, converted ? "its line ends were changed from CRLF to LF" : fault);
    }
    if (ends_with_command(tail, &reader->words))
        return damaged(reader->offset,
                       "a command claims more bytes than there are, yet whole commands follow it", error);
    reader->torn = tail.size > 0 ? "an unfinished command" : rest.size > 0 ? "zeros" : NULL;
    reader->only_zeros = tail.size == 0;
    reader->torn_offset = reader->offset;
    return STATUS_NOT_FOUND;
}

static enum status read_request(struct aof_reader *reader, struct aof_command *command, struct error *error)
{
    struct resp_progress progress = {0};
    struct resp_result result;
    for (;;) {
        enum resp_outcome outcome = parse(unparsed(reader), &progress, &reader->words, &result);
        if (outcome == RESP_INCOMPLETE && read_more(reader))
            continue;
        *command = (struct aof_command){reader->words.items, reader->words.count, reader->offset};
        if (outcome != RESP_COMPLETE)
            return judge_rest(reader, outcome == RESP_MALFORMED ? result.error : NULL, error);
        reader->offset += result.size;
        if (command->count > 0) {
            reader->requests++;
            return STATUS_OK;
        }
    }
}

static enum status go_back(struct aof_reader *reader, uint64_t offset, struct error *error)
{
    reader->offset = offset;
    if (offset >= reader->window_offset)
        return STATUS_OK;
    reader->window_offset = offset;
    reader->window.size = 0;
    if (fseeko(reader->file, (off_t)offset, SEEK_SET) != 0)
        return error_system(error, errno, "cannot go back to offset %" PRIu64, offset);
    return STATUS_OK;
}

/* Looks ahead for the EXEC of the MULTI that was just read. */
static enum status enter_block(struct aof_reader *reader, uint64_t multi_offset, struct error *error)
{
    uint64_t start = reader->offset;
    reader->kept_offset = reader->size == AOF_SIZE_OF_PIPE ? start : UINT64_MAX;
    struct aof_command command;
    enum status status;
    while ((status = read_request(reader, &command, error)) == STATUS_OK &&
           !slice_is(command.words[0], "exec"))
        if (slice_is(command.words[0], "multi"))
            return damaged(multi_offset, "a MULTI has no EXEC before the next MULTI", error);
    if (status == STATUS_NOT_FOUND) {
        reader->torn = "a MULTI block without its EXEC";
        reader->torn_offset = multi_offset;
    }
    reader->kept_offset = UINT64_MAX;
    reader->in_block = true;
    return status == STATUS_OK ? go_back(reader, start, error) : status;
}

enum status aof_reader_next(struct aof_reader *reader, struct aof_command *command, struct error *error)
{
    enum status status;
    while ((status = read_request(reader, command, error)) == STATUS_OK) {
        if (slice_is(command->words[0], "multi")) {
            if ((status = enter_block(reader, command->offset, error)) != STATUS_OK)
                break;
        } else if (!slice_is(command->words[0], "exec")) {
            break;
        } else if (!reader->in_block) {
            return damaged(command->offset, "an EXEC has no MULTI", error);
        } else {
            reader->in_block = false;
        }
    }
    return status;
}
