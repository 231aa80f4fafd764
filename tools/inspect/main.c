/* venn-inspect: looks inside a data directory, a backup or Redis's files. */
#include "tools/common/output.h"
#include "tools/inspect/options.h"

#include <locale.h>
#include <unistd.h>

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define ROW_FORMATS WORDS("table", "json", "csv")
#define ROWS_OR_RESP WORDS("table", "json", "csv", "resp")
#define RESP_OR_ROWS WORDS("resp", "table", "json", "csv")

#define TAKES(name) CLI_OPTION(OPTION_##name)
#define OF_ALL                                                                                               \
    (TAKES(UNTIL) | TAKES(UNTIL_LSN) | TAKES(POINT) | TAKES(SKIP_UNSUPPORTED) | TAKES(FORMAT) | TAKES(OUTPUT))
#define FILTERS (TAKES(MATCH) | TAKES(TYPE) | TAKES(DB) | TAKES(ESCAPED))
#define SORTING (TAKES(SORT) | TAKES(REVERSE) | TAKES(TOP))
#define AFTER (TAKES(AFTER) | TAKES(AFTER_LSN))
#define OVERWRITING (TAKES(MERGE) | TAKES(REPLACE))

/* As with diff(1), since 1 is an answer there. */
#define EXIT_DIFFERENT EXIT_FAILED
#define EXIT_TROUBLE EXIT_MISUSED

/* NULL for standard output. */
static const char *output_path(const struct cli_call *call)
{
    const char *path = call->values[OPTION_OUTPUT];
    return path && is_standard_stream(path) ? NULL : path;
}

static enum status answer(const struct cli_call *call, verb *inspect, bool takes_tail,
                          struct inquiry *inquiry, struct error *error)
{
    const char *path = output_path(call);
    struct output output = {0};
    enum status status =
        takes_tail ? tool_source_open_log(&inquiry->source, call->operands[0], inquiry->base_path, error)
                   : tool_source_open(&inquiry->source, call->operands[0], error);
    if (status == STATUS_OK && path)
        status = output_open_file(&output, path, error);
    if (status == STATUS_OK) {
        inquiry->sink.stream = path ? output.stream : stdout;
        inquiry->sink.progress = !path && isatty(STDOUT_FILENO) ? &inquiry->source.progress : NULL;
        status = inspect(inquiry, error);
    }
    progress_clear(&inquiry->source.progress);
    /* cli_main would notice too, but with the status that to `diff` means "they differ". */
    if (status == STATUS_OK && (fflush(stdout) != 0 || ferror(stdout))) {
        status = error_set(error, STATUS_IO, "cannot write to standard output");
        clearerr(stdout);
    }
    if (status == STATUS_OK && path)
        status = output_commit_file(&output, error);
    output_close(&output);
    tool_source_close(&inquiry->source);
    return status;
}

static bool would_garble_terminal(const struct cli_call *call, enum format format)
{
    if (format != FORMAT_RESP || output_path(call) || !isatty(STDOUT_FILENO))
        return false;
    cli_misuse(
        "resp holds raw bytes: pipe it to redis-cli --pipe, give --output, or choose another --format");
    return true;
}

static enum exit_code run(const struct cli_call *call, verb *inspect, struct dialect dialect)
{
    struct inquiry inquiry;
    struct arena arena = {0};
    struct error error;
    enum exit_code code = EXIT_MISUSED;
    if (options_read(call, dialect, &inquiry, &arena) && !would_garble_terminal(call, inquiry.sink.format)) {
        code = cli_finish(answer(call, inspect, dialect.takes_tail, &inquiry, &error), &error);
        if (inspect == inspect_diff)
            code = code != EXIT_DONE ? EXIT_TROUBLE : inquiry.differs ? EXIT_DIFFERENT : EXIT_DONE;
    }
    arena_free(&arena);
    return code;
}

static enum exit_code run_summary(const struct cli_call *call)
{
    return run(call, inspect_summary, (struct dialect){.formats = ROW_FORMATS});
}

static enum exit_code run_keys(const struct cli_call *call)
{
    return run(call, inspect_keys,
               (struct dialect){ROW_FORMATS, .orders = WORDS("key", "bytes", "members", "deadline", "type")});
}

static enum exit_code run_prefixes(const struct cli_call *call)
{
    return run(call, inspect_prefixes,
               (struct dialect){ROW_FORMATS, .orders = WORDS("bytes", "keys", "members", "prefix")});
}

static enum exit_code run_get(const struct cli_call *call)
{
    return run(call, inspect_get,
               (struct dialect){ROWS_OR_RESP, .takes_key = true, .only_for_resp = OVERWRITING});
}

static enum exit_code run_log(const struct cli_call *call)
{
    return run(call, inspect_log,
               (struct dialect){ROWS_OR_RESP, .takes_tail = true, .only_for_resp = TAKES(DROP_DEADLINES),
                                .not_for_resp = TAKES(MEMBER) | TAKES(TYPE)});
}

