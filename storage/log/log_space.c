#include "storage/log/log_space.h"

#include "base/log.h"
#include "base/time_units.h"
#include "storage/common/names.h"
#include "storage/common/reserve_file.h"

#define SMALLEST_SEGMENT (512 * KIB)
#define LARGEST_SEGMENT (16 * MIB)

enum {
    /* What a segment's end can waste: the headers of batches cut there, and a last unused sliver. */
    SEGMENT_SLACK = 512,
    /* Segments grow while they fill faster than the first, and shrink when slower than the second. */
    SHORT_LIFE_US = 2 * US_PER_SECOND,
    LONG_LIFE_US = US_PER_MINUTE,
    /* Space prepared ahead is of no use to snapshots, so a spare takes only a share of what is free. */
    FREE_SPACE_PER_SPARE = 16,
};

static uint64_t room_of(uint64_t unused)
{
    return unused > SEGMENT_SLACK ? unused - SEGMENT_SLACK : 0;
}

static uint64_t room_of_spare(struct log_file spare)
{
    return room_of(spare.size - SEGMENT_FIRST_OFFSET);
}

static uint64_t spare_room(const struct log_space *space, bool only_zeroed)
{
    uint64_t room = 0;
    for (size_t i = 0; i < space->spares.count; i++)
        if (space->spares.items[i].zeroed || !only_zeroed)
            room += room_of_spare(space->spares.items[i]);
    return room;
}

void log_space_measure(struct log_space *space)
{
    uint64_t available;
    struct error ignored;
    pthread_mutex_lock(&space->measuring);
    if (folder_space(space->folder, &available, &ignored) == STATUS_OK)
        space->available = available;
    pthread_mutex_unlock(&space->measuring);
}

uint64_t log_space_slack(const struct log_space *space)
{
    uint64_t available = space->available, kept = space->kept;
    return available - MIN(available, kept);
}

/* Of a spare, as near to `wanted` as is allowed. */
static uint64_t planned_size(const struct log_space *space, uint64_t wanted)
{
    uint64_t size = MIN(MAX(space->next_size, wanted), space->largest_size);
    size = MIN(size, log_space_slack(space) / FREE_SPACE_PER_SPARE);
    return MAX(size - size % DISK_BLOCK_SIZE, space->smallest_size);
}

/* Enough that writes are still admitted at the moment when the open segment is used up. */
static uint64_t wanted_spare_room(const struct log_space *space)
{
    return space->reserve + planned_size(space, 0) / 2;
}

static void add_spare(struct log_space *space, struct log_file spare)
{
    pthread_mutex_lock(&space->mutex);
    log_files_add(&space->spares, spare);
    space->limit += room_of_spare(spare);
    pthread_mutex_unlock(&space->mutex);
}

/* A segment of history may be damaged, and still takes its space. */
static enum status look_at_segment(struct log_space *space, const struct identity *identity,
                                   struct log_file *segment, struct error *error)
{
    struct segment_reader reader;
    enum status status = segment_open(&reader, space->folder, identity, segment->number, error);
    segment->size = reader.size;
    if (reader.header.erased_end)
        space->last_erased = segment->number;
    segment_close(&reader);
    return segment->size > 0 || status == STATUS_DAMAGED ? STATUS_OK : status;
}

/* A crash may have left it short, and a copy may have left it sparse. */
static void adopt_spare(struct log_space *space, struct log_file spare)
{
    struct name name = name_of_spare(spare.number);
    struct error ignored;
    struct file file;
    bool usable = file_open(&file, space->folder, name.text, DISK_WRITE, &ignored) == STATUS_OK &&
                  file_size(&file, &spare.size, &ignored) == STATUS_OK && spare.size % DISK_BLOCK_SIZE == 0 &&
                  spare.size > SEGMENT_FIRST_OFFSET &&
                  file_allocate(&file, spare.size, &ignored) == STATUS_OK;
    file_close(&file);
    space->next_spare = spare.number + 1;
    if (usable)
        add_spare(space, spare);
    else
        folder_remove(space->folder, name.text);
}

enum status log_space_open(struct log_space *space, const struct folder *folder, const struct clock *clock,
                           const struct identity *identity, uint64_t fixed_size, struct error *error)
{
    *space = (struct log_space){
        .folder = folder,
        .clock = clock,
        .file_set = identity->file_set,
        .smallest_size = fixed_size ? fixed_size : SMALLEST_SEGMENT,
        .largest_size = fixed_size ? fixed_size : LARGEST_SEGMENT,
        .available = INT64_MAX,
        .measuring = PTHREAD_MUTEX_INITIALIZER,
        .preparing = PTHREAD_MUTEX_INITIALIZER,
        .trimming = PTHREAD_MUTEX_INITIALIZER,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .next_spare = 1,
    };
    space->next_size = space->smallest_size;
    space->reserve = room_of(space->smallest_size - SEGMENT_FIRST_OFFSET);
    struct log_files found = {0};
    enum status status = log_files_find(folder, space->file_set, &space->segments, &found, error);
    for (size_t i = 0; i < space->segments.count && status == STATUS_OK; i++)
        status = look_at_segment(space, identity, &space->segments.items[i], error);
    for (size_t i = 0; i < found.count && status == STATUS_OK; i++)
        adopt_spare(space, found.items[i]);
    log_files_free(&found);
    return status;
}

