// The checker's half that runs with the kernel: an observer that turns events into records.

#include "scattered.h"
#include "team.h"

// What an event asks for, in the low bits of its number. `probes.py` describes them.
enum Action { REPORT, NOTE, TAINT_SINK, ORIGIN_SINK, BARRIER, SIMD_BARRIER, SIMD_FUNCTION, WHOLE_SIMD_FUNCTION, FENCE,
              WAIT, NEVER_ENDS, COMPONENT, BEYOND_BARRIER, MAY_RELEASE, BUSY, IDLE, ACTIONS = 16 };

enum { IDLE_ROUNDS = 4 };  // of each gang, after which a loop is known to go round for ever

INLINE i64 payload(Worker *worker, u32 number, u64 lane) {
    const Scratch *scratch = (const Scratch *)worker->arena;
    return ((const i64 *)scratch->data)[number * scratch->width + lane];
}

static void begin_group(Worker *worker, u64 number) {
    Checker *checker = checker_of(worker);
    if (checker->team && checker->team->has_given_up) give_up(checker);
    const Dispatch *dispatch = worker->dispatch;
    u32 threads = 1;
    for (u64 axis = 0, rest = number; axis < 3; rest /= dispatch->groups[axis++]) {
        u32 full = dispatch->threadgroup[axis], left = dispatch->grid[axis] - rest % dispatch->groups[axis] * full;
        threads *= left < full ? left : full;
    }
    checker->group = number;
    checker->group_start = checker->any_barrier = tick(checker);
    for (u32 memory = 0; memory < MEMORIES; memory++) checker->barrier[memory] = checker->now;
    if (checker->group_count < MAX_GROUPS) {
        checker->groups[checker->group_count].start = checker->now;
        checker->groups[checker->group_count++].number = number;
    }
    checker->gang_count = (threads + checker->width - 1) / checker->width;
    for (u32 gang = 0; gang < checker->gang_count; gang++) {
        u32 lanes = threads - gang * checker->width;
        checker->gangs[gang] = (Gang){.lanes = ~0ull >> (64 - (lanes < checker->width ? lanes : checker->width))};
    }
    if (checker->has_knowledge) __builtin_memset(checker->knowledge, 0, sizeof checker->knowledge);
    checker->has_knowledge = checker->idle_rounds = 0;
    __builtin_memset(checker->failed_exchanges, 0, threads * sizeof *checker->failed_exchanges);

    // The contents are cleared too, so that a kernel which reads them does the same on every run.
    const Object *table = ((const Scratch *)worker->arena)->table, *taints = table + checker->object_count;
    for (u32 object = 0; object < checker->object_count; object++) {
        const Region *region = checker->objects[object].region;
        if (!region || region->memory != THREADGROUP) continue;
        __builtin_memset(table[object].base, 0, table[object].writable);
        __builtin_memset(taints[object].base, 0xFF, taints[object].writable);
    }
}

static Record *record_lanes(Checker *checker, Key key, u32 gang, u64 lanes) {
    return record(checker, key, gang * checker->width + __builtin_ctzll(lanes), __builtin_popcountll(lanes));
}

static void arrive(Checker *checker, u32 probe, u64 mask, u32 flags, u32 slot) {
    Gang *gang = running_gang(checker);
    if (mask & gang->absent)
        record_lanes(checker, (Key){BARRIERS_DIFFERED, gang->missed, .other = probe}, checker->observer.gang,
                     mask & gang->absent);
    gang->absent &= ~mask;
    gang->arrived = mask;
    gang->barrier = probe;
    gang->barrier_slot = slot;
    gang->waiting = 0;
    checker->barrier_flags |= flags;
}

// A thread that has returned does not count at a barrier, but one that went round it does.
static void check_skipping(Checker *checker, u32 number) {
    const Gang *gang = &checker->gangs[number];
    u64 skipping = gang->missed_slot < MAX_BYPASSED ? gang->absent & gang->beyond[gang->missed_slot] : 0;
    if (skipping) record_lanes(checker, (Key){BARRIER_SKIPPED, .site = gang->missed}, number, skipping);
}

