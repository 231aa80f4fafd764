/* Random mistakes among random writes, undone through a real server and compared with undo_model.h. */
#include "base/random.h"
#include "tests/inspect/undo_model.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    ROUNDS = 80,
    ROUNDS_A_SNAPSHOT = 10,
    FIRST_WRITES = 30,
    MOST_MISTAKES = 6,
    MOST_LATER_WRITES = 14,
    WRITES_ON_THE_WAY = 6,
};

/* $s, $z, $h, $l and $k are keys that mostly hold a set, a sorted set, a hash, a list and a string, and $* is
 * any. $m is a member, $n a small number, $t a far deadline and $o the other database. `key` is the word that
 * names the key that is written. */
static const struct form {
    const char *text;
    enum request_kind kind;
    size_t key;
} forms[] = {
    {"SADD $s $m $m $m", ADDS_MEMBERS, 1},
    {"SADD $s $m", ADDS_MEMBERS, 1},
    {"SREM $s $m $m", REMOVES_MEMBERS, 1},
    {"SPEXPIREAT $s $t MEMBERS 2 $m $m", ON_MEMBER_DEADLINES, 1},
    {"SPERSIST $s MEMBERS 2 $m $m", ON_MEMBER_DEADLINES, 1},
    {"SPEXPIREAT $s 1 MEMBERS 1 $m", REMOVES_MEMBERS, 1},
    /* No member comes twice, since the model could not see a score that is changed and changed back. */
    {"ZADD $z $n a $n b $n c", UPDATES_MEMBER, 1},
    {"ZADD $z $n $m", UPDATES_MEMBER, 1},
    {"ZINCRBY $z 0.5 $m", UPDATES_MEMBER, 1},
    {"ZREM $z $m", REMOVES_MEMBERS, 1},
    {"ZPOPMIN $z 2", REMOVES_MEMBERS, 1},
    {"ZPEXPIREAT $z $t MEMBERS 2 $m $m", ON_MEMBER_DEADLINES, 1},
    {"HSET $h $m $n", SETS_FIELD, 1},
    {"HSET $h $m $n", SETS_FIELD, 1},
    {"HINCRBY $h $m 7", UPDATES_MEMBER, 1},
    {"HDEL $h $m $m", REMOVES_MEMBERS, 1},
    {"HPEXPIREAT $h $t FIELDS 2 $m $m", ON_MEMBER_DEADLINES, 1},
    {"RPUSH $l $m", ON_LIST, 1},
    {"RPUSH $l $m", ON_LIST, 1},
    {"LPUSH $l $m", ON_LIST, 1},
    {"LINSERT $l BEFORE $m $m", ON_LIST, 1},
    {"LINSERT $l AFTER $m $m", ON_LIST, 1},
    {"LSET $l $n $m", ON_LIST, 1},
    {"LPOP $l $n", ON_LIST, 1},
    {"RPOP $l 1", ON_LIST, 1},
    {"LREM $l $n $m", ON_LIST, 1},
    {"LREM $l -1 $m", ON_LIST, 1},
    {"LTRIM $l 1 4", ON_LIST, 1},
    {"SET $k $n", ON_STRING, 1},
    {"SET $k $n PXAT $t", ON_STRING, 1},
    {"INCR $k", ON_STRING, 1},
    {"APPEND $k $n", ON_STRING, 1},
    {"PFADD $k $m", ON_STRING, 1},
    {"PEXPIREAT $* $t", ON_DEADLINE, 1},
    {"PERSIST $*", ON_DEADLINE, 1},
    /* These come less often in later writes, which would otherwise leave little to undo. */
    {"DEL $*", ON_WHOLE_KEYS, 1},
    {"RENAME $* $*", ON_WHOLE_KEYS, 2},
    {"RENAME $l $l", ON_WHOLE_KEYS, 2},
    {"MOVE $* $o", ON_WHOLE_KEYS, 1},
    {"COPY $* $* REPLACE", ON_WHOLE_KEYS, 2},
    {"SUNIONSTORE $s $s $s", ON_WHOLE_KEYS, 1},
    {"SINTERSTORE $* $s $s", ON_WHOLE_KEYS, 1},
    {"ZUNIONSTORE $z 2 $z $s", ON_WHOLE_KEYS, 1},
    {"ZRANGESTORE $z $z 1 -1", ON_WHOLE_KEYS, 1},
    {"BITOP NOT $k $k", ON_WHOLE_KEYS, 2},
    {"SORT $l ALPHA STORE $l", ON_WHOLE_KEYS, 4},
    {"FLUSHDB", ON_DATABASES, 0},
    {"SWAPDB 0 1", ON_DATABASES, 0},
};

