#include "tools/bench/sweep/tools.h"

#include "base/clock.h"
#include "base/memory.h"
#include "tools/bench/sweep/template.h"
#include "tools/harness/files.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define BIGGEST_KEYS "redis-cli -p @port --memkeys"

const struct tool_workload tool_workloads[] = {
    {"backup-list", "venn-backup list @backup", "ls -l @store"},
    {"backup-verify", "venn-backup verify @backup", "redis-check-rdb @rdb"},
    {"backup-prune", "venn-backup prune @new --keep 1", "rm @new", "cp -a @backup @new; sync @new",
     "cp @rdb @new; sync @new"},
    {"backup-salvage", "venn-backup salvage @store @new", "redis-check-aof @aof; REPLAY"},
    {"backup-import", "venn-backup import @rdb @new", "LOAD"},
    {"backup-export", "venn-backup export @store @new", "redis-cli -p @port SAVE"},
    {"inspect-keys", "venn-inspect keys @store", "redis-cli -p @port --scan"},
    {"inspect-keys-top", "venn-inspect keys @store --top 10", BIGGEST_KEYS},
    {"inspect-prefixes", "venn-inspect prefixes @store", BIGGEST_KEYS},
    {"inspect-report", "venn-inspect report @store --output @new", BIGGEST_KEYS},
    {"inspect-get", "venn-inspect get @backup user:1000007", "LOAD"},
    {"inspect-log", "venn-inspect log @store --match user:1000007",
     "grep -r -a -h -A 20 user:1000007 @store"},
    {"inspect-verify", "venn-inspect verify @store", "redis-check-rdb @rdb; redis-check-aof @aof"},
    {"inspect-diff", "venn-inspect diff @backup @store", "LOAD; LOAD"},
    {"inspect-dump", "venn-inspect dump @store --format resp", "redis-cli -p @port --rdb @new"},
    {"inspect-undo", "venn-inspect undo @store --after-lsn @loaded", "REPLAY"},
    {"inspect-reapply", "venn-inspect reapply @diverged @store"},
    {0},
};

enum {
    LATER_WRITES = 1000,
    MOST_WORDS = 16,
};

/* For memory_free. */
static char *scratch(const struct trial *trial, const char *name)
{
    return text_format("%s/%s", trial->server->root, name);
}

static char *beside_server(const struct trial *trial, const char *name)
{
    const char *server = trial->server->program, *slash = strrchr(server, '/');
    return text_format("%.*s%s", slash ? (int)(slash + 1 - server) : 0, server, name);
}

static char *fill_word(const struct trial *trial, const char *word)
{
    const char *store = trial->server->directory;
    if (word[0] != '@')
        return memory_copy_text(word);
    if (strcmp(word, "@store") == 0)
        return memory_copy_text(store);
    if (strcmp(word, "@port") == 0)
        return text_format("%d", trial->server->port);
    if (strcmp(word, "@loaded") == 0)
        return text_format("%ju", (uintmax_t)trial->serial);
    if (strcmp(word, "@aof") == 0)
        return text_format("%s/appendonlydir/appendonly.aof.1.incr.aof", store);
    if (strcmp(word, "@rdb") == 0)
        return text_format("%s/dump.rdb", trial->is_venn ? trial->server->root : store);
    return scratch(trial, word + 1);
}

static char *find_program(const struct trial *trial, const char *name)
{
    /* The checkers are the server under another name. */
    if (strncmp(name, "redis-check-", strlen("redis-check-")) == 0)
        return memory_copy_text(trial->server->program);
    char *program = beside_server(trial, name);
    if (access(program, X_OK) == 0)
        return program;
    memory_free(program);
    return memory_copy_text(name);
}

/* Returns the milliseconds that it took. */
static double run_program(const struct trial *trial, char *line)
{
    char *words[MOST_WORDS + 1] = {fill_word(trial, strsep(&line, " "))};
    size_t count = 1;
    while (line && count < MOST_WORDS)
        words[count++] = fill_word(trial, strsep(&line, " "));
    char *program = find_program(trial, words[0]), *output = scratch(trial, "output");
    unlink(output);
    int64_t start_ns = clock_steady_ns();
    pid_t child = child_start(
        &(struct child_options){(const char **)words, program, .output = output, .errors = output});
    /* child_wait alone looks only once a millisecond. */
    TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)child, &(siginfo_t){0}, WEXITED | WNOWAIT));
    double took_ms = milliseconds_since(start_ns);
    struct buffer text = {0};
    if (child_wait(child, 0) != 0)
        trial_fail(trial, "%s failed: %s", program, files_read(output, &text) ? (char *)text.data : "");
    for (size_t i = 0; i < count; i++)
        memory_free(words[i]);
    memory_free(program);
    memory_free(output);
    return took_ms;
}

