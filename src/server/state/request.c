#include "server/state/request.h"

#include "base/memory.h"

enum {
    LOG_SIZE_PER_WORD = 16,
    LOG_SIZE_PER_REQUEST = 32,
    MEMORY_PER_WORD = 16,
};

struct request *request_copy(const struct request *request, bool with_bytes)
{
    size_t words_size = request->count * sizeof(struct slice);
    struct request *copy = memory_allocate(sizeof *copy + words_size + (with_bytes ? request->size : 0));
    struct slice *words = memcpy(copy + 1, request->words, words_size);
    *copy = *request;
    copy->words = words;
    uint8_t *bytes = (uint8_t *)(words + request->count);
    for (size_t i = 0; with_bytes && i < request->count; i++) {
        words[i].data = bytes;
        bytes = slice_copy(bytes, request->words[i]);
    }
    return copy;
}

/* A key may be logged by several changes, a member with its deadline, and a short number in eight bytes.
 * Of a huge request only the first key is counted again: a handler that repeats more reserves for it. */
size_t request_log_size(const struct request *request)
{
    if (request->entry->command->flags & EMPTIES)
        return 0;
    size_t key_size = request->count > 1 ? request->words[1].size : 0;
    return request->size + key_size + 2 * MIN(request->size, MIB) + request->count * LOG_SIZE_PER_WORD +
           LOG_SIZE_PER_REQUEST;
}

size_t request_memory_size(const struct request *request)
{
    return request->size + request->count * MEMORY_PER_WORD;
}

struct slice request_shown_word(const struct request *request, size_t index)
{
    const struct command_entry *entry = request->entry;
    bool is_secret = entry && entry->command->is_secret && index >= entry->name_words &&
                     entry->command->is_secret(request_args(request), index - entry->name_words);
    return is_secret ? SLICE("(redacted)") : request->words[index];
}
