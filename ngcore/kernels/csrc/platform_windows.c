/* Windows' own threads, so that the wheel needs no library of MinGW's. */
#ifdef _WIN32

#include "platform.h"

#define WIN32_LEAN_AND_MEAN
#include <malloc.h>
#include <stdlib.h>
#include <windows.h>

double ng_seconds(void)
{
    LARGE_INTEGER ticks, per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return (double)ticks.QuadPart / (double)per_second.QuadPart;
}

void *ng_allocate_aligned(size_t alignment, size_t bytes) { return _aligned_malloc(bytes, alignment); }

void ng_free_aligned(void *memory) { _aligned_free(memory); }

static DWORD WINAPI run_thread(void *described)
{
    const struct thread *thread = described;
    thread->run(thread->argument);
    return 0;
}

bool ng_start_thread(const struct thread *thread)
{
    HANDLE handle = CreateThread(NULL, 0, run_thread, (void *)thread, 0, NULL);
    if (handle)
        CloseHandle(handle);
    return handle != NULL;
}

void ng_yield_processor(void) { SwitchToThread(); }

void ng_call_in_forked_child(void (*function)(void)) { (void)function; }

struct bell {
    SRWLOCK lock;
    CONDITION_VARIABLE changed;
    bool has_rung;
};

struct bell *ng_new_bell(void)
{
    struct bell *bell = calloc(1, sizeof *bell);
    if (bell) {
        InitializeSRWLock(&bell->lock);
        InitializeConditionVariable(&bell->changed);
    }
    return bell;
}

void ng_sleep_until_rung(struct bell *bell)
{
    AcquireSRWLockExclusive(&bell->lock);
    while (!bell->has_rung)
        SleepConditionVariableSRW(&bell->changed, &bell->lock, INFINITE, 0);
    bell->has_rung = false;
    ReleaseSRWLockExclusive(&bell->lock);
}

void ng_ring(struct bell *bell)
{
    AcquireSRWLockExclusive(&bell->lock);
    bell->has_rung = true;
    ReleaseSRWLockExclusive(&bell->lock);
    WakeConditionVariable(&bell->changed);
}

#endif
