// Coverage's half that runs with the kernel: an observer that counts the threads at each mark.

#include "observer.h"

typedef struct {
    Observer observer;
    u64 counts[];
} Coverage;

static void event(Worker *worker, u32 number, u64 mask) {
    u64 *counts = ((Coverage *)worker->observer)->counts;
    if (number) {
        counts[number - 1] += __builtin_popcountll(mask);
        return;
    }
    const u64 *marks = (const u64 *)((const Scratch *)worker->arena)->data;
    EACH_ACTIVE(lane, mask) counts[marks[lane]]++;
}

static void begin_group(Worker *, u64) {}

static void pass_barrier(Worker *) {}

// The real dispatch reports faults.
static void fault(Worker *, u32, u32, u32, i64, u64, u64, u32) {}

[[gnu::section(".text.entry")]] void mtl_entry(Coverage *coverage) {
    coverage->observer =
        (Observer){.begin_group = begin_group, .pass_barrier = pass_barrier, .event = event, .fault = fault};
}
