#include "tests/damage/contents.h"

#include "storage/io/codec.h"
#include "tests/support/holdings.h"

void contents_change(struct remote *client, struct workload *workload, size_t writes)
{
    struct phrase request = {0};
    for (size_t i = 0; i < writes; i++) {
        remote_queue_line(client,
                          random_below(&workload->random, WORKLOAD_DATABASES) ? "SELECT 1" : "SELECT 0");
        workload_write(workload, &request);
        remote_queue(client, request.items, request.count);
    }
    for (size_t i = 0; i < 2 * writes; i++)
        next_response(client);
    phrase_free(&request);
}

struct response *contents_set_noise(struct remote *client, const char *key, size_t size,
                                    struct random *random)
{
    struct buffer noise = {0};
    random_fill(random, buffer_extend(&noise, size), size);
    remote_queue(client, (struct slice[]){SLICE("SET"), slice_of_text(key), buffer_slice(&noise)}, 3);
    buffer_free(&noise);
    return next_response(client);
}

uint64_t contents_digest(struct remote *client)
{
    struct buffer holdings = {0};
    holdings_describe(client, &holdings);
    uint64_t digest = checksum_of(buffer_slice(&holdings), 0);
    buffer_free(&holdings);
    return digest;
}