void log_space_close(struct log_space *space)
{
    log_files_free(&space->segments);
    log_files_free(&space->spares);
    log_files_free(&space->unwanted);
}

static uint64_t usable_space(struct log_space *space)
{
    log_space_measure(space);
    uint64_t available = space->available;
    /* The reserve file may be lent to a snapshot just now. */
    return available - MIN(available, RESERVE_FILE_SIZE);
}

/* Makes one spare toward `wanted` more bytes of room. */
static enum status grow(struct log_space *space, uint64_t wanted, bool zeroed, const atomic_bool *stop,
                        struct error *error)
{
    if (usable_space(space) < MAX(wanted, space->smallest_size))
        return error_set(error, STATUS_NO_SPACE, "the disk that holds %s is full", space->folder->path);
    pthread_mutex_lock(&space->mutex);
    struct log_file spare = {space->next_spare++, planned_size(space, wanted), zeroed};
    pthread_mutex_unlock(&space->mutex);
    enum status status = log_files_make_spare(space->folder, spare, stop, error);
    /* A quota or a limit on file sizes does not show in the free space. */
    if (status != STATUS_OK && status != STATUS_BUSY && spare.size > space->smallest_size) {
        spare.size = space->smallest_size;
        status = log_files_make_spare(space->folder, spare, stop, error);
    }
    if (status == STATUS_OK)
        add_spare(space, spare);
    log_space_measure(space);
    return status;
}

/* Returns whether that freed anything. */
static bool give_up_history(struct log_space *space, uint64_t wanted)
{
    pthread_mutex_lock(&space->mutex);
    uint64_t needed = space->needed_segment;
    pthread_mutex_unlock(&space->mutex);
    uint64_t history = log_space_size_between(space, 0, needed);
    /* One record that could never fit is no reason. */
    if (wanted > usable_space(space) + history + LARGEST_SEGMENT)
        return false;
    space->pressed = true;
    if (history == 0)
        return false;
    log_warning("the disk is full, so the history before the newest snapshot is given up");
    log_space_trim(space, needed);
    return true;
}

static enum status grow_at_any_cost(struct log_space *space, uint64_t wanted, bool zeroed,
                                    const atomic_bool *stop, struct error *error)
{
    enum status status = grow(space, wanted, zeroed, stop, error);
    if (status == STATUS_NO_SPACE && give_up_history(space, wanted))
        status = grow(space, wanted, zeroed, stop, error);
    return status;
}

static void note_room(struct log_space *space)
{
    if (atomic_exchange(&space->full, false))
        log_notice("the log has room again");
}

/* Before a write is refused, waits for the space that other threads are freeing or preparing. */
static enum status grow_once_others_are_done(struct log_space *space, uint64_t wanted, struct error *error)
{
    pthread_mutex_lock(&space->preparing);
    pthread_mutex_lock(&space->trimming);
    pthread_mutex_unlock(&space->trimming);
    uint64_t limit = space->limit;
    enum status status =
        limit < wanted ? grow_at_any_cost(space, wanted - limit, false, NULL, error) : STATUS_OK;
    pthread_mutex_unlock(&space->preparing);
    return status;
}

uint64_t log_space_extend(struct log_space *space, uint64_t wanted)
{
    for (uint64_t limit = space->limit; limit < wanted; limit = space->limit) {
        struct error error;
        if (grow(space, wanted - limit, false, NULL, &error) != STATUS_OK &&
            grow_once_others_are_done(space, wanted, &error) != STATUS_OK) {
            /* One record that is too large for what is left does not make the disk full. */
            if (wanted - limit <= space->smallest_size && !atomic_exchange(&space->full, true))
                log_warning("writes are refused until the log can grow: %s", error.text);
            return wanted - limit;
        }
        note_room(space);
    }
    return 0;
}

void log_space_shed(struct log_space *space, uint64_t charged)
{
    if (!atomic_load_explicit(&space->has_surplus, memory_order_relaxed))
        return;
    space->has_surplus = false;
    pthread_mutex_lock(&space->mutex);
    for (size_t i = space->spares.count; i-- > 0;) {
        uint64_t room = room_of_spare(space->spares.items[i]);
        if (!space->spares.items[i].zeroed && space->limit >= charged + room + wanted_spare_room(space)) {
            space->limit -= room;
            log_files_add(&space->unwanted, log_files_take(&space->spares, i));
        }
    }
    pthread_mutex_unlock(&space->mutex);
}

