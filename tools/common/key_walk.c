#include "tools/common/key_walk.h"

#include "base/bytes.h"

enum {
    KEYS_A_STEP = 256
};

static void note_key(void *context, struct slice key, const struct key_info *info)
{
    (void)info;
    append_sized(context, key);
}

enum status key_walk(struct engine *engine, int64_t now_ms, key_walker *visit, void *context,
                     struct error *error)
{
    struct transaction *transaction = transaction_create(engine);
    struct buffer keys = {0};
    enum status status = STATUS_OK;
    for (unsigned database = 0; database < DATABASE_COUNT && status == STATUS_OK; database++) {
        uint64_t cursor = 0;
        do {
            keys.size = 0;
            transaction_begin(transaction, database, 0);
            cursor =
                transaction_scan(transaction, cursor, KEYS_A_STEP, (struct key_filter){0}, note_key, &keys);
            transaction_commit(transaction);
            for (struct reader rest = reader_of(buffer_slice(&keys));
                 rest.rest.size && status == STATUS_OK;) {
                struct slice key = read_sized(&rest);
                struct key_info info;
                transaction_begin(transaction, database, now_ms);
                if (transaction_find(transaction, key, &info))
                    status = visit(context, transaction, key, &info, error);
                transaction_commit(transaction);
            }
        } while (cursor != 0 && status == STATUS_OK);
    }
    buffer_free(&keys);
    transaction_destroy(transaction);
    return status;
}