static void pass_barrier(Worker *worker) {
    Checker *checker = checker_of(worker);
    u32 leader = 0;
    while (leader + 1 < checker->gang_count && !checker->gangs[leader].arrived) leader++;
    const u32 probe = checker->last_barrier = checker->gangs[leader].barrier;
    for (u32 number = 0; number < checker->gang_count; number++) {
        Gang *gang = &checker->gangs[number];
        if (gang->arrived && gang->barrier != probe)
            record_lanes(checker, (Key){BARRIERS_DIFFERED, probe, .other = gang->barrier}, number, gang->arrived);
        u64 missing = gang->lanes & ~gang->arrived & ~gang->absent;
        if (missing) {
            gang->absent |= missing;
            const Gang *witness = gang->arrived ? gang : &checker->gangs[leader];
            gang->missed = witness->barrier;
            gang->missed_slot = witness->barrier_slot;
            record_lanes(checker, (Key){BARRIER_MISSED, .site = gang->missed}, number, missing);
            check_skipping(checker, number);
        }
        gang->arrived = gang->waiting = 0;
    }
    synchronise_group(checker, checker->barrier_flags);
    checker->barrier_flags = 0;
}

static void note_wait(Checker *checker, u32 probe, u64 mask, u64 entered) {
    if (checker->observer.gang <= checker->last_waiter)  // a new round
        for (u32 gang = 0; gang < checker->gang_count; gang++) checker->gangs[gang].waiting = 0;
    checker->last_waiter = checker->observer.gang;
    running_gang(checker)->waiting = mask;
    running_gang(checker)->entered = entered;
    running_gang(checker)->wait = probe;
}

// Keeps the payload of each thread's first visit to an origin, in case what it made there reaches a sink.
static void note_origin(Worker *worker, u32 origin, u64 mask) {
    Checker *checker = checker_of(worker);
    if (origin >= MAX_ORIGINS) return;
    Note *notes =
        checker->notes[origin] ?: (checker->notes[origin] = allocate(checker, MAX_THREADS * sizeof(Note), true));
    EACH_ACTIVE(lane, (notes ? mask : 0)) {
        Note *note = &notes[thread_in(checker, lane)];
        if (note->group_start == checker->group_start) continue;
        *note =
            (Note){checker->group_start,
                   {payload(worker, 1, lane), payload(worker, 2, lane), payload(worker, 3, lane)}};
    }
}

// The thread's own note, or else another's of this threadgroup, or else any.
static void attach_note(Checker *checker, Record *sink, u32 origin) {
    const Note *notes = origin < MAX_ORIGINS ? checker->notes[origin] : nullptr;
    sink->other_group = UNKNOWN_GROUP;
    if (!notes) return;
    u32 best = sink->thread;
    for (u32 thread = 0; thread < MAX_THREADS; thread++)
        if (notes[thread].group_start > notes[best].group_start) best = thread;
    sink->other_thread = best;
    sink->other_group = group_of(checker, notes[best].group_start);
    __builtin_memcpy(sink->origin_payload, notes[best].payload, sizeof sink->origin_payload);
}

static u32 highest_byte(u64 taints) {
    u32 highest = 0;
    for (; taints; taints >>= 8) highest = (taints & 0xFF) > highest ? taints & 0xFF : highest;
    return highest;
}

static void report_lanes(Worker *worker, u32 probe, u32 action, u64 mask) {
    Checker *checker = checker_of(worker);
    const bool is_sink = action == TAINT_SINK || action == ORIGIN_SINK;
    EACH_ACTIVE(lane, mask) {
        u32 origin = action == TAINT_SINK ? highest_byte(payload(worker, 0, lane))
                     : is_sink            ? payload(worker, 0, lane)
                                          : 0;
        Record *first = record(checker, (Key){PROBED, probe, .other = origin}, thread_in(checker, lane), 1);
        if (!first) continue;
        for (u32 number = 0; number < 3; number++) first->payload[number] = payload(worker, is_sink + number, lane);
        if (is_sink) attach_note(checker, first, origin);
    }
}

static void report_missing_lanes(Checker *checker, u32 probe, u64 mask, u64 expected) {
    if (!(expected & ~mask)) return;
    Record *first = record_lanes(checker, (Key){PROBED, .site = probe}, checker->observer.gang, mask);
    if (first) first->payload[0] = mask, first->payload[1] = running_gang(checker)->lanes;
}

