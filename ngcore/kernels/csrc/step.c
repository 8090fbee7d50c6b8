/* Chooses an instruction set, and runs steps on the thread pool. */
#include "step.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "grid.h"
#include "threads.h"

extern const struct instruction_set ng_avx512, ng_avx2, ng_neon, ng_baseline;

const struct instruction_set *ng_instruction_set(int rank)
{
    const struct instruction_set *usable[3];
    int count = 0;
#if defined(__x86_64__)
    /* These also check that the operating system saves the wide registers. */
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        if (__builtin_cpu_supports("avx512f"))
            usable[count++] = &ng_avx512;
        usable[count++] = &ng_avx2;
    }
#elif defined(__aarch64__)
    usable[count++] = &ng_neon;
#endif
    usable[count++] = &ng_baseline;
    return rank < count ? usable[rank] : NULL;
}

void ng_plan_step(const struct instruction_set *set, struct step *step, int threads)
{
    step->threads = (int)smaller(threads, MAX_THREADS);
    step->scratch_bytes = 0;
    set->kernels[step->kind].plan(step);
}

struct call {
    const struct kernel *kernel;
    const struct step *step;
    float *const *buffers;
    char *scratch;
};

static void run_task(void *context, int64_t task, int seat)
{
    const struct call *call = context;
    const struct step *step = call->step;
    call->kernel->run(step, call->buffers, task_block(&step->grid, task), call->scratch + seat * step->scratch_bytes);
}

/* The last run's scratch is kept for the next: fresh pages would each cost a fault. Its first line holds its size. */
static _Atomic(int64_t *) idle_scratch;

static int64_t *take_scratch(int64_t bytes)
{
    int64_t *memory = atomic_exchange(&idle_scratch, NULL);
    if (memory && *memory >= bytes)
        return memory;
    free(memory);
    if (posix_memalign((void **)&memory, CACHE_LINE, (size_t)(CACHE_LINE + bytes)) != 0)
        return NULL;
    *memory = bytes;
    return memory;
}

bool ng_run_steps(const struct instruction_set *set, const struct step *steps, int64_t count, float *const *buffers,
                  double *seconds)
{
    int64_t scratch_bytes = 0;
    for (int64_t i = 0; i < count; i++)
        scratch_bytes = larger(scratch_bytes, steps[i].threads * steps[i].scratch_bytes);
    int64_t *scratch = take_scratch(scratch_bytes);
    if (!scratch)
        return false;

    for (int64_t i = 0; i < count; i++) {
        const struct step *step = &steps[i];
        struct call call = {&set->kernels[step->kind], step, buffers, (char *)scratch + CACHE_LINE};
        double start = seconds ? ng_seconds() : 0;
        ng_parallel_for(run_task, &call, task_count(&step->grid), step->threads);
        if (seconds)
            seconds[i] += ng_seconds() - start;
    }
    free(atomic_exchange(&idle_scratch, scratch));
    return true;
}
