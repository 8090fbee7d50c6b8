#ifndef _WIN32

#include "platform.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

double ng_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void *ng_allocate_aligned(size_t alignment, size_t bytes)
{
    void *memory;
    return posix_memalign(&memory, alignment, bytes) == 0 ? memory : NULL;
}

void ng_free_aligned(void *memory) { free(memory); }

static void *run_thread(void *described)
{
    const struct thread *thread = described;
    thread->run(thread->argument);
    return NULL;
}

bool ng_start_thread(const struct thread *thread)
{
    /* It inherits a full mask, which leaves signals to the application's threads. */
    sigset_t all, original;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &original);
    pthread_t handle;
    bool started = pthread_create(&handle, NULL, run_thread, (void *)thread) == 0;
    pthread_sigmask(SIG_SETMASK, &original, NULL);
    if (started)
        pthread_detach(handle);
    return started;
}

void ng_yield_processor(void) { sched_yield(); }

void ng_call_in_forked_child(void (*function)(void)) { pthread_atfork(NULL, NULL, function); }

struct bell {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool has_rung;
};

struct bell *ng_new_bell(void)
{
    struct bell *bell = calloc(1, sizeof *bell);
    if (bell) {
        pthread_mutex_init(&bell->mutex, NULL);
        pthread_cond_init(&bell->changed, NULL);
    }
    return bell;
}

void ng_sleep_until_rung(struct bell *bell)
{
    pthread_mutex_lock(&bell->mutex);
    while (!bell->has_rung)
        pthread_cond_wait(&bell->changed, &bell->mutex);
    bell->has_rung = false;
    pthread_mutex_unlock(&bell->mutex);
}

void ng_ring(struct bell *bell)
{
    pthread_mutex_lock(&bell->mutex);
    bell->has_rung = true;
    pthread_mutex_unlock(&bell->mutex);
    pthread_cond_signal(&bell->changed);
}

#endif
