/* `diff`: the keys and members that differ between two sources or two moments. */
#include "tools/inspect/keys/comparison.h"
#include "tools/inspect/repair/patch.h"
#include "tools/inspect/verbs/inquiry.h"

struct listing {
    struct rows rows;
    const struct ranked *key;
};

static void add_row(void *context, const struct difference *difference)
{
    static const char *const changes[] = {
        [DIFFERENCE_ADDED] = "added", [DIFFERENCE_REMOVED] = "removed", [DIFFERENCE_CHANGED] = "changed"};
    struct listing *listing = context;
    rows_count(&listing->rows, listing->key->database);
    rows_bytes(&listing->rows, listing->key->name);
    rows_word(&listing->rows, changes[difference->kind]);
    difference_add_cells(&listing->rows, difference);
}

static void show_differences(struct inquiry *inquiry, struct transaction *olds, struct transaction *news,
                             const struct ranking *differing)
{
    static const char *const columns[] = {"db", "key", "change", "what", "member", "old", "new", NULL};
    bool writes_commands = inquiry->sink.format == FORMAT_RESP;
    int64_t now_ms = clock_wall_ms(&system_clock);
    struct resp resp = {.sink = &inquiry->sink};
    struct listing listing;
    if (!writes_commands)
        rows_begin(&listing.rows, &inquiry->sink, (struct rows_layout){columns, .abridged = true});
    for (size_t i = 0; i < differing->count; i++) {
        listing.key = &differing->items[i];
        struct stored_key old = catalog_get(olds, listing.key->database, listing.key->name);
        struct stored_key new = catalog_get(news, listing.key->database, listing.key->name);
        struct difference whole = difference_of_keys(&old, &new);
        if (writes_commands)
            patch_change(&resp, &old, &new, now_ms);
        else if (inquiry->keys_only)
            add_row(&listing, &whole);
        else
            compare_keys(&old, &new, (struct difference_visitor){add_row, &listing});
    }
    if (writes_commands)
        resp_end(&resp);
    else
        rows_end(&listing.rows);
}

/* The keys that differ are found first, so that they can be shown in order. */
static void compare_engines(struct inquiry *inquiry, struct engine *old, struct engine *new)
{
    struct ranking differing = {0};
    find_differing_keys(old, new, &inquiry->filter, &inquiry->source.progress, &differing);
    ranking_settle(&differing);
    struct transaction *olds = catalog_reader(old), *news = catalog_reader(new);
    show_differences(inquiry, olds, news, &differing);
    inquiry->differs = differing.count > 0;
    ranking_free(&differing);
    transaction_destroy(olds);
    transaction_destroy(news);
}

enum status inspect_diff(struct inquiry *inquiry, struct error *error)
{
    struct tool_source second;
    struct loaded old = {0};
    struct loaded new = {0};
    struct source_choice first = {.until = inquiry->after, .skip_foreign = inquiry->choice.skip_foreign};
    enum status status = tool_source_open(&second, inquiry->second_path, error);
    if (status == STATUS_OK)
        status = tool_source_load(&inquiry->source, first, &old, error);
    if (status != STATUS_OK)
        goto close;
    status = tool_source_load(&second, inquiry->choice, &new, error);
    if (status == STATUS_OK) {
        compare_engines(inquiry, old.engine, new.engine);
        tool_source_leave_engine(new.engine);
    }
    tool_source_leave_engine(old.engine);
close:
    tool_source_close(&second);
    return status;
}
