#include "tests/backup/scene.h"

#include "base/bytes.h"
#include "base/clock.h"
#include "tools/common/time_text.h"
#include "tools/harness/files.h"

#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    LARGE = 1500,
    NAMES_A_COMMAND = 1000
};

void assert_refused(struct outcome outcome, const char *words)
{
    assert_contains(outcome.errors, words);
    assert_int_equal(outcome.status, 1);
}

const char *path_in(const char *directory, const char *name)
{
    return test_format("%s/%s", directory, name);
}

const char *new_path(void)
{
    return path_in(test_directory(), "new");
}

void assert_nothing_at(const char *path)
{
    assert_string_equal(RUN_OK("ls", "-A", dirname((char *)test_format("%s", path))).output, "");
}

void flip_bit(const char *path, size_t offset)
{
    struct slice bytes = test_read(path);
    assert_true(offset < bytes.size);
    ((uint8_t *)bytes.data)[offset] ^= 1;
    assert_true(files_write(path, bytes));
}

/* Each item is the prefix and a number, after another number if there are pairs. */
static void add_items(struct remote *client, const char *command, const char *prefix, bool pairs, int first,
                      int count)
{
    struct buffer line = {0};
    buffer_printf(&line, "%s", command);
    for (int i = first; i < first + count; i++) {
        if (pairs)
            buffer_printf(&line, " %d", i * 7);
        buffer_printf(&line, " %s%u", prefix, (unsigned)i * 2654435761U);
    }
    assert_int_equal(ask(client, "%s", (const char *)line.data)->kind, RESPONSE_INTEGER);
    buffer_free(&line);
}

void add_names(struct remote *client, const char *key, int first, int count)
{
    for (int done = 0; done < count; done += NAMES_A_COMMAND)
        add_items(client, test_format("SADD %s", key), "user:", false, first + done,
                  MIN(NAMES_A_COMMAND, count - done));
}

void fill_with_everything(struct remote *client)
{
    for (int count = 3; count <= LARGE; count *= LARGE / 3) {
        add_items(client, test_format("SADD ids:%d", count), "", false, 0, count);
        add_items(client, test_format("SADD names:%d", count), "user:", false, 0, count);
        add_items(client, test_format("ZADD board:%d", count), "user:", true, 0, count);
        add_items(client, test_format("HSET record:%d", count), "value:", true, 0, count);
        add_items(client, test_format("RPUSH queue:%d", count), "job:", false, 0, count);
        add_items(client, test_format("PFADD visitors:%d", count), "user:", false, 0, count);
    }
    expect(client, "SET \"odd\\x00\\xff\\n\" \"\"", "OK");
    expect(client, "SETRANGE long 20000 end", "20003");
    expect(client, "SET session token PXAT 9999999999999", "OK");
    expect(client, "SELECT 5", "OK");
    expect(client, "SADD elsewhere \"\" a", "2");
    expect(client, "SELECT 0", "OK");
}

static const char *describe_value(struct remote *client, struct slice key, struct buffer *out)
{
    static const struct {
        const char *type, *command, *rest;
        size_t sorted_by;
    } readers[] = {{"string", "GET", "", 0},
                   {"list", "LRANGE", "0 -1", 0},
                   {"set", "SMEMBERS", "", 1},
                   {"hash", "HGETALL", "", 2},
                   {"zset", "ZRANGE", "0 -1 WITHSCORES", 0}};
    struct buffer hex = {0};
    buffer_printf(&hex, "\"");
    for (size_t i = 0; i < key.size; i++)
        buffer_printf(&hex, "\\x%02x", key.data[i]);
    const char *quoted = test_format("%s\"", (const char *)hex.data);
    buffer_free(&hex);
    const char *type = test_format("%s", response_text(ask(client, "TYPE %s", quoted)));
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        if (strcmp(type, readers[i].type) != 0)
            continue;
        struct response *value = ask(client, "%s %s %s", readers[i].command, quoted, readers[i].rest);
        if (readers[i].sorted_by)
            response_sort(value, readers[i].sorted_by);
        response_describe(value, out);
    }
    return quoted;
}

const char *contents_of(struct remote *client)
{
    struct buffer out = {0}, keys = {0};
    for (int database = 15; database >= 0; database--) {
        expect(client, test_format("SELECT %d", database), "OK");
        struct response *listed = ask(client, "KEYS *");
        response_sort(listed, 1);
        keys.size = 0;
        for (size_t i = 0; i < listed->count; i++)
            append_sized(&keys, listed->items[i].text);
        for (struct reader rest = reader_of(buffer_slice(&keys)); rest.rest.size > 0;) {
            const char *key = describe_value(client, read_sized(&rest), &out);
            buffer_printf(&out, " %d %s %" PRId64 "\n", database, key,
                          ask(client, "PEXPIRETIME %s", key)->integer);
        }
    }
    const char *text = test_format("%s", out.size ? (const char *)out.data : "");
    buffer_free(&out);
    buffer_free(&keys);
    return text;
}

struct served serve(const char *directory)
{
    struct instance *node = venn_prepare("");
    assert_int_equal(rename(directory, node->directory), 0);
    node_start(node);
    return (struct served){node, node_connect(node)};
}

struct served serve_empty(const char *flags)
{
    struct instance *node = venn_start(flags);
    return (struct served){node, node_connect(node)};
}

void unserve(struct served served)
{
    remote_close(served.client);
    node_finish(served.node);
}

const char *contents_at(const char *directory)
{
    struct served served = serve(directory);
    const char *contents = contents_of(served.client);
    unserve(served);
    return contents;
}

const char *last_lsn(const char *source)
{
    struct outcome listed = BACKUP_OK("list", source);
    const char *row = memrchr(listed.output, '\n', listed.output_size - 1);
    char lsn[32];
    assert_int_equal(sscanf(row, "%*s %*s %31s", lsn), 1);
    return test_format("%s", lsn);
}

const char *time_now(void)
{
    return test_format("%s", time_format(system_clock.wall_us(&system_clock)).text);
}
