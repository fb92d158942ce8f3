// The quick way through shadow memory, for an access whose lanes follow a fixed pattern.
//
// Its cells are listed once, in chunks of neighbours. After that it takes a few vector operations a chunk, for as long
// as every earlier access is plainly ordered. Anything else is left to `races.h`.
#pragma once

#include "races.h"

enum { CHUNK = 8, MAX_CHUNKS = 128 };

typedef Stamp Stamps __attribute__((ext_vector_type(CHUNK), aligned(8)));

typedef struct {
    Stamps lanes;        // for each cell, the mask of those that touch it
    Stamps first, last;  // its site, with the lowest and the highest of those lanes
    i64 cell;            // from the plan's lowest
} Chunk;

struct Plan {
    i64 low, high;  // in bytes, from the first lane's offset
    u64 grain;
    u64 lanes;
    u32 shift, count;
    bool has_shared_cells;
    Chunk chunks[];
};

static Plan *make_plan(Checker *checker, const Access *access) {
    Plan *plan = allocate(checker, sizeof(Plan));
    if (!plan) return nullptr;
    const i32 *pattern = access->words, *elements = pattern + checker->width;
    plan->low = plan->high = pattern[access->first_lane];
    plan->grain = access->size;
    for (u32 lane = access->first_lane; lane < access->first_lane + access->lanes; lane++) {
        plan->lanes |= 1ull << lane;
        plan->grain |= pattern[lane];
        if (pattern[lane] < plan->low) plan->low = pattern[lane];
        if (pattern[lane] > plan->high) plan->high = pattern[lane];
    }
    plan->high += elements[2 * (access->count - 1)] + access->size;
    plan->shift = ~0u;
    return plan;
}

// A plan with no chunks stands for one that would have too many.
static Plan *list_chunks(Checker *checker, const Access *access, const Plan *outline, u32 shift) {
    const u64 mark = checker->heap_used;
    if (HEAP_BYTES - mark < sizeof(Plan) + MAX_CHUNKS * sizeof(Chunk)) return nullptr;
    Plan *plan = (Plan *)(checker->heap + mark);
    *plan = *outline;
    plan->shift = shift;
    plan->count = 0;
    const i32 *pattern = access->words, *elements = pattern + checker->width;
    bool fits = true;
    EACH_ACTIVE(lane, plan->lanes) {
        for (u32 part = 0; fits && part < access->count * access->size; part += 1 << shift) {
            const i32 *element = elements + 2 * (part / access->size);
            i64 cell = ((i64)pattern[lane] + element[0] + part % access->size - plan->low) >> shift;
            Chunk *chunk = plan->chunks + plan->count;
            while (--chunk >= plan->chunks && chunk->cell != cell - cell % CHUNK) {}
            if (chunk < plan->chunks) {
                if (!(fits = plan->count < MAX_CHUNKS)) break;
                *(chunk = &plan->chunks[plan->count++]) = (Chunk){.cell = cell - cell % CHUNK};
            }
            Stamp stamp = (Stamp)lane << THREAD_SHIFT | (element[1] <= SITE ? element[1] : 0);
            if (chunk->lanes[cell % CHUNK]) plan->has_shared_cells = true;
            else chunk->first[cell % CHUNK] = stamp;
            chunk->last[cell % CHUNK] = stamp;
            chunk->lanes[cell % CHUNK] |= 1ull << lane;
        }
    }
    if (!fits) plan->count = 0;
    checker->heap_used += (sizeof(Plan) + plan->count * sizeof(Chunk) + 63) & ~63ull;
    return plan;
}

typedef struct {
    Stamp horizon, group_start, barrier, synchronised, gang;
} Times;

// The same test as `is_plainly_ordered`.
#define ARE_ORDERED(earlier, own, times)                                                       \
    ((earlier < times.horizon) |                                                               \
     ((earlier >= times.group_start) & ((earlier < times.barrier) | (((earlier ^ own) & THREAD) == 0) | \
                                        ((((earlier ^ own) & times.gang) == 0) & (earlier < times.synchronised)))))