static void event(Worker *worker, u32 number, u64 mask) {
    Checker *checker = checker_of(worker);
    const u32 probe = number / ACTIONS, action = number % ACTIONS, first = __builtin_ctzll(mask);
    switch (action) {
        case MAY_RELEASE: checker->may_release = true; return;
        case BUSY: checker->idle_rounds = 0; return;
        case IDLE:
            if (++checker->idle_rounds < IDLE_ROUNDS * checker->gang_count) return;
            [[fallthrough]];
        case NEVER_ENDS:
            worker->overflow(worker, 0);
            worker->attention = true;
            [[fallthrough]];
        case REPORT:
        case TAINT_SINK:
        case ORIGIN_SINK: return report_lanes(worker, probe, action, mask);
        case NOTE: return note_origin(worker, payload(worker, 0, first), mask);
        case BARRIER: return arrive(checker, probe, mask, payload(worker, 0, first), payload(worker, 1, first));
        case BEYOND_BARRIER:
            for (u32 slot = 0; slot < MAX_BYPASSED; slot++)
                if (payload(worker, 0, first) >> slot & 1) running_gang(checker)->beyond[slot] |= mask;
            return check_skipping(checker, checker->observer.gang);
        case SIMD_BARRIER:
            report_missing_lanes(checker, probe, mask, running_gang(checker)->lanes);
            return synchronise_gang(checker, payload(worker, 0, first) & ALL_MEMORIES);
        case WHOLE_SIMD_FUNCTION:
            report_missing_lanes(checker, probe, mask, ~0ull >> (64 - checker->width));
            [[fallthrough]];
        case SIMD_FUNCTION: return synchronise_gang(checker, ALL_MEMORIES & ~(1 << TEXTURE));
        case FENCE:
            return fence(checker, mask, payload(worker, 0, first), payload(worker, 1, first),
                         payload(worker, 2, first));
        case WAIT: return note_wait(checker, probe, mask, payload(worker, 0, first));
        case COMPONENT:
            EACH_ACTIVE(lane, mask) {
                judge_vector(worker, probe, lane, payload(worker, 0, lane), payload(worker, 1, lane),
                             payload(worker, 2, lane));
            }
    }
}

[[gnu::noinline]] static void judge_access(Worker *worker, const Access *access, u64 mask, u32 object, i64 base) {
    if (judge_by_plan(worker, access, mask, object, base) || judge_scatter(worker, access, mask, object, base)) return;
    judge_lanes(worker, access, mask, object, base);
}

static void access(Worker *worker, const Access *access, u64 mask, u32 object, i64 base) {
    Checker *checker = checker_of(worker);
    if (!mask) return;
    if (!access->objects_vary) {
        if (object >= checker->object_count) return;
        const Watched *watched = &checker->objects[object];
        if (!watched->region && watched->length >= ((const Scratch *)worker->arena)->table[object].readable) return;
        if (watched->region && log_at_once(checker, watched->region, access, mask, base)) return;
    }
    judge_access(worker, access, mask, object, base);
}

static void fault(Worker *worker, u32 site, u32 kind, u32 object, i64 offset, u64 size, u64 limit, u32 lane) {
    Checker *checker = checker_of(worker);
    Record *first =
        record(checker, (Key){FAULTED, site, .detail = kind, .object = object}, thread_in(checker, lane), 1);
    if (first) first->payload[0] = offset, first->payload[1] = size, first->payload[2] = limit;
}

static void ready(Checker *checker) {
    checker->observer = (Observer){0, begin_group, pass_barrier, event, access, judge_atomic, fault, nullptr};
    checker->group_count = checker->record_count = checker->node_count = checker->gang_count = checker->gave_up = 0;
    __builtin_memset(&checker->dispatch_start, 0, (u8 *)checker->heap - (u8 *)&checker->dispatch_start);
    checker->dispatch_start = tick(checker);
}

// Readies the checker for a dispatch, once the host has set its part.
[[gnu::section(".text.entry")]] void mtl_entry(Checker *checker) {
    ready(checker);
    if (checker->team) lead_team(checker);
}
