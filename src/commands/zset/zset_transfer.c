#include "commands/zset/zset_transfer_internal.h"

#include "base/bytes.h"
#include "base/work.h"
#include "commands/result_size_internal.h"

static uint64_t logged_size(const struct transfer *transfer)
{
    return transfer->text_size + transfer->count * (sizeof(double) + varint_size(transfer->text_size));
}

static uint64_t measure(const struct value *zset, struct rank_range range, struct job *job)
{
    uint64_t size = 0;
    struct zset_iterator iterator;
    struct text_batch members;
    zset_iterate(&iterator, zset, range.first, ZSET_ASCENDING);
    for (uint64_t left = range.count; zset_read(&iterator, left, &members, NULL); left -= members.count) {
        for (size_t i = 0; i < members.count; i++)
            size += members.texts[i].size;
        job_spend(job, members.count);
    }
    return size;
}

static bool afford(const struct transfer *transfer, struct call *call, const struct value *zset,
                   enum transfer_kind kind)
{
    uint64_t scratch =
        transfer->count * sizeof *transfer->entries + transfer->text_size + logged_size(transfer);
    bool grows_much = kind == TRANSFER_ADDS && scratch > SMALL_GROWTH;
    return call_afford(call, grows_much ? transfer->count * result_member_size(zset) : 0, scratch);
}

bool transfer_copy_range(struct transfer *transfer, struct call *call, const struct value *zset,
                         struct rank_range range, enum zset_direction direction, enum transfer_kind kind)
{
    *transfer = (struct transfer){.count = range.count, .text_size = measure(zset, range, call->job)};
    if (!afford(transfer, call, zset, kind))
        return false;
    struct arena *arena = &call->transaction->arena;
    transfer->entries = arena_allocate(arena, range.count * sizeof *transfer->entries);
    uint8_t *text = arena_allocate(arena, transfer->text_size);
    struct zset_iterator iterator;
    zset_iterate(&iterator, zset, range.first + (direction == ZSET_ASCENDING ? 0 : range.count - 1),
                 direction);
    struct text_batch members;
    double scores[TEXT_BATCH];
    for (size_t done = 0; zset_read(&iterator, range.count - done, &members, scores); done += members.count) {
        const uint8_t *start = text;
        for (size_t i = 0; i < members.count; i++) {
            transfer->entries[done + i] =
                (struct zset_entry){slice_of(text, members.texts[i].size), scores[i]};
            text = slice_copy(text, members.texts[i]);
        }
        job_spend(call->job, members.count + work_of_bytes((uint64_t)(text - start)));
    }
    return true;
}

bool transfer_reserve(const struct transfer *transfer, struct call *call, enum transfer_kind kind,
                      uint64_t more)
{
    return call_check(call, transaction_reserve(call->transaction, logged_size(transfer) + more,
                                                kind == TRANSFER_RESCORES));
}

bool transfer_hand_over(const struct transfer *transfer, struct call *call, enum entry_shape shape)
{
    reply_zset_header(call, transfer->count, shape);
    for (size_t done = 0; done < transfer->count && !call->reply->overflowed; done += TEXT_BATCH) {
        struct slice members[TEXT_BATCH];
        double scores[TEXT_BATCH];
        size_t step = MIN(transfer->count - done, TEXT_BATCH);
        for (size_t i = 0; i < step; i++) {
            members[i] = transfer->entries[done + i].member;
            scores[i] = transfer->entries[done + i].score;
        }
        reply_zset_batch(call, members, scores, step, shape);
    }
    return call_hand_over(call);
}
