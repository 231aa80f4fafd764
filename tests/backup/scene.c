#include "tests/backup/scene.h"

#include "base/clock.h"
#include "tests/support/holdings.h"
#include "tools/common/time_text.h"
#include "tools/harness/files.h"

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

const char *contents_of(struct remote *client)
{
    struct buffer out = {0};
    holdings_describe(client, &out);
    const char *text = test_format("%s", (const char *)out.data);
    buffer_free(&out);
    return text;
}

const char *contents_at(const char *directory)
{
    struct served served = served_from(directory);
    const char *contents = contents_of(served.client);
    served_finish(served);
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
