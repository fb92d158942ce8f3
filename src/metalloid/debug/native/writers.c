// An observer that notes which threadgroups write each cell of some ranges of memory.

#include "observer.h"

typedef struct {
    u64 start, size;
    u64 shift;  // from bytes to cells
    u32 *first, *last;  // Each cell's writers, counted from 1. `first` may be null.
} Watch;

typedef struct {
    Observer observer;
    const Watch *watches;
    u64 watch_count, width, group;
} Writers;

// The event's number is the size of the store, and its payload the object and the offset.
static void note_store(Worker *worker, u32 size, u64 mask) {
    const Writers *writers = (Writers *)worker->observer;
    const Scratch *scratch = (const Scratch *)worker->arena;
    const u64 *objects = (const u64 *)scratch->data, *offsets = objects + writers->width;
    EACH_ACTIVE(lane, mask) {
        if (objects[lane] >= scratch->first_local) continue;
        const Object *object = &scratch->table[objects[lane]];
        if (object->writable < size || offsets[lane] > object->writable - size) continue;
        u64 start = (u64)object->base + offsets[lane], end = start + size;
        for (const Watch *watch = writers->watches; watch < writers->watches + writers->watch_count; watch++) {
            if (end <= watch->start || start >= watch->start + watch->size) continue;
            u64 low = start > watch->start ? start - watch->start : 0;
            u64 high = end - watch->start < watch->size ? end - watch->start : watch->size;
            for (u64 cell = low >> watch->shift; cell <= (high - 1) >> watch->shift; cell++) {
                if (watch->first && !watch->first[cell]) watch->first[cell] = writers->group;
                watch->last[cell] = writers->group;
            }
        }
    }
}

static void count_group(Worker *worker, u64 number) { ((Writers *)worker->observer)->group = number + 1; }

static void ignore_barrier(Worker *) {}

static void report_fault(Worker *worker, u32 site, u32 kind, u32 object, i64 offset, u64 size, u64 limit, u32) {
    worker->fault(worker, site, kind, object, offset, size, limit, 1);
}

[[gnu::section(".text.entry")]] void mtl_entry(Observer *observer) {
    *observer = (Observer){.begin_group = count_group, .pass_barrier = ignore_barrier, .event = note_store, .fault = report_fault};
}