static const char TYPE_LETTERS[] = "szhlk";

struct game {
    struct served *served;
    struct random random;
    char focus; /* the letter of the type that most of this round's requests are for */
    json_t *live;
    struct buffer story;
    int64_t lsn;
};

static unsigned below(struct game *game, uint64_t bound)
{
    return (unsigned)random_below(&game->random, bound);
}

static void add_word(struct game *game, struct slice word, unsigned database, struct phrase *request)
{
    int letter = word.size == 2 && word.data[0] == '$' ? word.data[1] : 0;
    if (letter == 0)
        phrase_add(request, word);
    else if (letter == 'm')
        phrase_add_format(request, "%c", 'a' + below(game, 6));
    else if (letter == 'n')
        phrase_add_integer(request, below(game, 3));
    else if (letter == 't')
        phrase_add_integer(request, INT64_C(4102444800000) + below(game, 3));
    else if (letter == 'o')
        phrase_add_integer(request, !database);
    else if (letter == '*' || below(game, 12) == 0)
        phrase_add_format(request, "%c%u", below(game, 2) ? game->focus : TYPE_LETTERS[below(game, 5)],
                          below(game, 2));
    else
        phrase_add_format(request, "%c%u", letter, below(game, 4) == 0);
}

static const struct form *pick_form(struct game *game, bool often_whole)
{
    for (;;) {
        const struct form *form = &forms[below(game, COUNT_OF(forms))];
        bool whole = form->kind == ON_WHOLE_KEYS || form->kind == ON_DATABASES;
        bool in_focus =
            strstr(form->text, (const char[]){'$', game->focus, '\0'}) || strstr(form->text, "$*");
        if (below(game, whole ? often_whole ? 4 : 16 : in_focus ? 1 : 8) == 0)
            return form;
    }
}

static const char *name_key(unsigned database, struct slice key)
{
    return test_format("%u:%.*s", database, (int)key.size, (const char *)key.data);
}

typedef void model_taker(json_t *wanted, const struct model_write *write);

/* Sends requests until one is logged. */
static void write_one(struct game *game, model_taker *take, json_t *wanted)
{
    struct remote *client = game->served->client;
    struct phrase request = {0};
    const struct form *form;
    unsigned database;
    int64_t before = game->lsn;
    do {
        form = pick_form(game, take == model_take_mistake);
        database = below(game, 6) == 0;
        struct phrase words = {0};
        phrase_split(&words, form->text);
        phrase_clear(&request);
        for (size_t i = 0; i < words.count; i++)
            add_word(game, words.items[i], database, &request);
        phrase_free(&words);
        ask(client, "SELECT %u", database);
        assert_non_null(remote_call(client, &request));
    } while ((game->lsn = current_lsn(client)) == before);
    buffer_printf(&game->story, "%" PRId64 " in %u: ", game->lsn, database);
    phrase_describe(&request, &game->story);
    buffer_printf(&game->story, "\n");

    struct slice name = request.items[0], key = request.items[form->key];
    json_t *after = model_read(client);
    struct model_write write = {form->kind, &request, {name_key(database, key)}, game->live, after};
    if (slice_is(name, "RENAME"))
        write.keys[1] = name_key(database, request.items[1]);
    else if (slice_is(name, "MOVE") || slice_is(name, "SWAPDB"))
        write.keys[1] = name_key(!database, key);
    if (take)
        take(wanted, &write);
    json_decref(game->live);
    game->live = after;
    phrase_free(&request);
}

