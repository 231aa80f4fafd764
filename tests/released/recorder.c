/* recorder COMMANDS ARCHIVE: makes a release's `store` and `backup`, and packs them. Each line of COMMANDS
 * is a command, or one of the directions below for what a client cannot bring about at will. */
#include "base/number.h"
#include "engine/engine_internal.h"
#include "engine/keyspace/member_deadlines.h"
#include "engine/replica/replication.h"
#include "tests/support/program.h"
#include "tests/support/workbench.h"
#include "tools/harness/phrase.h"

#include "engine/changes/removals.h"
#include <stdio.h>

struct recorder {
    struct workbench bench;
    const char *folder;
    unsigned database;
    bool in_multi;
};

static int64_t number_of(struct slice word)
{
    int64_t number;
    assert_true(integer_parse(word, &number));
    return number;
}

/* As an expiry does when the disk has no room for the members' names. */
static void expire_unnamed(struct recorder *recorder, struct slice key)
{
    struct transaction *transaction = recorder->bench.transaction;
    transaction_begin(transaction, recorder->database, 0);
    assert_int_equal(transaction_reserve(transaction, KIB, true), STATUS_OK);
    struct edit edit;
    assert_int_equal(edit_open(&edit, transaction, key, VALUE_NONE, OP_EXPIRED_UNTIL), STATUS_OK);
    edit_close_removing_until(&edit, recorder->bench.now_ms);
    transaction_commit(transaction);
}

static void set_following(struct recorder *recorder, bool following)
{
    struct error error;
    assert_int_equal(engine_set_following(recorder->bench.engine, following, &error), STATUS_OK);
}

static void back_up(struct recorder *recorder)
{
    workbench_restart(&recorder->bench);
    RUN_OK(test_built("venn-backup"), "create", recorder->bench.directory,
           test_format("%s/backup", recorder->folder));
}

/* False if the words are no direction. */
static bool direct(struct recorder *recorder, const struct slice *words)
{
    if (slice_is(words[0], "clock"))
        recorder->bench.now_ms = number_of(words[1]);
    else if (slice_is(words[0], "select"))
        recorder->database = (unsigned)number_of(words[1]);
    else if (slice_is(words[0], "multi") || slice_is(words[0], "exec"))
        recorder->in_multi = slice_is(words[0], "multi");
    else if (slice_is(words[0], "follow") || slice_is(words[0], "lead"))
        set_following(recorder, slice_is(words[0], "follow"));
    else if (slice_is(words[0], "expire-unnamed"))
        expire_unnamed(recorder, words[1]);
    else if (slice_is(words[0], "save"))
        workbench_save(&recorder->bench);
    else if (slice_is(words[0], "backup"))
        back_up(recorder);
    else
        return false;
    return true;
}

static void perform(struct recorder *recorder, const char *line)
{
    struct phrase words = {0};
    phrase_split(&words, line);
    if (!direct(recorder, words.items)) {
        const char *reply = workbench_run(&recorder->bench, recorder->database, "%s", line);
        if (*reply == '-')
            FAIL("%s: %s", line, reply);
    }
    if (!recorder->in_multi)
        workbench_commit(&recorder->bench);
    phrase_free(&words);
}

int main(int count, char **arguments)
{
    if (count != 3)
        FAIL("usage: recorder COMMANDS ARCHIVE");
    struct recorder recorder = {.folder = test_directory()};
    workbench_open(&recorder.bench);
    const char *text = (const char *)test_read(arguments[1]).data;
    for (const char *line; (line = test_next_line(&text));)
        perform(&recorder, line);
    workbench_close(&recorder.bench);
    assert_int_equal(rename(recorder.bench.directory, test_format("%s/store", recorder.folder)), 0);
    RUN_OK("tar", "--create", "--gzip", "--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--file",
           arguments[2], "--directory", recorder.folder, "store", "backup");
    return 0;
}
