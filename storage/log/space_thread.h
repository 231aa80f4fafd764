/* Answers the data thread's questions about disk space, on a thread of its own.
 *
 * Only the file system can tell whether the log may grow, and it may take long to say. So the data thread
 * asks, one question at a time, and goes on serving. A refusal has to be fresh, or space that was just freed
 * would not count. So an answer stands only until the replies that rest on it go out, or for two turns if
 * nobody comes for it.
 *
 * All calls but `space_thread_step` are the data thread's. */
#pragma once

#include "base/threads/background.h"
#include "storage/io/store_signal.h"
#include "storage/log/log_space.h"

struct space_thread {
    struct log_space *space;
    struct store_signal *signal;
    struct background_thread thread;

    /* The data thread's. */
    bool is_asking;
    uint64_t asked_need;
    unsigned turns_left; /* of the last answer */
    bool was_used;
    uint64_t refused_need; /* while that stands: the least that was in vain, or UINT64_MAX */

    pthread_mutex_t mutex; /* guards the rest, and is never held during I/O */
    pthread_cond_t answered;
    bool has_question;
    uint64_t wanted_limit;
    uint64_t shortfall; /* the answer */
};

void space_thread_open(struct space_thread *thread, struct log_space *space, struct store_signal *signal);
MUST_USE enum status space_thread_start(struct space_thread *thread, struct error *error);
void space_thread_close(struct space_thread *thread);

/* For a reservation that needs `need` bytes of room beyond `charged`, and does not find them. STATUS_NO_SPACE
 * if the answer that stands refuses it, and otherwise STATUS_BUSY. */
MUST_USE enum status space_thread_ask_room(struct space_thread *thread, uint64_t charged, uint64_t need);
/* Whether the last question's answer stands, which has measured the free space. If not, one is on its way. */
bool space_thread_has_measured(struct space_thread *thread);

/* Once a turn: takes the answer if it has come, and lets an old one lapse. */
void space_thread_poll(struct space_thread *thread);
/* Before replies go out. */
void space_thread_end_use(struct space_thread *thread);
/* Waits for the answer, if there is a question. */
void space_thread_await(struct space_thread *thread);

/* Returns whether there was a question to answer. */
bool space_thread_step(struct space_thread *thread);