static struct trial start_in(const struct trial *trial, const char *directory)
{
    char *flags = text_format("--appendonly no --dir '%s'", directory);
    struct trial another = trial_start_another(trial, flags);
    memory_free(flags);
    return another;
}

static double load_another(const struct trial *trial)
{
    int64_t start_ns = clock_steady_ns();
    struct trial another = start_in(trial, trial->server->directory);
    double took_ms = milliseconds_since(start_ns);
    trial_end(&another);
    return took_ms;
}

static double run_lines(struct trial *trial, const char *lines)
{
    double took_ms = 0;
    char *copy = lines ? memory_copy_text(lines) : NULL;
    for (char *rest = copy; rest;) {
        char *line = strsep(&rest, ";");
        line += strspn(line, " ");
        took_ms += strcmp(line, "LOAD") == 0     ? load_another(trial)
                   : strcmp(line, "REPLAY") == 0 ? trial_restart(trial)
                                                 : run_program(trial, line);
    }
    memory_free(copy);
    return took_ms;
}

void tools_read_output(struct trial *trial, const char *lines, struct buffer *output)
{
    run_lines(trial, lines);
    char *path = scratch(trial, "output");
    if (!files_read(path, output))
        trial_fail(trial, "can't read %s", path);
    memory_free(path);
}

static void write_and_save(struct trial *trial, const struct dataset *dataset, const char *request)
{
    struct scope scope = {dataset, trial};
    struct template template = {0};
    struct batch batch = {0};
    struct tally tally = {0};
    template_parse(&template, request, &scope);
    for (uint64_t i = 0; i < trial_scaled(trial, LATER_WRITES); i++)
        template_fill(&template, &scope, i, &batch);
    pipeline_pour(trial->client, &batch, &tally);
    if (tally.error[0])
        trial_fail(trial, "%s: %s", request, tally.error);
    template_free(&template);
    batch_free(&batch);
    trial_ask(trial, "SAVE");
    trial_settle(trial);
}

/* Even an idle server renames and removes files now and then. */
static void run_while_frozen(struct trial *trial, const char *lines)
{
    pid_t server = trial->server->pid;
    kill(server, SIGSTOP);
    TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)server, &(siginfo_t){0}, WSTOPPED | WEXITED | WNOWAIT));
    run_lines(trial, lines);
    kill(server, SIGCONT);
}

void tools_prepare(struct trial *trial, const struct dataset *dataset)
{
    write_and_save(trial, dataset, "SADD @tags @tags.out");
    if (trial->is_venn) {
        trial->serial = (uint64_t)trial_info(trial, "log_last_lsn");
        run_lines(trial, "venn-backup create @store @backup");
        run_while_frozen(trial, "cp -a @store @diverged");
        char *directory = scratch(trial, "diverged");
        struct trial former = start_in(trial, directory);
        write_and_save(&former, dataset, "INCR @counter");
        trial_end(&former);
        memory_free(directory);
    }
    write_and_save(trial, dataset, "HSET @user @profile");
    if (trial->is_venn)
        run_lines(trial, "venn-backup create @store @backup; venn-backup export @store @rdb");
}

void tools_measure(struct sweep_row *row, struct trial *trials)
{
    const struct tool_workload *tool = row->tool;
    const struct bench *bench = trials->bench;
    for (int round = 0; round < bench->rounds; round++) {
        for (struct trial *trial = trials; trial < trials + (tool->theirs ? bench->contender_count : 1);
             trial++) {
            run_lines(trial, trial->is_venn ? tool->our_before : tool->their_before);
            samples_add(&row->samples[trial->contender],
                        run_lines(trial, trial->is_venn ? tool->ours : tool->theirs));
            run_lines(trial, "rm -rf @new");
        }
    }
}
