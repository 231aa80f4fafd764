#include "tests/backup/aof_scene.h"

#include "tools/harness/files.h"

/* NULL at the end. */
static const char *next_command(const char **commands)
{
    if (!**commands)
        return NULL;
    const char *start = *commands, *end = strstr(start, "; ");
    *commands = end ? end + strlen("; ") : start + strlen(start);
    return test_format("%.*s", (int)((end ? end : *commands) - start), start);
}

/* Takes over the buffer, and returns bytes that last. */
static struct slice keep(struct buffer *bytes)
{
    struct slice kept = test_read(test_file("bytes", buffer_slice(bytes)));
    buffer_free(bytes);
    return kept;
}

struct slice aof_of(const char *commands)
{
    struct remote encoder = {0};
    for (const char *line; (line = next_command(&commands));)
        if (*line == '#')
            buffer_printf(&encoder.output, "%s\r\n", line);
        else
            remote_queue_line(&encoder, line);
    return keep(&encoder.output);
}

const char *aof_file(const char *commands)
{
    return test_file("appendonly.aof", aof_of(commands));
}

struct slice joined(struct slice first, struct slice second)
{
    struct buffer out = {0};
    buffer_append(&out, first);
    buffer_append(&out, second);
    return keep(&out);
}

void put_file(const char *directory, const char *name, struct slice content)
{
    assert_true(files_write(path_in(directory, name), content));
}

struct outcome assert_imports_as(const char *source, const char *option, const char *commands)
{
    const char *target = new_path();
    struct outcome outcome = BACKUP_OK("import", source, target, option);
    struct served served = served_from(target);
    const char *imported = contents_of(served.client);
    expect(served.client, "FLUSHALL", "OK");
    for (const char *line; (line = next_command(&commands));)
        assert_int_not_equal(ask(served.client, "%s", line)->kind, RESPONSE_ERROR);
    assert_string_equal(imported, contents_of(served.client));
    served_finish(served);
    return outcome;
}

const char *import_refusal(const char *source, const char *option)
{
    const char *target = new_path();
    struct outcome outcome = BACKUP("import", source, target, option);
    assert_int_equal(outcome.status, 1);
    assert_nothing_at(target);
    return outcome.errors;
}

struct served redis_with_aof(const char *flags)
{
    struct instance *node = redis_start(test_format("--appendonly yes --appendfsync no %s", flags));
    return (struct served){node, node_connect(node)};
}

void rewrite_aof(struct remote *client)
{
    assert_contains(response_text(ask(client, "BGREWRITEAOF")), "started");
    WAIT_UNTIL(info_integer(client, "aof_rewrite_in_progress") == 0);
}
