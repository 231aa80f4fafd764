#include "tools/bench/rows/backup_rows.h"

#include "base/clock.h"
#include "tools/bench/data/shapes.h"
#include "tools/harness/files.h"

#include <limits.h>
#include <stdio.h>

enum {
    SCATTERED_WRITES = 1000,
    SEED = 200,
    TIMEOUT_MS = 30 * 60 * 1000,
};

struct path {
    char text[PATH_MAX];
};

static struct path scratch(const struct trial *trial, const char *name)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%s", trial->server->root, name);
    return path;
}

/* The tools lie beside the server. Returns the milliseconds that it took. */
static double run_tool(const struct trial *trial, const char *const *arguments)
{
    const char *server = trial->server->program, *slash = strrchr(server, '/');
    struct path program, output = scratch(trial, "tool.log");
    snprintf(program.text, sizeof program.text, "%.*s%s", slash ? (int)(slash + 1 - server) : 0, server,
             arguments[0]);
    int64_t start_ns = clock_steady_ns();
    pid_t child = child_start(&(struct child_options){arguments, program.text, .output = output.text});
    if (child_wait(child, TIMEOUT_MS) != 0)
        trial_fail(trial, "%s %s failed", program.text, arguments[1]);
    return milliseconds_since(start_ns);
}

static void time_tools(struct trial *trial)
{
    const char *store = trial->server->directory;
    struct path backup = scratch(trial, "backup"), restored = scratch(trial, "restored");
    trial_record(trial, "backup/create", run_tool(trial, LIST("venn-backup", "create", store, backup.text)));
    trial_record(trial, "backup/restore",
                 run_tool(trial, LIST("venn-backup", "restore", backup.text, restored.text)));
    trial_record(trial, "backup/summary", run_tool(trial, LIST("venn-inspect", "summary", store)));
    files_remove_tree(backup.text);
    files_remove_tree(restored.text);
}

static void write_and_save(struct trial *trial)
{
    shapes_scatter_writes(trial, SCATTERED_WRITES, SEED + (uint64_t)trial->round);
    trial_ask(trial, "SAVE");
}

/* History would make the first backup larger, and so the growth look smaller. */
static void measure_growth(struct trial *trial)
{
    const char *store = trial->server->directory;
    struct path backup = scratch(trial, "backup");
    run_tool(trial, LIST("venn-backup", "create", store, backup.text, "--no-history"));
    double first = (double)files_tree_bytes(backup.text);
    write_and_save(trial);
    run_tool(trial, LIST("venn-backup", "create", store, backup.text));
    trial_record(trial, "backup/growth", (double)files_tree_bytes(backup.text) / first - 1);
    files_remove_tree(backup.text);
}

void measure_backup(struct trial *trial)
{
    if (trial->is_venn) {
        time_tools(trial);
        measure_growth(trial);
        return;
    }
    write_and_save(trial);
    double load_ms = trial_restart(trial);
    for (const char *const *row = LIST("backup/create", "backup/restore", "backup/summary"); *row; row++)
        trial_record(trial, *row, load_ms);
}
