#include "server/session/request.h"

#include "base/memory.h"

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
