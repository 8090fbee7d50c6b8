/* All that the kernels ask of the processor and the operating system. The latter's part is in platform_posix.c and
 * platform_windows.c, since Windows' headers would take names such as BOOL and INT8 from the kernels. */
#ifndef NG_PLATFORM_H
#define NG_PLATFORM_H

#include <stdbool.h>
#include <stddef.h>

#if defined(__x86_64__)
/* These also check that the operating system saves the wide registers. */
static inline bool has_avx2(void) { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }
static inline bool has_avx512(void)
{
    return has_avx2() && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl");
}
static inline bool has_avx512_vnni(void) { return __builtin_cpu_supports("avx512vnni"); }
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
static inline bool has_neon_dots(void) { return getauxval(AT_HWCAP) & HWCAP_ASIMDDP; }
#endif

/* For the body of a loop that waits. */
static inline void pause_briefly(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* A monotonic clock. */
double ng_seconds(void);

/* NULL if there is no memory. Only ng_free_aligned may free it. */
void *ng_allocate_aligned(size_t alignment, size_t bytes);
void ng_free_aligned(void *memory);

/* The thread never ends, and takes no signals. False if it could not be started. */
struct thread {
    void (*run)(int argument);
    int argument;
};
bool ng_start_thread(const struct thread *kept_forever);
void ng_yield_processor(void);
void ng_call_in_forked_child(void (*function)(void));

/* One thread sleeps until its bell has rung, which it may have done already. A new one is NULL if there is no memory. */
struct bell *ng_new_bell(void);
void ng_sleep_until_rung(struct bell *bell);
void ng_ring(struct bell *bell);

#endif
