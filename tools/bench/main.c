#include "base/memory.h"
#include "tools/bench/manual.h"
#include "tools/bench/report/machine.h"
#include "tools/bench/results.h"
#include "tools/bench/rows/catalog.h"
#include "tools/bench/sweep/sweep.h"
#include "tools/harness/files.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum {
    EXIT_USAGE = 2,
    DEFAULT_ROUNDS = 3,
    MOST_ROUNDS = 1000,
    LARGEST_SCALE = 100,
};

static const double SMALLEST_SCALE = 0.001;

static const char HELP[] =
    "Usage: venn-bench [OPTION]... [ROW]...\n"
    "Measures Venn and its peers in turn, checks that their answers agree, and prints Markdown.\n"
    "A ROW is a name from --list, its part before the slash, or a glob. The default is all of them.\n"
    "\n"
    "  --peer PROGRAM      a redis-server or valkey-server; may be repeated (default: those found)\n"
    "  --alone             measure only Venn\n"
    "  --venn PROGRAM      default: build/venn-server\n"
    "  --scale X           multiplies the sizes (default: 1)\n"
    "  --rounds N          default: 3\n"
    "  --integer-sets DIR  adds the roaring rows; DIR has a folder of files for each data set\n"
    "  --croaring LIBRARY  what those rows compare Venn with (default: libroaring.so)\n"
    "  --out DIR           for the reports and the servers' data (default: build/bench)\n"
    "  --manual DIR        runs the manual's rows, and rewrites its figures in the repository at DIR\n"
    "  --list              name the rows\n"
    "\n"
    "Example: venn-bench --alone --scale 0.5 memory 'algebra/ids-*'\n";

static const char PEER_ADVICE[] =
    "The targets are factors over Redis 8.8 and Valkey 9.1. To get them where they will be found:\n"
    "  micromamba create -y -p \"$PWD/build/peers/redis\" -c conda-forge redis-server=8.8\n"
    "  micromamba create -y -p \"$PWD/build/peers/valkey\" -c conda-forge valkey-server=9.1\n";

struct options {
    const char *peers[MOST_CONTENDERS];
    size_t peer_count;
    const char *out, *manual;
    bool is_alone, only_lists;
};

static _Noreturn void refuse(int status, const char *problem, const char *subject)
{
    fprintf(stderr, "venn-bench: %s: %s\n", problem, subject);
    exit(status);
}

static double parse_number(const char *text, double least, double most)
{
    char *end;
    double value = strtod(text, &end);
    if (*end || !(value >= least && value <= most))
        refuse(EXIT_USAGE, "not a number in range", text);
    return value;
}

