// Finds all that some bytes of memory were computed from, by reading a log backwards: a dynamic slice.
//
// A node is a value of the kernel's SSA form. So a use of it means the last one that the same lane made in the same
// call, and it is enough to know in which lanes each of a node's bytes is still needed.

#include "slicer.h"

static u64 *node_of(const Slicer *slicer, const Record *record, u64 node) {
    u64 depth = node < slicer->slot_count ? 0 : record->depth;
    return slicer->nodes + ((record->gang * slicer->depths + depth) * slicer->node_count + node) * BYTES;
}

enum Action { NEED, PEEK, TAKE };

// Does one of these to the `bytes` that a lane accesses, and gives those that were needed.
static u32 at_memory(const Slicer *slicer, const Record *record, u64 lane, enum Action action, u32 bytes) {
    u64 object = word_of(&slicer->log, record, 0, lane), offset = word_of(&slicer->log, record, 1, lane);
    u64 size = slicer->log.probes[record->probe].size, depth = 0;
    bool is_local = object >= slicer->first_local;
    if (is_local) {
        if (!slicer->local_count) return 0;
        depth = (object - slicer->first_local) / slicer->local_count;
        object -= depth * slicer->local_count;
    }
    const Region *region = &slicer->regions[object];
    u64 limit = action == NEED ? region->readable : region->writable;
    if (depth >= slicer->depths || limit < size || offset > limit - size) return 0;
    u32 found = 0;
    EACH_ACTIVE(byte, bytes & ((1u << size) - 1)) {
        if (is_local) {
            u64 frame = (record->gang * slicer->depths + depth) * slicer->frame_bytes;
            u64 *lanes = &slicer->frames[frame + region->start + offset + byte];
            found |= (*lanes >> lane & 1) << byte;
            *lanes = action == NEED ? *lanes | 1ull << lane : *lanes & ~((u64)(action == TAKE) << lane);
        } else {
            u8 *cell = &region->needed[offset + byte];
            found |= (*cell != 0) << byte;
            if (action == NEED || (action == PEEK && *cell)) *cell |= region->bit;
            if (action == TAKE && *cell) *cell = 0;
        }
    }
    return found;
}

// The lanes that differ from one of these only in such bits of their numbers.
static u64 spread(u64 lanes, u32 bits) {
    static const u64 lower[] = {0x5555555555555555, 0x3333333333333333, 0x0F0F0F0F0F0F0F0F,
                                0x00FF00FF00FF00FF, 0x0000FFFF0000FFFF, 0x00000000FFFFFFFF};
    EACH_ACTIVE(bit, bits) lanes |= (lanes & lower[bit]) << (1 << bit) | (lanes >> (1 << bit) & lower[bit]);
    return lanes;
}

static u64 route(const Log *log, const Record *record, const Edge *edge, u64 lanes) {
    u64 found = 0;
    switch (edge->route) {
    case SAME: return lanes;
    case ALL: return spread(lanes, edge->choice - 1) & record->mask;
    case ROW: return spread(lanes, 1 | 8);
    case COLUMN: return spread(lanes, 2 | 4 | 16);
    case CHOSEN:
        EACH_ACTIVE(lane, lanes) found |= (u64)(word_of(log, record, 0, lane) == edge->choice) << lane;
        return found;
    case SHUFFLED:
        EACH_ACTIVE(lane, lanes) found |= 1ull << word_of(log, record, 0, lane) % log->width;
        return found;
    default:
        EACH_ACTIVE(lane, lanes) found |= ((edge->route == UP_TO ? 2ull : 1ull) << lane) - (1ull << (lane & -(u64)edge->choice));
        return found & record->mask;
    }
}

// Lanes go in order, so the last is undone first. `taken` holds what is needed of the result, and then of the operand.
static u64 undo_access(const Slicer *slicer, const Record *record, const Probe *probe, u64 *taken, u64 hit) {
    for (u64 rest = probe->kind == LOAD ? hit : record->mask, lane; rest; rest ^= 1ull << lane) {
        lane = 63 - __builtin_clzll(rest);
        u32 read = 0, written = 0;
        for (u32 byte = 0; byte < BYTES && hit >> lane & 1; byte++) {
            read |= (taken[byte] >> lane & 1) << byte;
            if (probe->kind == ATOMIC) taken[byte] &= ~(1ull << lane);
        }
        if (probe->kind == STORE || (probe->kind == ATOMIC && word_of(&slicer->log, record, 3, lane)))
            written = at_memory(slicer, record, lane, probe->kind == STORE || probe->replaces ? TAKE : PEEK, 0xFF);
        EACH_ACTIVE(byte, written) taken[byte] |= 1ull << lane;
        if (read) at_memory(slicer, record, lane, NEED, read);
        hit |= (u64)(written != 0) << lane;
    }
    return hit;
}

static u64 undo(const Slicer *slicer, const Record *record) {
    const Probe *probe = &slicer->log.probes[record->probe];
    const Edge *edges = slicer->edges + probe->first_edge;
    u64 hit = 0, *taken = slicer->taken;
    if (probe->kind == ASSIGN) {
        for (const Edge *edge = edges; edge < edges + probe->edges; edge++)
            for (u32 byte = 0; byte < BYTES; byte++) hit |= node_of(slicer, record, edge->source)[byte];
        return hit & record->mask;
    }
    u64 *needed = node_of(slicer, record, probe->first_node);
    for (u32 at = 0; at < BYTES; at++) taken[at] = 0;
    for (u32 at = 0; at < probe->nodes * BYTES; at++) {
        hit |= taken[at] = needed[at] & record->mask;
        if (taken[at]) needed[at] ^= taken[at];
    }
    if (probe->kind == LOAD || probe->kind == STORE || probe->kind == ATOMIC)
        hit = undo_access(slicer, record, probe, taken, hit);
    for (const Edge *edge = edges; hit && edge < edges + probe->edges; edge++) {
        if (edge->steers && !slicer->follows_steering) continue;
        u64 *source = node_of(slicer, record, edge->source), asked = 0, routed = 0;
        for (u32 byte = 0; byte < BYTES; byte++) {
            u64 lanes = taken[edge->output * BYTES + byte];
            if (!lanes) continue;
            if (lanes != asked) routed = route(&slicer->log, record, edge, asked = lanes);
            EACH_ACTIVE(part, edge->bytes >> 8 * byte & 0xFF) source[part] |= routed;
        }
    }
    return hit;
}

[[gnu::section(".text.entry")]] void mtl_entry(const Slicer *slicer) {
    bool is_dirty = false;
    for (u64 at = slicer->log.record_count; at--;) {
        const Record *record = &slicer->log.records[at];
        if (record->probe != GROUP) {
            is_dirty |= (slicer->hits[at] = undo(slicer, record)) != 0;
        } else if (is_dirty && at) {
            __builtin_memset(slicer->own, 0, slicer->own_bytes);
            is_dirty = false;
        }
    }
}