/* Judges by how long a segment of the planned size would have lasted. */
static void adapt_size(struct log_space *space)
{
    int64_t now_us = space->clock->wall_us(space->clock);
    if (space->taken_us != 0) {
        const struct log_file *last = &space->segments.items[space->segments.count - 1];
        double life_us = (double)(now_us - space->taken_us) * (double)space->next_size / (double)last->size;
        if (life_us < SHORT_LIFE_US)
            space->next_size = MIN(space->next_size * 2, space->largest_size);
        else if (life_us > LONG_LIFE_US)
            space->next_size = MAX(space->next_size / 2, space->smallest_size);
    }
    space->taken_us = now_us;
}

static bool take_best_spare(struct log_space *space, uint64_t number, struct log_file *spare)
{
    pthread_mutex_lock(&space->mutex);
    bool found = space->spares.count > 0;
    if (found) {
        size_t best = 0;
        while (best < space->spares.count && !space->spares.items[best].zeroed)
            best++;
        *spare = log_files_take(&space->spares, best < space->spares.count ? best : 0);
        adapt_size(space);
        log_files_add(&space->segments, (struct log_file){number, spare->size, spare->zeroed});
    }
    pthread_mutex_unlock(&space->mutex);
    return found;
}

enum status log_space_take(struct log_space *space, uint64_t number, struct log_file *spare,
                           struct error *error)
{
    enum status status = STATUS_OK;
    while (status == STATUS_OK && !take_best_spare(space, number, spare))
        status = grow_at_any_cost(space, 0, true, NULL, error);
    return status;
}

void log_space_settle(struct log_space *space, uint64_t charges, uint64_t unused)
{
    pthread_mutex_lock(&space->mutex);
    space->settled += charges;
    space->limit = space->settled + room_of(unused) + spare_room(space, false);
    pthread_mutex_unlock(&space->mutex);
}

bool log_space_tend(struct log_space *space, const atomic_bool *stop)
{
    pthread_mutex_lock(&space->mutex);
    uint64_t unwanted = space->unwanted.count > 0 ? log_files_take(&space->unwanted, 0).number : 0;
    uint64_t wanted_room = wanted_spare_room(space);
    uint64_t room = spare_room(space, false);
    uint64_t zeroed_room = spare_room(space, true);
    bool running_out = room <= space->reserve;
    pthread_mutex_unlock(&space->mutex);
    if (unwanted) {
        folder_remove(space->folder, name_of_spare(unwanted).text);
        return true;
    }
    if (zeroed_room >= wanted_room) {
        space->has_surplus = room > zeroed_room;
        note_room(space);
        return false;
    }
    /* A failure here costs only speed: a write that finds no room tries again, and reports it. */
    struct error ignored;
    pthread_mutex_lock(&space->preparing);
    enum status status = (running_out ? grow_at_any_cost : grow)(space, 0, true, stop, &ignored);
    pthread_mutex_unlock(&space->preparing);
    if (status != STATUS_OK)
        return false;
    note_room(space);
    return true;
}

void log_space_need(struct log_space *space, uint64_t segment)
{
    pthread_mutex_lock(&space->mutex);
    space->needed_segment = segment;
    pthread_mutex_unlock(&space->mutex);
}

void log_space_trim(struct log_space *space, uint64_t segment)
{
    pthread_mutex_lock(&space->trimming);
    for (;;) {
        pthread_mutex_lock(&space->mutex);
        bool due = space->segments.count > 0 && space->segments.items[0].number < segment;
        uint64_t number = due ? log_files_take(&space->segments, 0).number : 0;
        pthread_mutex_unlock(&space->mutex);
        if (!due)
            break;
        folder_remove(space->folder, name_of_segment(space->file_set, number).text);
    }
    pthread_mutex_unlock(&space->trimming);
}

uint64_t log_space_first_segment(struct log_space *space)
{
    pthread_mutex_lock(&space->mutex);
    uint64_t first = log_files_first_unbroken(&space->segments);
    pthread_mutex_unlock(&space->mutex);
    return MAX(first, space->last_erased + 1);
}

uint64_t log_space_size_between(struct log_space *space, uint64_t from, uint64_t to)
{
    uint64_t size = 0;
    pthread_mutex_lock(&space->mutex);
    for (size_t i = 0; i < space->segments.count && space->segments.items[i].number < to; i++)
        if (space->segments.items[i].number >= from)
            size += space->segments.items[i].size;
    pthread_mutex_unlock(&space->mutex);
    return size;
}

void log_space_stats(struct log_space *space, uint64_t *segments, uint64_t *size)
{
    pthread_mutex_lock(&space->mutex);
    *segments = space->segments.count;
    *size = log_files_size(&space->segments) + log_files_size(&space->spares);
    pthread_mutex_unlock(&space->mutex);
}