static void look_again(struct game *game)
{
    json_decref(game->live);
    game->live = model_read(game->served->client);
    game->lsn = current_lsn(game->served->client);
}

static _Noreturn void fail_game(const struct game *game, const char *what, const json_t *expected)
{
    fputs((const char *)game->story.data, stderr);
    fprintf(stderr, "expected %s\n   found %s\n", json_dumps(expected, JSON_SORT_KEYS),
            json_dumps(game->live, JSON_SORT_KEYS));
    FAIL("%s", what);
}

static void pipe_and_compare(struct game *game, struct slice commands, const json_t *wanted, const char *what)
{
    pipe_into(game->served->node, commands);
    look_again(game);
    if (!json_equal(game->live, wanted))
        fail_game(game, what, wanted);
}

/* Each member, score, value or string that the writes on the way have made must still be there. */
static void check_writes_on_the_way(struct game *game, struct slice commands)
{
    json_t *read = json_incref(game->live);
    buffer_printf(&game->story, "on the way:\n");
    for (int i = 0; i < WRITES_ON_THE_WAY; i++)
        write_one(game, NULL, NULL);
    json_t *written = json_incref(game->live), *key, *value;
    pipe_into(game->served->node, commands);
    look_again(game);
    const char *name, *member;
    json_object_foreach(written, name, key)
    {
        const json_t *old = json_object_get(json_object_get(read, name), "values");
        const json_t *new = json_object_get(json_object_get(game->live, name), "values");
        json_object_foreach(json_object_get(key, "values"), member,
                            value) if (!json_equal(value, json_object_get(old, member)) &&
                                       !json_equal(value, json_object_get(new, member)))
            fail_game(game, "a write on the way was destroyed", written);
    }
    json_decref(read);
    json_decref(written);
}

static void play_round(struct game *game)
{
    perform(game->served->client, "FLUSHALL");
    look_again(game);
    game->story.size = 0;
    game->focus = TYPE_LETTERS[below(game, strlen(TYPE_LETTERS))];
    for (unsigned count = below(game, FIRST_WRITES); count > 0; count--)
        write_one(game, NULL, NULL);
    json_t *wanted = json_deep_copy(game->live);
    int64_t first = game->lsn + 1;
    for (unsigned count = 1 + below(game, MOST_MISTAKES); count > 0; count--)
        write_one(game, model_take_mistake, wanted);
    model_end_mistake(wanted, game->live);
    const char *line =
        test_format("undo %s --lsn %" PRId64 "-%" PRId64, game->served->node->directory, first, game->lsn);
    for (unsigned count = below(game, MOST_LATER_WRITES); count > 0; count--)
        write_one(game, model_take_later, wanted);
    model_finish(wanted);
    buffer_printf(&game->story, "%s\n", line);

    struct slice commands = COMMANDS_OF("%s", line);
    if (below(game, 5) == 0) {
        check_writes_on_the_way(game, commands);
    } else {
        pipe_and_compare(game, commands, wanted, "the undo went wrong");
        pipe_and_compare(game, commands, wanted, "the same commands did harm the second time");
        pipe_and_compare(game, COMMANDS_OF("%s", line), wanted, "a second undo did harm");
    }
    json_decref(wanted);
}

static void undo_follows_the_model(void **state)
{
    struct game game = {*state, .random = random_seeded(test_seed())};
    for (int64_t round = 1, rounds = test_setting("VENN_ROUNDS", ROUNDS); round <= rounds; round++) {
        play_round(&game);
        if (round % ROUNDS_A_SNAPSHOT == 0)
            perform(game.served->client, "SAVE");
    }
    json_decref(game.live);
    buffer_free(&game.story);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        served_test(undo_follows_the_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
