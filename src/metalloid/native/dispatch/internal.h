#pragma once

#include <dispatch/dispatch.h>

#include "../objc/internal.h"

// Runs the block on a thread of the pool.
HIDDEN void submit(dispatch_block_t block);

// False if the time has come. The mutex is held, as for any condition.
HIDDEN bool wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, dispatch_time_t deadline);

// Runs the blocks of the main queue as they come, until the deadline or, if `once`, until one has run.
HIDDEN void serve_main_queue(dispatch_time_t deadline, bool once);
