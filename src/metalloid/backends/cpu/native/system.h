// What the pool needs of the C library and of Python. It includes no header of theirs and links
// against neither: `pool.py` hands in the addresses, by these names.
#pragma once

#include "abi.h"

// Larger than the pthread types of any system.
typedef struct {
    u64 opaque[16];
} Mutex, Condition;

typedef struct {
    i64 seconds, nanoseconds;
} Time;

typedef struct PyObject PyObject;
typedef struct PyThreadState PyThreadState;

typedef struct {
    void *(*mmap)(void *, u64 bytes, int protection, int flags, int file, i64 offset);
    int (*mprotect)(void *, u64 bytes, int protection);
    int (*munmap)(void *, u64 bytes);
    int (*pthread_create)(u64 *thread, const void *attributes, void *(*)(void *), void *);
    u64 (*pthread_self)(void);
    int (*pthread_mutex_init)(Mutex *, const void *attributes);
    int (*pthread_mutex_lock)(Mutex *);
    int (*pthread_mutex_unlock)(Mutex *);
    int (*pthread_cond_init)(Condition *, const void *attributes);
    int (*pthread_cond_wait)(Condition *, Mutex *);
    int (*pthread_cond_signal)(Condition *);
    int (*pthread_cond_broadcast)(Condition *);
    int (*sched_yield)(void);
    int (*usleep)(u32 microseconds);
    int (*clock_gettime)(int clock, Time *);
    int (*getpid)(void);

    PyThreadState *(*PyEval_SaveThread)(void);
    void (*PyEval_RestoreThread)(PyThreadState *);
    int (*PyErr_CheckSignals)(void);
    PyObject *(*PyBytes_FromStringAndSize)(const void *, i64 size);

    u64 main_thread;  // the only one on which Python runs signal handlers
    int monotonic_clock;
    int read_write;         // for mmap
    int private_anonymous;  // likewise
} System;

static inline u64 nanoseconds_now(const System *system) {
    Time time;
    system->clock_gettime(system->monotonic_clock, &time);
    return time.seconds * 1'000'000'000 + time.nanoseconds;
}

// Zeroed pages, which cost nothing until they are touched; or null.
static inline void *map_memory(const System *system, u64 bytes) {
    void *memory = system->mmap(nullptr, bytes, system->read_write, system->private_anonymous, -1, 0);
    return memory == (void *)-1 ? nullptr : memory;
}
