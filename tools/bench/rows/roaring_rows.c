/* Venn, as a server, against the CRoaring library in this process, on the integer sets that the user
 * supplies. A row's figure is Venn's over CRoaring's, on the data set where that is highest. */
#include "base/clock.h"
#include "base/memory.h"
#include "tools/bench/data/data.h"
#include "tools/bench/data/integer_sets.h"
#include "tools/bench/run/bench.h"
#include "tools/bench/run/roaring.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
    PASSES = 10,
    /* A library has no request to parse, no reply to send and no record to log. */
    ALLOWANCE_NS = 5000,
};

/* In the order of the step's rows. */
enum {
    BYTES,
    PAIR_INTERSECTIONS,
    PAIR_UNIONS,
    UNION_OF_ALL,
    FIGURE_COUNT,
};

/* Set number N is `bitmaps[N]` here, and the key mN in the server. */
struct data_set {
    const char *name;
    const struct roaring *roaring;
    struct roaring_bitmap **bitmaps;
    size_t count;
};

struct costs {
    double venn, roaring;
};

static void load_set(struct trial *trial, size_t number, const struct integer_set *set)
{
    struct phrase request = {0};
    for (size_t done = 0; done < set->count;) {
        data_begin_addition(DATA("m", .each = 1), number, &request);
        for (size_t end = MIN(set->count, done + MEMBERS_A_COMMAND); done < end; done++)
            phrase_add_integer(&request, set->values[data_shuffle(done, set->count, number)]);
        trial_queue(trial, &request);
        data_keep_flowing(trial);
    }
    trial_drain(trial);
    phrase_free(&request);
}

static struct data_set load_data_set(struct trial *trial, const struct roaring *roaring, const char *folder)
{
    struct phrase files = {0};
    integer_sets_list(folder, &files);
    if (files.count < 2)
        errx(EXIT_FAILURE, "%s holds fewer than two sets", folder);
    struct data_set data = {strrchr(folder, '/') + 1, roaring,
                            memory_allocate(files.count * sizeof *data.bitmaps), files.count};
    struct integer_set set = {0};
    trial_empty(trial);
    for (size_t i = 0; i < files.count; i++) {
        integer_sets_read((const char *)files.items[i].data, &set);
        load_set(trial, i, &set);
        data.bitmaps[i] = roaring->of_ptr(set.count, set.values);
        roaring->run_optimize(data.bitmaps[i]);
    }
    trial_settle(trial);
    memory_free(set.values);
    phrase_free(&files);
    return data;
}

static void free_data_set(struct data_set *data)
{
    for (size_t i = 0; i < data->count; i++)
        data->roaring->free(data->bitmaps[i]);
    memory_free(data->bitmaps);
}

static struct costs measure_bytes(struct trial *trial, const struct data_set *data)
{
    struct costs bytes = {0};
    for (size_t i = 0; i < data->count; i++) {
        bytes.venn += (double)trial_ask(trial, "MEMORY USAGE m%zu", i)->integer;
        bytes.roaring += (double)data->roaring->portable_size_in_bytes(data->bitmaps[i]);
    }
    return bytes;
}

/* Returns the size of the result. An operation on a pair takes the sets `first` and `first` + 1. */
static uint64_t call_library(const struct data_set *data, int figure, size_t first)
{
    const struct roaring *roaring = data->roaring;
    struct roaring_bitmap *const *sets = data->bitmaps + first;
    if (figure == PAIR_INTERSECTIONS)
        return roaring->and_cardinality(sets[0], sets[1]);
    struct roaring_bitmap *result =
        figure == PAIR_UNIONS ? roaring->or_pair(sets[0], sets[1]) : roaring->or_many(data->count, sets);
    uint64_t size = roaring->get_cardinality(result);
    roaring->free(result);
    return size;
}

static void queue_command(struct trial *trial, const struct data_set *data, int figure, size_t first)
{
    struct phrase request = {0};
    phrase_split(&request, figure == PAIR_INTERSECTIONS ? "SINTERCARD 2" : "SUNIONSTORE out");
    for (size_t i = first; i < (figure == UNION_OF_ALL ? data->count : first + 2); i++)
        phrase_add_format(&request, "m%zu", i);
    trial_queue(trial, &request);
    phrase_free(&request);
}

