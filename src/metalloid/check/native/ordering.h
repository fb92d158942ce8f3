// Decides whether one access happens before another.
//
// Barriers and SIMD-group functions need only a time each. Releases and acquires build a graph, which is searched on
// demand: vector clocks would grow with the number of threads that ever took a lock.
#pragma once

#include "state.h"

enum { RELAXED, ACQUIRE, RELEASE_ORDER };
enum { THREAD_SCOPE, SIMDGROUP_SCOPE, THREADGROUP_SCOPE, DEVICE_SCOPE };
enum { ALL_MEMORIES = (1 << MEMORIES) - 1 };

// Accesses before this cannot race with any from now on.
INLINE Stamp horizon(const Checker *checker, u32 memory) {
    return memory == THREADGROUP ? checker->barrier[THREADGROUP] : checker->dispatch_start;
}

// Whether program order, a barrier or a SIMD-group function puts `earlier` before what the thread does now.
INLINE bool is_plainly_ordered(Checker *checker, u32 memory, Stamp earlier, u32 thread) {
    if (earlier < horizon(checker, memory)) return true;
    if (earlier < checker->group_start) return false;
    u32 other = thread_of(earlier);
    return earlier < checker->barrier[memory] || other == thread ||
           ((other ^ thread) < checker->width && earlier < running_gang(checker)->synchronised[memory]);
}

// A read has its value before its thread comes to a barrier, so any barrier puts it before a later write.
INLINE bool has_finished_reading(Checker *checker, Stamp read, u32 thread) {
    if (read < checker->group_start || read & CHANGING) return false;
    return read < checker->any_barrier ||
           ((thread_of(read) ^ thread) < checker->width && read < running_gang(checker)->any_barrier);
}

static u32 add_node(Checker *checker, u32 first_parent, u32 second_parent) {
    if (checker->node_count == MAX_NODES - 1) {
        checker->gave_up = true;
        return 0;
    }
    checker->has_knowledge = true;
    checker->nodes[++checker->node_count] =
        (Node){.time = checker->now, .group_start = checker->group_start, .parents = {first_parent, second_parent}};
    return checker->node_count;
}

static u32 join(Checker *checker, u32 a, u32 b) {
    u32 later = a > b ? a : b, earlier = a > b ? b : a;
    const u32 *parents = checker->nodes[later].parents;
    if (!earlier || a == b || parents[0] == earlier || parents[1] == earlier) return later;
    return add_node(checker, earlier, later);
}

// Makes a node for all that a lane has done or knows of. It may extend `shared`, that of the lane before.
static u32 release(Checker *checker, u64 lane, u32 memories, u32 scope, u32 shared) {
    u32 thread = thread_in(checker, lane);
    u32 device = checker->knowledge[KNOWN_OF_DEVICE][thread], local = checker->knowledge[KNOWN_OF_THREADGROUP][thread];
    Node *node = &checker->nodes[shared];
    if (!shared || node->parents[0] != device || node->parents[1] != local) {
        tick(checker);
        if (!(shared = add_node(checker, device, local))) return 0;
        node = &checker->nodes[shared];
        node->gang = checker->observer.gang;
        node->memories = memories;
        node->is_device_wide = scope == DEVICE_SCOPE;
        for (u32 memory = 0; memory < MEMORIES; memory++) {
            node->group_until[memory] = checker->barrier[memory];
            node->gang_until[memory] = running_gang(checker)->synchronised[memory];
        }
    }
    node->lanes |= 1ull << lane;
    return shared;
}

static void learn(Checker *checker, u32 knowledge, u32 thread, u32 node) {
    u32 *known = &checker->knowledge[knowledge][thread];
    *known = join(checker, *known, node);
    checker->has_knowledge = running_gang(checker)->has_news = true;
}

static void acquire(Checker *checker, u32 thread, u32 node, u32 memories, u32 scope) {
    if (!node || (scope < DEVICE_SCOPE && checker->nodes[node].time < checker->group_start)) return;
    if (memories & ~(1 << THREADGROUP)) learn(checker, KNOWN_OF_DEVICE, thread, node);
    if (memories & 1 << THREADGROUP) learn(checker, KNOWN_OF_THREADGROUP, thread, node);
}

