/* Runs code as a job whose work is split into small parts. */
#pragma once

#include "base/threads/job.h"

/* How many of a model test's rounds to run. Under TSan each takes ten times as long. */
#ifdef __SANITIZE_THREAD__
#define SPLIT_ROUNDS(usual) ((usual) / 4)
#else
#define SPLIT_ROUNDS(usual) (usual)
#endif

/* 0, 1 and 3 in turn. */
#define WORKERS_FOR(round) ((1U << (round) % 3) - 1)

/* With a `part_work` of 0, parts have their usual size. Returns how often it paused. */
size_t run_split_job(unsigned workers, uint64_t part_work, job_body *body, void *argument);