static void parse_options(int argc, char **argv, struct bench *bench, struct options *options)
{
    static const struct option known[] = {
        {"peer", required_argument, NULL, 'p'},     {"alone", no_argument, NULL, 'a'},
        {"venn", required_argument, NULL, 'v'},     {"scale", required_argument, NULL, 's'},
        {"rounds", required_argument, NULL, 'r'},   {"integer-sets", required_argument, NULL, 'i'},
        {"croaring", required_argument, NULL, 'c'}, {"out", required_argument, NULL, 'o'},
        {"manual", required_argument, NULL, 'm'},   {"list", no_argument, NULL, 'l'},
        {"help", no_argument, NULL, 'h'},           {0},
    };
    for (int letter; (letter = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        switch (letter) {
        case 'p':
            if (options->peer_count == MOST_CONTENDERS - 1)
                refuse(EXIT_USAGE, "one peer too many", optarg);
            options->peers[options->peer_count++] = optarg;
            break;
        case 'a':
            options->is_alone = true;
            break;
        case 'v':
            bench->contenders[0].program = optarg;
            break;
        case 's':
            bench->scale = parse_number(optarg, SMALLEST_SCALE, LARGEST_SCALE);
            break;
        case 'r':
            bench->rounds = (int)parse_number(optarg, 1, MOST_ROUNDS);
            break;
        case 'i':
            bench->integer_sets = optarg;
            break;
        case 'c':
            bench->croaring = optarg;
            break;
        case 'o':
            options->out = optarg;
            break;
        case 'm':
            options->manual = optarg;
            break;
        case 'l':
            options->only_lists = true;
            break;
        case 'h':
            printf("%s\n%s", HELP, PEER_ADVICE);
            exit(EXIT_SUCCESS);
        default:
            refuse(EXIT_USAGE, "for the options, see", "--help");
        }
    }
}

static void gather_peers(struct bench *bench, const struct options *options)
{
    static const char *const usual[] = {"build/peers/redis/bin/redis-server",
                                        "build/peers/valkey/bin/valkey-server", "redis-server",
                                        "valkey-server"};
    for (size_t i = 0; i < options->peer_count; i++)
        if (!bench_add_peer(bench, options->peers[i]))
            refuse(EXIT_FAILURE, "can't run the peer", options->peers[i]);
    if (options->peer_count > 0)
        return;
    size_t found = 0;
    for (size_t i = 0; i < COUNT_OF(usual) && found < 2; i++)
        found += bench_add_peer(bench, usual[i]);
    if (found == 0 && !bench_add_peer(bench, "redis-check-rdb"))
        fputs("venn-bench: found no peer\n", stderr);
    if (bench->contender_count < 3)
        fputs(PEER_ADVICE, stderr);
}

struct reports {
    const struct bench *bench;
    const struct sweep *sweep;
    const char *folder;
};

/* So that a run which fails or is stopped leaves what it has measured. */
static void save_reports(void *context)
{
    const struct reports *reports = context;
    results_save(reports->bench, reports->sweep, reports->folder);
}

/* Returns the whole path, for free. A peer changes to its directory, and would then misread a relative one.
 */
static char *make_data_directory(const char *out)
{
    /* A fixed name, so that the next run clears away what an interrupted one has left. */
    char *path = text_format("%s/venn-bench-data", out), *whole;
    files_remove_tree(path);
    if ((mkdir(out, ACCESSPERMS) != 0 && errno != EEXIST) || mkdir(path, S_IRWXU) != 0 ||
        !(whole = realpath(path, NULL)))
        refuse(EXIT_FAILURE, "can't make the directory", path);
    memory_free(path);
    return whole;
}

static void run(struct bench *bench, struct sweep *sweep, const struct options *options)
{
    char *directory = make_data_directory(options->out);
    bench->directory = directory;
    /* Some rows have thousands of clients. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    if (!options->is_alone)
        gather_peers(bench, options);
    if (options->manual && bench->contender_count == 1)
        refuse(EXIT_FAILURE, "the manual's figures need a peer", "--peer");
    char *machine = machine_describe(bench->directory);
    bench->machine = machine;
    bench->date = time(NULL);
    bench->on_progress = save_reports;
    bench->progress_context = &(struct reports){bench, sweep, options->out};
    bench_run(bench);
    sweep_run(sweep, bench);
    files_remove_tree(bench->directory);
    results_print(bench, sweep);
    results_save(bench, sweep, options->out);
    fprintf(stderr, "The reports are in %s\n", options->out);
    if (options->manual)
        manual_write(bench, sweep, options->manual);
    memory_free(machine);
    free(directory);
}

static void list(const struct bench *bench, const struct sweep *sweep)
{
    for (size_t i = 0; i < bench->figure_count; i++)
        printf("%-32s %s\n", bench->figures[i].row->name, bench->figures[i].row->label);
    for (size_t i = 0; i < sweep->count; i++)
        printf("%-32s %s\n", sweep->rows[i].name, sweep->rows[i].request);
}

int main(int argc, char **argv)
{
    struct bench bench = {.workloads = catalog,
                          .contenders = {{"Venn", "build/venn-server"}},
                          .contender_count = 1,
                          .scale = 1,
                          .croaring = "libroaring.so",
                          .rounds = DEFAULT_ROUNDS};
    struct options options = {.out = "build/bench"};
    parse_options(argc, argv, &bench, &options);
    char *const *rows = argv + optind;
    size_t row_count = (size_t)(argc - optind);
    if (options.manual) {
        if (row_count > 0)
            refuse(EXIT_USAGE, "the manual has its own choice of rows", rows[0]);
        if (!bench.integer_sets)
            refuse(EXIT_USAGE, "the manual's figures need the public sets of integers", "--integer-sets");
        manual_check(options.manual);
        rows = manual_rows;
        row_count = manual_row_count;
    }
    bench_choose(&bench, rows, row_count);
    struct sweep sweep = sweep_choose(rows, row_count);
    if (bench.figure_count + sweep.count == 0)
        refuse(EXIT_USAGE, "no such row", rows[0]);
    if (options.only_lists)
        list(&bench, &sweep);
    else
        run(&bench, &sweep, &options);
    sweep_free(&sweep);
    bench_free(&bench);
    return EXIT_SUCCESS;
}
