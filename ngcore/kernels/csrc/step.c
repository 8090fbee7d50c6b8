/* Chooses an instruction set, and runs steps on the thread pool. */
#include "step.h"

#include <stdatomic.h>

#include "grid.h"
#include "platform.h"
#include "threads.h"

enum { OVERHEAD_CYCLES = 200, WATCHED_CYCLES = 200000 };
/* Asking takes Python's lock, for which it may have to wait some milliseconds. */
static const double ASKING_SECONDS = 0.1;

extern const struct instruction_set ng_avx512, ng_avx2, ng_neon, ng_baseline;

const struct instruction_set *ng_instruction_set(int rank)
{
    const struct instruction_set *usable[3];
    int count = 0;
#if defined(__x86_64__)
    if (has_avx512())
        usable[count++] = &ng_avx512;
    if (has_avx2())
        usable[count++] = &ng_avx2;
#elif defined(__aarch64__)
    usable[count++] = &ng_neon;
#endif
    usable[count++] = &ng_baseline;
    return rank < count ? usable[rank] : NULL;
}

static const struct step *next_step(const struct step *step)
{
    return (const struct step *)((const char *)step_table(step) + step->table_bytes);
}

int64_t ng_plan_steps(const struct instruction_set *set, struct step *step, int64_t count, int threads)
{
    int64_t scratch_bytes = 0;
    for (; count--; step = (struct step *)next_step(step)) {
        step->threads = (int)smaller(threads, MAX_THREADS);
        step->scratch_bytes = 0, step->task_cycles = 0;
        set->kernels[step->kind].plan(step);
        step->task_cycles = OVERHEAD_CYCLES + step->task_cycles / (double)larger(task_count(&step->grid), 1);
        scratch_bytes = larger(scratch_bytes, step->threads * step->scratch_bytes);
    }
    return scratch_bytes;
}

/* The last run's scratch is kept for the next: fresh pages would each cost a fault. Its first line holds its size. */
static _Atomic(int64_t *) idle_scratch;

bool ng_reserve_scratch(struct run *run, int64_t bytes)
{
    if (!run->scratch)
        run->scratch = atomic_exchange(&idle_scratch, NULL);
    if (run->scratch && *run->scratch >= bytes)
        return true;
    ng_free_aligned(run->scratch);
    run->scratch = ng_allocate_aligned(CACHE_LINE, (size_t)(CACHE_LINE + bytes));
    if (!run->scratch)
        return false;
    *run->scratch = bytes;
    return true;
}

void ng_end_run(struct run *run) { ng_free_aligned(atomic_exchange(&idle_scratch, run->scratch)); }

/* Small steps would feel the reading of the clock, so that waits until some work has been done. */
static void watch_for_interrupt(struct run *run, double cycles)
{
    if ((run->unwatched_cycles += cycles) < WATCHED_CYCLES)
        return;
    double now = ng_seconds();
    run->unwatched_cycles = 0;
    if (run->asked && now < run->asked + ASKING_SECONDS)
        return;
    if (run->asked && run->is_interrupted())
        __atomic_store_n(&run->stopped, true, __ATOMIC_RELAXED);
    run->asked = now;
}

struct call {
    struct run *run;
    const struct kernel *kernel;
    const struct step *step;
    void *const *buffers;
    char *scratch;
};

static void run_task(void *context, int64_t task, int seat)
{
    const struct call *call = context;
    const struct step *step = call->step;
    if (__atomic_load_n(&call->run->stopped, __ATOMIC_RELAXED))
        return;
    call->kernel->run(step, call->buffers, task_block(&step->grid, task), call->scratch + seat * step->scratch_bytes);
    if (seat == 0)
        watch_for_interrupt(call->run, step->task_cycles);
}

bool ng_run_steps(struct run *run, const struct instruction_set *set, const struct step *step, int64_t count,
                  void *const *buffers, double *seconds)
{
    for (int64_t i = 0; i < count && !run->stopped; i++, step = next_step(step)) {
        struct call call = {run, &set->kernels[step->kind], step, buffers, (char *)run->scratch + CACHE_LINE};
        double start = seconds ? ng_seconds() : 0;
        if (step->grid.layers)
            ng_parallel_for(run_task, &call, task_count(&step->grid), step->threads);
        if (seconds)
            seconds[i] += ng_seconds() - start;
    }
    return !run->stopped;
}
