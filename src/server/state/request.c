#include "server/state/request.h"

struct slice request_shown_word(const struct request *request, size_t index)
{
    const struct command_entry *entry = request->entry;
    bool is_secret = entry && entry->command->is_secret && index >= entry->name_words &&
                     entry->command->is_secret(request_args(request), index - entry->name_words);
    return is_secret ? SLICE("(redacted)") : request->words[index];
}
