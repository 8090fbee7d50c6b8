/* The process-wide thread pool. */
#ifndef NG_THREADS_H
#define NG_THREADS_H

#include <stdint.h>

enum { MAX_THREADS = 256 };

/* `seat` is below the loop's thread count, and no two tasks of a loop hold the same seat at once. */
typedef void task_function(void *context, int64_t task, int seat);

/* Runs tasks 0 to count - 1 on at most `threads` threads, the caller among them. While the pool serves
 * another caller, or if no thread can be started, the caller runs them all. */
void ng_parallel_for(task_function *function, void *context, int64_t count, int threads);

#endif