#define ANY(conditions) (__builtin_reduce_or(conditions) < 0)

// Returns whether that was all there was to do.
INLINE bool follow_plan(Checker *checker, const Region *region, const Plan *plan, u64 mask, i64 first_cell, bool writes) {
    const u32 memory = region->memory;
    const Times times = {
        horizon(checker, memory), checker->group_start, checker->barrier[memory],
        running_gang(checker)->synchronised[memory], THREAD & -((Stamp)checker->width << THREAD_SHIFT),
    };
    const Stamp now = checker->now | (Stamp)thread_in(checker, 0) << THREAD_SHIFT;
    const bool narrows = plan->has_shared_cells && mask != plan->lanes;
    Stamp *const plane = region->planes[WRITE], *const first_plane = region->planes[FIRST_READ];
    Stamp *const last_plane = region->planes[LAST_READ];
    for (const Chunk *chunk = plan->chunks, *end = chunk + plan->count; chunk < end; chunk++) {
        const Stamps lanes = chunk->lanes & (Stamp)mask, touched = lanes != 0;
        Stamps own = chunk->first | now, newest = chunk->last | now;
        if (__builtin_expect(narrows, 0)) {
            for (u32 i = 0; i < CHUNK; i++) {
                if (!lanes[i]) continue;
                own[i] = now | (own[i] & SITE) | (Stamp)__builtin_ctzll(lanes[i]) << THREAD_SHIFT;
                newest[i] = now | (newest[i] & SITE) | (Stamp)(63 - __builtin_clzll(lanes[i])) << THREAD_SHIFT;
            }
        }
        const i64 cell = first_cell + chunk->cell;
        Stamps *write = (Stamps *)(plane + cell), *first = (Stamps *)(first_plane + cell), *last = (Stamps *)(last_plane + cell);
        const Stamps written = *write, oldest = *first, is_shared = own != newest;
        const Stamps is_replaced = ARE_ORDERED(oldest, own, times);
        Stamps is_fine = ARE_ORDERED(written, own, times);
        if (writes) {
            is_fine &= is_replaced & ~is_shared;
            if (ANY(oldest >= times.horizon)) {
                const Stamps latest = *last;
                is_fine &= ARE_ORDERED(latest, own, times);
            }
            if (ANY(touched & ~is_fine)) return false;
            *write = touched ? own : written;
        } else {
            if (plan->has_shared_cells) is_fine &= ARE_ORDERED(written, newest, times);
            if (ANY(touched & ~is_fine)) return false;
            if (ANY(touched & is_replaced)) *first = touched & is_replaced ? own : oldest;
            const Stamps is_last = touched & (is_shared | ~is_replaced);
            const Stamps is_repeated = (((oldest ^ newest) & THREAD) == 0) & ~is_replaced;
            if (ANY(is_last)) *last = is_last ? (is_repeated ? own : newest) : *last;
        }
    }
    return true;
}

static bool judge_by_plan(Worker *worker, const Access *access, u64 mask, u32 object, i64 base) {
    Checker *checker = checker_of(worker);
    if (access->index != NO_INDEX || access->objects_vary || access->number >= MAX_PLANS) return false;
    Plan **slot = &checker->plans[access->number], *plan = *slot ?: (*slot = make_plan(checker, access));
    if (!plan) return false;
    const bool writes = access->flags & WRITES;
    const i64 low = (u64)base + plan->low, span = plan->high - plan->low;
    Region *region = region_for(worker, object, low, span, writes);
    if (!region || region->has_atomics || (region->memory == TEXTURE && !writes)) return false;
    const Watched *watched = &checker->objects[object];
    if ((u64)(low + span) > watched->length) return false;

    const i64 start = watched->start + low;
    prepare_cells(checker, region, start, start + span, start | plan->grain);
    if (plan->shift != region->shift && !(plan = *slot = list_chunks(checker, access, plan, region->shift))) return false;
    if (!plan->count) return false;
    const i64 cell = start >> region->shift;
    return writes ? follow_plan(checker, region, plan, mask, cell, true) : follow_plan(checker, region, plan, mask, cell, false);
}
