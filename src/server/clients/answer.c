#include "server/clients/answer.h"

#include "server/clients/handover.h"
#include "server/clients/push_queue.h"

NOT_INLINED static void answer_with_care(struct client *client, uint64_t position, uint64_t lsn)
{
    if (client->reply_mode != REPLIES_ON) {
        const struct command_entry *entry = client->last_command;
        bool pushes = entry && (entry->command->flags & PUSHES);
        if (!pushes && position >= client->output.tail_position)
            client->output.tail.size = position - client->output.tail_position;
        if (client->reply_mode != REPLIES_OFF)
            client->reply_mode = client->reply_mode == REPLIES_SKIP_NEXT ? REPLIES_SKIP : REPLIES_ON;
    }
    if (handover_end_answer(client, position) && !client->closed) {
        client_note_past_limit(client);
        /* A reply that has left the output may still lie in the kernel, which drops it on a close. */
        (client->handover.owed_position ? handover_linger : client_close)(client);
    }
    client_reply_end(client, position, lsn);
    /* A command may answer another client, as CLIENT UNBLOCK does, before its own transaction has ended. */
    if (client->server->push_queue.messages.count > 0 && !client->server->running)
        push_queue_deliver(client->server, MAX(lsn, output_awaited_lsn(&client->output)));
}

void client_answer(struct client *client, uint64_t position, uint64_t lsn)
{
    bool is_plain = client->reply_mode == REPLIES_ON && !client->reply.overflowed &&
                    !client->handover.promised && !client->handover.passed_limit &&
                    client->server->push_queue.messages.count == 0;
    (is_plain ? client_reply_end : answer_with_care)(client, position, lsn);
}