/* Returns the nanoseconds of one operation. */
static struct costs time_round(struct trial *trial, const struct data_set *data, int figure)
{
    size_t each_pass = figure == UNION_OF_ALL ? 1 : data->count - 1, count = PASSES * each_pass;
    uint64_t *sizes = memory_allocate(count * sizeof *sizes);
    int64_t start_ns = clock_steady_ns();
    for (size_t i = 0; i < count; i++)
        sizes[i] = call_library(data, figure, i % each_pass);
    double library_ns = (double)(clock_steady_ns() - start_ns);

    for (size_t i = 0; i < count; i++)
        queue_command(trial, data, figure, i % each_pass);
    start_ns = trial_cpu_ns(trial);
    for (size_t i = 0; i < count; i++, trial->queued--)
        if ((uint64_t)trial_receive(trial)->integer != sizes[i])
            trial_fail(trial, "its answers differ from CRoaring's in %s, on %s", trial->rows[figure].name,
                       data->name);
    double server_ns = (double)(trial_cpu_ns(trial) - start_ns);
    trial_settle(trial);
    memory_free(sizes);
    return (struct costs){fmax(0, server_ns / (double)count - ALLOWANCE_NS), library_ns / (double)count};
}

static struct costs measure_time(struct trial *trial, const struct data_set *data, int figure)
{
    struct samples venn = {0}, roaring = {0};
    for (int round = 0; round < trial->bench->rounds; round++) {
        struct costs costs = time_round(trial, data, figure);
        samples_add(&venn, costs.venn);
        samples_add(&roaring, costs.roaring);
    }
    struct costs medians = {samples_median(&venn), samples_median(&roaring)};
    samples_free(&venn);
    samples_free(&roaring);
    return medians;
}

static void measure_data_set(struct trial *trial, const struct data_set *data, double worst[FIGURE_COUNT])
{
    for (int i = 0; i < FIGURE_COUNT; i++) {
        struct figure *figure = bench_figure(trial->bench, trial->rows[i].name);
        if (!figure)
            continue;
        struct costs costs = i == BYTES ? measure_bytes(trial, data) : measure_time(trial, data, i);
        const char *unit = i == BYTES ? "kB" : "µs";
        worst[i] = fmax(worst[i], costs.venn / costs.roaring);
        buffer_printf(&figure->by_data_set, "| %s | %s | %.2f %s | %.2f %s | %.2f |\n", figure->row->label,
                      data->name, costs.venn / 1000, unit, costs.roaring / 1000, unit,
                      costs.venn / costs.roaring);
    }
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static void measure_data_sets(struct trial *trial)
{
    struct roaring roaring = roaring_load(trial->bench->croaring, &trial->bench->library_name);
    struct phrase paths = {0};
    integer_sets_list(trial->bench->integer_sets, &paths);
    double worst[FIGURE_COUNT] = {0};
    size_t found = 0;
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = (const char *)paths.items[i].data;
        if (!is_folder(path))
            continue;
        struct data_set data = load_data_set(trial, &roaring, path);
        measure_data_set(trial, &data, worst);
        buffer_printf(&trial->bench->data_set_names, "%s%s", found++ ? ", " : "", data.name);
        free_data_set(&data);
    }
    if (found == 0)
        errx(EXIT_FAILURE, "%s should hold a folder for each data set", trial->bench->integer_sets);
    for (int i = 0; i < FIGURE_COUNT; i++)
        trial_record(trial, trial->rows[i].name, worst[i]);
    phrase_free(&paths);
}

const struct workload roaring_workload = {
    ROARING,
    NO_PEERS,
    .needs_integer_sets = true,
    .steps = {{measure_data_sets,
               {
                   {"roaring/bytes", "bytes of all the sets", RATIO, 1.5, AT_MOST},
                   {"roaring/intercard", "SINTERCARD of each neighbouring pair", RATIO, 2, AT_MOST},
                   {"roaring/union", "SUNIONSTORE of each neighbouring pair", RATIO, 3, AT_MOST},
                   {"roaring/union-all", "SUNIONSTORE of all the sets", RATIO, 2, AT_MOST},
               },
               .needs_new_server = true}},
};
