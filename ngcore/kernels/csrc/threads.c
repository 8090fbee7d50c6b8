/* The caller posts a loop and starts on it at once; workers join if and when they get a core. The caller waits
 * only for chunks that were claimed, never for a worker to show up, so extra threads cost little. */
#include "threads.h"

#include <stdatomic.h>

#include "common.h"
#include "platform.h"

enum { CALLER = 0, CHUNKS_PER_THREAD = 64, PAUSES_PER_CLOCK_READ = 32 };

/* Longer than the usual gap between two steps, since waking a thread takes tens of microseconds. */
static const double SPIN_SECONDS = 200e-6;

/* The unclaimed chunks and who may claim them. It is swapped as one word, so a claim that succeeds is a valid
 * claim on the present loop, however long ago its thread read the word. */
union offer {
    struct {
        uint16_t front, back, threads, unused;
    };
    uint64_t word;
};
_Static_assert(MAX_THREADS * CHUNKS_PER_THREAD <= UINT16_MAX, "chunk numbers must fit in an offer");

struct seat {
    _Alignas(CACHE_LINE) atomic_bool asleep;
    struct bell *bell;
    struct thread worker;
};

static struct {
    atomic_bool busy; /* whoever sets it may write the plain fields, while no chunk is on offer or running */
    int seated;
    task_function *function;
    void *context;
    int64_t count, chunks;
    _Alignas(CACHE_LINE) _Atomic uint64_t offer;
    _Alignas(CACHE_LINE) _Atomic int64_t unfinished;
    struct seat seats[MAX_THREADS];
} pool;

static bool has_chunk_for(union offer offer, int seat) { return offer.front < offer.back && seat < offer.threads; }

/* The caller waits for the end of its loop, a worker for a chunk. */
static bool may_proceed(int seat)
{
    if (seat == CALLER)
        return atomic_load(&pool.unfinished) == 0;
    return has_chunk_for((union offer){.word = atomic_load(&pool.offer)}, seat);
}

static bool spin(int seat)
{
    double deadline = ng_seconds() + SPIN_SECONDS;
    do {
        for (int i = 0; i < PAUSES_PER_CLOCK_READ; i++) {
            if (may_proceed(seat))
                return true;
            pause_briefly();
        }
        /* An idle worker must not keep a busy one off its core. The caller stays: it has the next step to post. */
        if (seat != CALLER)
            ng_yield_processor();
    } while (ng_seconds() < deadline);
    return false;
}

/* The sleeper sets `asleep` and then looks at the pool; the waker changes the pool and then looks at `asleep`.
 * All four are sequentially consistent, so one of the two sees the other. If both do, the bell rings for nothing
 * and the next sleep ends at once. */
static void await(int seat)
{
    struct seat *own = &pool.seats[seat];
    while (!spin(seat)) {
        atomic_store(&own->asleep, true);
        if (!may_proceed(seat))
            ng_sleep_until_rung(own->bell);
        atomic_store(&own->asleep, false);
    }
}

static void wake(int seat)
{
    struct seat *other = &pool.seats[seat];
    if (atomic_load(&other->asleep))
        ng_ring(other->bell);
}

/* Seats claim from opposite ends in turn. Two threads then each keep to one half of an image from step to step,
 * and find their input in their own cache. Each claim moves a cache line between cores, so the first ones are large.
 * Gives the number of chunks from `first` on, which is 0 when nothing is left. */
static int claim_chunks(int seat, int *first)
{
    union offer seen = {.word = atomic_load(&pool.offer)};
    while (has_chunk_for(seen, seat)) {
        union offer rest = seen;
        int count = (int)larger((seen.back - seen.front) / (2 * seen.threads), 1);
        *first = seat % 2 ? (rest.back -= count) : (rest.front += count) - count;
        if (atomic_compare_exchange_weak(&pool.offer, &seen.word, rest.word))
            return count;
    }
    return 0;
}

static void run_chunks(int seat)
{
    int done = 0;
    for (int first, count; (count = claim_chunks(seat, &first)); done += count) {
        int64_t end = pool.count * (first + count) / pool.chunks;
        for (int64_t task = pool.count * first / pool.chunks; task < end; task++)
            pool.function(pool.context, task, seat);
    }
    if (done && atomic_fetch_sub(&pool.unfinished, done) == done)
        wake(CALLER);
}

static void work(int seat)
{
    for (;;) {
        await(seat);
        run_chunks(seat);
    }
}

/* Gives the number of seats that could be filled. */
static int fill_seats(int threads)
{
    for (; pool.seated < threads; pool.seated++) {
        struct seat *seat = &pool.seats[pool.seated];
        atomic_store(&seat->asleep, false);
        seat->worker = (struct thread){work, pool.seated};
        if (!seat->bell)
            seat->bell = ng_new_bell();
        if (!seat->bell || (pool.seated != CALLER && !ng_start_thread(&seat->worker)))
            return pool.seated;
    }
    return threads;
}

/* A forked child has none of the workers, and none of the callers that were using them. One may have held a bell. */
static void forget_threads(void)
{
    for (int seat = 0; seat < MAX_THREADS; seat++)
        pool.seats[seat].bell = NULL;
    pool.seated = 0;
    atomic_store(&pool.offer, 0);
    atomic_store(&pool.busy, false);
}

__attribute__((constructor)) static void watch_for_forks(void) { ng_call_in_forked_child(forget_threads); }

void ng_parallel_for(task_function *function, void *context, int64_t count, int threads)
{
    if (threads == 1 || count == 1 || atomic_exchange(&pool.busy, true)) {
        for (int64_t task = 0; task < count; task++)
            function(context, task, CALLER);
        return;
    }
    threads = (int)larger(fill_seats((int)smaller(threads, count)), 1);
    pool.function = function;
    pool.context = context;
    pool.count = count;
    pool.chunks = smaller(count, threads * CHUNKS_PER_THREAD);
    atomic_store(&pool.unfinished, pool.chunks);
    atomic_store(&pool.offer, ((union offer){.back = (uint16_t)pool.chunks, .threads = (uint16_t)threads}).word);
    for (int seat = CALLER + 1; seat < threads; seat++)
        wake(seat);
    run_chunks(CALLER);
    await(CALLER);
    atomic_store(&pool.busy, false);
}
