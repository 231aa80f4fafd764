#include "server/info/redaction.h"

#include "server/config/setting_table.h"

static bool names_secret(struct slice word)
{
    const struct setting *setting = setting_find(word);
    return setting && (setting->flags & SETTING_SECRET);
}

/* Goes by the words before it and not by the grammar, so that a mistyped request is covered too. */
static bool is_secret(const struct request *request, size_t index)
{
    const struct slice *words = request->words;
    if (index == 0)
        return false;
    if (slice_is(words[0], "auth"))
        return true;
    if (slice_is(words[0], "hello"))
        return slice_is(words[index - 1], "auth") || (index > 2 && slice_is(words[index - 2], "auth"));
    return slice_is(words[0], "config") && index > 2 && slice_is(words[1], "set") &&
           names_secret(words[index - 1]);
}

struct slice redacted_word(const struct request *request, size_t index)
{
    return is_secret(request, index) ? SLICE("(redacted)") : request->words[index];
}
