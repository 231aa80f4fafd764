#include "server/stats/slowlog.h"

#include "base/memory.h"
#include "server/state/server_state.h"

enum {
    WORD_LIMIT = 32,
    WORD_SIZE_LIMIT = 128,
    ENTRY_FIELDS = 6,
};

static void write_words(struct reply *reply, const struct request *request)
{
    struct buffer text = {0};
    size_t count = MIN(request->count, WORD_LIMIT);
    reply_array(reply, count);
    for (size_t i = 0; i < count; i++) {
        struct slice word = request_shown_word(request, i);
        text.size = 0;
        if (i == count - 1 && count < request->count) {
            buffer_printf(&text, "... (%zu more arguments)", request->count - i);
        } else {
            buffer_append(&text, slice_of(word.data, MIN(word.size, WORD_SIZE_LIMIT)));
            if (word.size > WORD_SIZE_LIMIT)
                buffer_printf(&text, "... (%zu more bytes)", word.size - WORD_SIZE_LIMIT);
        }
        reply_bulk(reply, buffer_slice(&text));
    }
    buffer_free(&text);
}

void slowlog_add(struct slowlog *slowlog, const struct client *client, const struct request *request,
                 int64_t duration_us)
{
    struct slowlog_entry *entry = memory_allocate(sizeof *entry);
    *entry = (struct slowlog_entry){.id = slowlog->next_id++,
                                    .time_s = server_wall_ms(client->server) / MS_PER_SECOND,
                                    .duration_us = duration_us};
    struct reply details = {.out = &entry->details, .limit = SIZE_MAX};
    write_words(&details, request);
    reply_bulk_text(&details, client->address);
    reply_bulk_text(&details, client->name ? client->name : "");
    linked_list_append(&slowlog->entries, &entry->link);
    slowlog_trim(slowlog, (size_t)client->server->settings.slowlog_max_length);
}

void slowlog_trim(struct slowlog *slowlog, size_t length)
{
    while (slowlog->entries.count > length) {
        struct slowlog_entry *entry =
            CONTAINER_OF(linked_list_pop(&slowlog->entries), struct slowlog_entry, link);
        buffer_free(&entry->details);
        memory_free(entry);
    }
}

void slowlog_reply(const struct slowlog *slowlog, size_t count, struct reply *reply)
{
    count = MIN(count, slowlog->entries.count);
    reply_array(reply, count);
    for (struct link *link = slowlog->entries.last; count > 0; count--, link = link->previous) {
        const struct slowlog_entry *entry = CONTAINER_OF(link, struct slowlog_entry, link);
        reply_array(reply, ENTRY_FIELDS);
        reply_count(reply, entry->id);
        reply_integer(reply, entry->time_s);
        reply_integer(reply, entry->duration_us);
        reply_raw(reply, buffer_slice(&entry->details));
    }
}