static enum exit_code run_verify(const struct cli_call *call)
{
    return run(call, inspect_verify, (struct dialect){.formats = ROW_FORMATS});
}

static enum exit_code run_diff(const struct cli_call *call)
{
    return run(call, inspect_diff,
               (struct dialect){ROWS_OR_RESP, .takes_second_source = true, .not_for_resp = TAKES(KEYS_ONLY)});
}

static enum exit_code run_dump(const struct cli_call *call)
{
    return run(call, inspect_dump,
               (struct dialect){WORDS("json", "csv", "resp"), .only_for_resp = OVERWRITING});
}

static enum exit_code run_undo(const struct cli_call *call)
{
    return run(call, inspect_undo, (struct dialect){RESP_OR_ROWS, .needs_range = true});
}

static enum exit_code run_reapply(const struct cli_call *call)
{
    return run(call, inspect_reapply,
               (struct dialect){RESP_OR_ROWS, .takes_tail = true, .takes_second_source = true});
}

static enum exit_code run_report(const struct cli_call *call)
{
    return run(call, inspect_report, (struct dialect){.formats = WORDS("html")});
}

static const struct cli_verb verbs[] = {
    {"summary", "SOURCE", "snapshots, log segments, sizes, and keys by type and encoding", OF_ALL | FILTERS,
     run_summary},
    {"keys", "SOURCE", "each key's type, encoding, members, bytes and deadline", OF_ALL | FILTERS | SORTING,
     run_keys},
    {"prefixes", "SOURCE", "keys, bytes and keys without a deadline, by prefix",
     OF_ALL | FILTERS | SORTING | TAKES(DEPTH) | TAKES(SEPARATOR), run_prefixes},
    {"get", "SOURCE KEY", "what one key holds",
     OF_ALL | TAKES(DB) | TAKES(ESCAPED) | TAKES(DROP_DEADLINES) | OVERWRITING, run_get},
    {"log", "SOURCE", "each retained change, oldest first",
     (OF_ALL & ~TAKES(SKIP_UNSUPPORTED)) | FILTERS | AFTER | TAKES(MEMBER) | TAKES(OP) | TAKES(BASE) |
         TAKES(DROP_DEADLINES),
     run_log},
    {"verify", "SOURCE", "check every checksum and structure", OF_ALL, run_verify},
    {"diff", "A B", "keys and members that differ; --after chooses the moment\nof A, and --until that of B",
     OF_ALL | FILTERS | AFTER | TAKES(KEYS_ONLY), run_diff},
    {"dump", "SOURCE", "all the data, losslessly, as json, csv or resp",
     OF_ALL | FILTERS | TAKES(DROP_DEADLINES) | OVERWRITING, run_dump},
    {"undo", "SOURCE",
     "commands that reverse some writes, and spare what later\nwrites touched; --format table previews them",
     (OF_ALL & ~(TAKES(POINT) | TAKES(SKIP_UNSUPPORTED))) | FILTERS | AFTER | TAKES(LSN), run_undo},
    {"reapply", "DIVERGED PRIMARY",
     "commands that bring writes which a failover set aside to\nthe new primary, and spare what it has "
     "written since",
     TAKES(FORMAT) | TAKES(OUTPUT) | FILTERS, run_reapply},
    {"report", "SOURCE", "one HTML page: memory by prefix, largest keys, encodings\nand writes over time",
     OF_ALL | FILTERS | TAKES(TOP) | TAKES(SEPARATOR), run_report},
    {0},
};

static const struct cli_program program = {
    .name = "venn-inspect",
    .introduction = "Looks inside a SOURCE: a data directory (its server stopped or running), a\n"
                    "backup, or Redis's RDB file, append-only file or directory. It changes no byte\n"
                    "of it.",
    .verbs = verbs,
    .options = inspect_options,
    .epilogue = "Examples:\n"
                "  venn-inspect keys venn-data --top 10\n"
                "  venn-inspect prefixes venn-data --depth 2 --format csv --output prefixes.csv\n"
                "  venn-inspect get venn-data user:42:tags --until 10m\n"
                "  venn-inspect log venn-data --match admins --member ann\n"
                "  venn-inspect log venn-data --op flushdb\n"
                "  venn-inspect undo venn-data --lsn 9042 --format table\n"
                "  venn-inspect undo venn-data --lsn 9042 | redis-cli --pipe\n"
                "  venn-inspect diff venn-data venn-data --after 10m\n"
                "  venn-inspect dump dump.rdb --match 'cart:*' --format resp | redis-cli --pipe\n"
                "  venn-inspect report dump.rdb --output report.html\n"
                "\n"
                "Exit status:\n"
                "  0  success\n"
                "  1  damage, a missing key or another failure; for diff, that A and B differ\n"
                "  2  a wrong command line; for diff, any failure\n",
};

int main(int count, char **arguments)
{
    /* What we print is UTF-8 in any locale, and tables need its widths. */
    (void)setlocale(LC_CTYPE, "C.UTF-8");
    return cli_main(&program, count, arguments);
}
