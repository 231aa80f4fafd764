/* The request parser must give the same requests and the same error whether its input comes at once or in
 * pieces. The first byte chooses the limits and the size of a piece. */
#include "base/bytes.h"
#include "base/memory.h"
#include "base/require.h"
#include "commands/resp.h"
#include "tests/fuzz/fuzz.h"

static struct buffer transcribe(struct slice input, const struct resp_limits *limits, size_t piece)
{
    struct buffer transcript = {0};
    struct resp_progress progress = {0};
    struct words words = {0};
    enum resp_outcome outcome = RESP_COMPLETE;
    for (size_t start = 0, end = 0;
         outcome == RESP_COMPLETE || (outcome == RESP_INCOMPLETE && end < input.size);) {
        if (outcome == RESP_INCOMPLETE)
            end = MIN(end + piece, input.size);
        /* A copy of exactly this size, so that the sanitizer sees a read past its end. */
        uint8_t *copy = memory_allocate(end - start);
        slice_copy(copy, slice_of(input.data + start, end - start));
        struct resp_result result;
        outcome = resp_parse(slice_of(copy, end - start), limits, &progress, &words, &result);
        REQUIRE(outcome == RESP_COMPLETE ? result.size > 0 && result.size <= end - start : words.count == 0);
        for (size_t i = 0; i < words.count; i++)
            append_sized(&transcript, words.items[i]);
        if (outcome == RESP_COMPLETE) {
            start += result.size;
            append_varint(&transcript, start);
        } else if (outcome == RESP_MALFORMED) {
            buffer_append(&transcript, slice_of_text(result.error));
        }
        words_reset(&words);
        memory_free(copy);
    }
    words_free(&words);
    return transcript;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    const struct resp_limits limits = {.word_size = 512 * MIB, .before_login = data[0] & 1};
    struct slice input = slice_of(data + 1, size - 1);
    struct buffer whole = transcribe(input, &limits, input.size);
    struct buffer in_pieces = transcribe(input, &limits, 1 + data[0] / 2);
    REQUIRE(slice_equal(buffer_slice(&whole), buffer_slice(&in_pieces)));
    buffer_free(&whole);
    buffer_free(&in_pieces);
    return 0;
}