static void fence(Checker *checker, u64 mask, u32 memories, u32 order, u32 scope) {
    if (memories & 1 << TEXTURE) running_gang(checker)->texture_fence = tick(checker);
    if (order == RELAXED || scope == THREAD_SCOPE) return;
    u32 node = 0;
    EACH_ACTIVE(lane, mask) {
        u32 thread = thread_in(checker, lane);
        if (order != RELEASE_ORDER) acquire(checker, thread, checker->knowledge[SEEN][thread], memories, scope);
        if (order != ACQUIRE) learn(checker, FENCED, thread, node = release(checker, lane, memories, scope, node));
    }
}

// Threads that synchronise pool what they know. That includes their fences, since it is usual for all threads to
// fence, then to meet, and for one to raise the flag.
static void share_knowledge(Checker *checker, u32 first, u32 count, u32 memories) {
    for (u32 knowledge = 0; knowledge < KNOWLEDGES; knowledge++) {
        if (knowledge == KNOWN_OF_DEVICE && !(memories & ~(1 << THREADGROUP))) continue;
        if (knowledge == KNOWN_OF_THREADGROUP && !(memories & 1 << THREADGROUP)) continue;
        // A barrier between two fences links them, as an atomic operation would.
        u32 *nodes = checker->knowledge[knowledge] + first,
            all = knowledge == SEEN ? checker->knowledge[FENCED][first] : 0;
        for (u32 i = 0; i < count; i++) all = i && nodes[i] == nodes[i - 1] ? all : join(checker, all, nodes[i]);
        for (u32 i = 0; i < count; i++) nodes[i] = all;
    }
}

static void synchronise_gang(Checker *checker, u32 memories) {
    Gang *gang = running_gang(checker);
    Stamp now = gang->any_barrier = tick(checker);
    for (u32 memory = 0; memory < MEMORIES; memory++)
        if (memories >> memory & 1) gang->synchronised[memory] = now;
    if (memories & 1 << TEXTURE) gang->texture_fence = now;
    if (gang->has_news) share_knowledge(checker, thread_in(checker, 0), checker->width, memories);
    if (memories & 1 << DEVICE && memories & 1 << THREADGROUP) gang->has_news = false;
}

static void synchronise_group(Checker *checker, u32 memories) {
    checker->any_barrier = tick(checker);
    for (u32 memory = 0; memory < MEMORIES; memory++)
        if (memories >> memory & 1) checker->barrier[memory] = checker->now;
    if (checker->has_knowledge) share_knowledge(checker, 0, checker->gang_count * checker->width, memories);
}

// Marks the nodes from `lowest` up that `root` knows of. Further questions about one root go on from there.
static void sweep(Checker *checker, u32 root, u32 lowest) {
    Node *nodes = checker->nodes;
    if (checker->swept_root != root) {
        checker->swept_root = checker->swept_until = root;
        nodes[root].mark = ++checker->sweeps;
    }
    for (; checker->swept_until > lowest; checker->swept_until--) {
        const Node *node = &nodes[checker->swept_until];
        if (node->mark == checker->sweeps) nodes[node->parents[0]].mark = nodes[node->parents[1]].mark = node->mark;
    }
}

static bool covers(const Checker *checker, const Node *node, u32 memory, Stamp stamp) {
    if (!(node->memories >> memory & 1) || (!node->is_device_wide && stamp < checker->group_start)) return false;
    u32 thread = thread_of(stamp);
    if (stamp < node->group_until[memory]) return true;
    return thread / checker->width == node->gang &&
           (node->lanes >> thread % checker->width & 1 || stamp < node->gang_until[memory]);
}

static bool happens_before(Checker *checker, u32 memory, Stamp earlier, u32 thread) {
    if (is_plainly_ordered(checker, memory, earlier, thread) || checker->gave_up) return true;
    u32 root = checker->knowledge[memory == THREADGROUP ? KNOWN_OF_THREADGROUP : KNOWN_OF_DEVICE][thread];
    const Node *nodes = checker->nodes;
    if (!root || nodes[root].time <= earlier) return false;
    u32 first = 1;
    for (u32 last = root; first < last;) {
        u32 middle = (first + last) / 2;
        if (nodes[middle].time > earlier) last = middle;
        else first = middle + 1;
    }
    sweep(checker, root, first);
    // Threadgroups run one after another, so the releases that could cover it come next.
    for (const Node *node = &nodes[first]; node <= &nodes[root] && node->group_start <= earlier; node++)
        if (node->mark == checker->sweeps && covers(checker, node, memory, earlier)) return true;
    return false;
}
