// The profiler's half that runs with the kernel: an observer that looks at the addresses of a SIMD-group's accesses.
// `state.py` mirrors the structs.

#include "observer.h"

enum Space { DEVICE, CONSTANT, THREADGROUP, THREAD, TEXTURE, SPACES };
enum Use { READ, WRITE, ATOMIC, UPDATE };

enum { OFFSET_BITS = 40, SECTOR = 32, MAX_GANGS = 32, MAX_SECTORS = 2 * MAX_LANES, HOT_SLOTS = 1 << 12, HOT_TRIES = 8 };

// A sample has two parts. The model of the caches needs runs of threadgroups: the first ones, until FIRST_CREDIT
// accesses have been seen, and shorter runs at the starts of the other bands. No probe is seen more than PROBE_CREDIT
// times in a band, however large a threadgroup's work is. Spots stand for all the rest: single threadgroups that are
// spread evenly over the grid, and the first LEAST_SEEN visits of a probe wherever they lie.
enum { RUNS, SPOTS, PARTS };
enum { BANDS = 8, FIRST_CREDIT = 1 << 14, BAND_CREDIT = 1 << 11, PROBE_CREDIT = 1 << 16, SAMPLED_SHARE = 256 };
enum { LEAST_SEEN = 64, CLOSEST_SPOTS = 16, WIDEST_SPOTS = 128, ENOUGH_SPOTS = 256 };

typedef struct {
    u64 use, size;
    u64 space;  // SPACES if only the run can tell. Then the probe is never switched off.
} Probe;

typedef struct {
    u64 visits, threads;  // all of them, where the probe is never switched off
    u64 seen;             // the visits that the rest is about
    u64 lines, sectors, used_bytes;
    u64 passes, conflicts;  // over the banks of threadgroup memory
    u64 collisions;         // threads that update an address after another of their SIMD-group
    u64 hottest;            // updates of one address in device memory, of all and not of the sample
    u64 l1_misses, l2_bytes, l2_misses, slc_misses;
} Tally;

// The last use of a cache line.
typedef struct {
    u64 key;
    u32 group, clock, arrivals;
    u8 sectors, is_dirty;
} Line;

typedef struct {
    u64 key, count;
} Hot;

typedef struct {
    Observer observer;

    const Probe *probes;
    Tally *tallies;     // for each probe, space and part of the sample
    u64 *counters;      // where the board's go
    const u8 *spaces;   // of each object
    u64 *object_bytes;  // read and written in each object, by the probes that are never switched off
    Line *lines;
    Hot *hot;
    u64 probe_count, counter_count, board, line_slots, group_count, is_exact;
    u64 line_shift, banks, l1_lines, l2_lines, slc_lines, groups_in_core, groups_in_gpu, gangs_in_group;

    u64 is_sampled;
    u64 group, is_watching, is_spot, watched_groups, band, next_band, seen, credit;
    u64 touches, arrivals;  // lines that were used, and those of them that no threadgroup nearby had used
    u64 l2_reach;           // like l1_reach
    u64 clocks[MAX_GANGS];  // the lines that each SIMD-group of this threadgroup has touched
    u64 fresh_lines, fresh_in_first;  // those new to this threadgroup, and to its first SIMD-group
    u64 l1_reach;  // how far a SIMD-group's clock may go on before its lines have left the L1 cache
} Profiler;

typedef struct {
    u64 numbers[MAX_SECTORS];
    u32 bytes[MAX_SECTORS];  // a bit for each that is used
    u32 count;
} Sectors;

// Of the SIMD-groups in a core, about this many issue between two instructions of one. A guess.
enum { INTERLEAVED_GANGS = 8 };

INLINE Profiler *profiler_of(Worker *worker) { return (Profiler *)worker->observer; }
INLINE u64 smaller(u64 a, u64 b) { return a < b ? a : b; }
INLINE u64 distance(u64 a, u64 b) { return a < b ? b - a : a - b; }
INLINE u64 scramble(u64 key) { return key * 0x9E3779B97F4A7C15ull >> 32; }
INLINE u64 object_of(u64 address) { return ((1ull << (OFFSET_BITS - 1)) - address) >> OFFSET_BITS; }

INLINE Tally *tallies_of(const Profiler *profiler, u64 probe, u64 space) {
    return &profiler->tallies[(probe * SPACES + space) * PARTS];
}

INLINE u64 *board_of(Worker *worker) {
    return (u64 *)((const Scratch *)worker->arena)->table[profiler_of(worker)->board].base;
}

// The part of the sample to which a visit belongs now, or PARTS if none.
static u64 part_of(const Profiler *profiler, const Tally *tallies) {
    const bool has_credit = tallies[RUNS].seen <= PROBE_CREDIT * profiler->band;
    if (profiler->is_exact || (profiler->is_watching && has_credit)) return RUNS;
    return profiler->is_spot || tallies[RUNS].seen + tallies[SPOTS].seen < LEAST_SEEN ? SPOTS : PARTS;
}

// A hot address may lie anywhere, so no update of device memory goes unseen.
static void set_switch(Worker *worker, u64 number) {
    Profiler *profiler = profiler_of(worker);
    const Probe *probe = &profiler->probes[number];
    const u64 part = probe->space == SPACES ? RUNS : part_of(profiler, tallies_of(profiler, number, probe->space));
    profiler->is_sampled |= part != RUNS;
    u8 *switches = (u8 *)(board_of(worker) + profiler->counter_count);
    switches[number] = part != PARTS || (probe->use == UPDATE && probe->space != THREADGROUP);
}

static void choose_sample(Worker *worker, u64 number) {
    Profiler *profiler = profiler_of(worker);
    bool is_watching = profiler->is_watching;
    if (number >= profiler->next_band) {
        profiler->next_band = ++profiler->band * (profiler->group_count / BANDS + 1);
        u64 share = profiler->seen / (profiler->watched_groups ?: 1) * number / SAMPLED_SHARE;
        if (profiler->seen < 2 * FIRST_CREDIT + share) {
            profiler->credit = (profiler->seen > FIRST_CREDIT ? profiler->seen : FIRST_CREDIT) + BAND_CREDIT;
            is_watching = true;
        }
    }
    is_watching &= profiler->seen < profiler->credit || profiler->is_exact;
    // Multiples of the golden ratio spread evenly, and keep step with no period of the grid.
    const u64 spacing = smaller(CLOSEST_SPOTS + profiler->group_count / ENOUGH_SPOTS, WIDEST_SPOTS);
    const bool is_spot = !is_watching && scramble(number) * spacing >> 32 == 0;
    if (!is_watching && !profiler->is_watching && is_spot == profiler->is_spot) return;
    profiler->is_watching = is_watching, profiler->is_spot = is_spot;
    for (u64 probe = 0; probe < profiler->probe_count; probe++) set_switch(worker, probe);
}

static void begin_group(Worker *worker, u64 number) {
    Profiler *profiler = profiler_of(worker);
    if (number == 0) __builtin_memset(board_of(worker), 0, 8 * profiler->counter_count);
    if (number + 1 == profiler->group_count) board_of(worker)[0] = true;
    choose_sample(worker, number);
    if (!profiler->is_watching) return;
    profiler->group = number;
    profiler->watched_groups++;
    // SIMD-groups that share their lines press on the cache like one.
    u64 streams = profiler->fresh_in_first ? profiler->fresh_lines / profiler->fresh_in_first : 1;
    profiler->l1_reach = profiler->l1_lines / smaller(streams * profiler->groups_in_core, INTERLEAVED_GANGS);
    // So do threadgroups on the L2 cache.
    u64 gangs = profiler->groups_in_gpu * profiler->gangs_in_group;
    u64 sharing = profiler->arrivals ? profiler->touches / profiler->arrivals : gangs;
    profiler->l2_reach = profiler->l2_lines * smaller(sharing, gangs) / gangs;
    profiler->fresh_lines = profiler->fresh_in_first = 0;
    __builtin_memset(profiler->clocks, 0, sizeof profiler->clocks);
}

INLINE void add_bytes(Sectors *sectors, u64 *highest, u64 number, u32 bytes) {
    u32 at = number > *highest ? 0 : sectors->count;
    while (at && sectors->numbers[at - 1] != number) at--;
    if (at) {
        sectors->bytes[at - 1] |= bytes;
        return;
    }
    *highest = number > *highest ? number : *highest;
    sectors->numbers[sectors->count] = number;
    sectors->bytes[sectors->count++] = bytes;
}

static void find_sectors(Sectors *sectors, const u64 *addresses, u64 mask, u64 size) {
    u64 highest = 0;
    sectors->count = 0;
    EACH_ACTIVE(lane, mask) {
        u64 bytes = ((1ull << size) - 1) << addresses[lane] % SECTOR;
        add_bytes(sectors, &highest, addresses[lane] / SECTOR, bytes);
        if (bytes >> SECTOR) add_bytes(sectors, &highest, addresses[lane] / SECTOR + 1, bytes >> SECTOR);
    }
}

// The banks give one word each in a pass. Threads that read one word share it, but those that update it take turns.
static void pass_over_banks(const Profiler *profiler, Tally *tally, const Sectors *sectors, const u64 *addresses,
                            u64 updating) {
    u8 loads[MAX_LANES] = {0};
    u64 words = 0, passes = 0, last = profiler->banks - 1;
    for (u32 at = 0; at < sectors->count; at++)
        for (u32 word = 0; word < SECTOR / WORD; word++)
            if (sectors->bytes[at] >> WORD * word & 0xF)
                words++, loads[(sectors->numbers[at] * (SECTOR / WORD) + word) & last]++;
    for (u32 bank = 0; bank <= last; bank++) passes = loads[bank] > passes ? loads[bank] : passes;
    tally->conflicts += passes - (words + last) / profiler->banks;
    if (updating) {
        __builtin_memset(loads, 0, sizeof loads);
        EACH_ACTIVE(lane, updating) {
            u8 load = ++loads[addresses[lane] / WORD & last];
            passes = load > passes ? load : passes;
        }
    }
    tally->passes += passes;
}

// Misra and Gries's count of frequent items, in each few slots: an address that finds no room wears down the coldest.
static void count_updates(Profiler *profiler, Tally *tally, const u64 *addresses, u64 mask) {
    EACH_ACTIVE(lane, mask) {
        const u64 key = addresses[lane] + 1;
        Hot *hot = &profiler->hot[scramble(key) % HOT_SLOTS];
        for (u64 try = 1; try < HOT_TRIES && hot->key != key && hot->count; try++) {
            Hot *next = &profiler->hot[(scramble(key) + try) % HOT_SLOTS];
            if (next->key == key || next->count < hot->count) hot = next;
        }
        if (hot->key != key && hot->count > 1) {
            hot->count--;
            continue;
        }
        *hot = (Hot){key, hot->key == key ? hot->count + 1 : 1};
        tally->hottest = hot->count > tally->hottest ? hot->count : tally->hottest;
    }
}

// Here SIMD-groups and threadgroups run one after another, but on a GPU they run side by side. So two uses of a line
// are near each other if their SIMD-groups had done about as much, and could have been on the GPU together.
static void use_line(Profiler *profiler, Tally *tally, u64 key, u32 sectors, bool writes, u64 reach) {
    Line *line = &profiler->lines[(scramble(key / 64) * 64 + key % 64) & (profiler->line_slots - 1)];
    const u32 clock = profiler->clocks[profiler->observer.gang % MAX_GANGS];
    const bool is_known = line->key == key + 1, is_own = is_known && line->group == (u32)profiler->group;
    const u64 apart = distance(clock, line->clock), age = (u32)(profiler->arrivals - line->arrivals);
    const u32 held = is_own && apart <= reach ? line->sectors : 0;
    if (!is_own) profiler->fresh_lines++, profiler->fresh_in_first += profiler->observer.gang == 0;
    if (writes || (sectors & ~held)) {
        tally->l1_misses++;
        tally->l2_bytes += SECTOR * __builtin_popcount(writes ? sectors : sectors & ~held);
    }
    const bool is_beside = is_known && (u32)(profiler->group - line->group) < profiler->groups_in_gpu;
    const bool is_recent = is_known && !is_own && age <= profiler->l2_lines;
    const bool in_l2 = held || is_recent || (is_beside && apart <= profiler->l2_reach);
    const bool on_chip = in_l2 || (is_known && age <= profiler->l2_lines + profiler->slc_lines);
    const bool was_dirty = on_chip && line->is_dirty;
    // A line that is written must go back to memory once.
    tally->l2_misses += writes ? !(in_l2 && was_dirty) : !in_l2;
    tally->slc_misses += writes ? !was_dirty : !on_chip;
    profiler->arrivals += !is_beside;
    *line = (Line){key + 1, profiler->group, clock, profiler->arrivals, held | sectors, was_dirty || writes};
}

static void use_lines(Profiler *profiler, Tally *tally, const Sectors *sectors, bool writes, u64 part) {
    u64 keys[MAX_SECTORS], highest = 0, shift = profiler->line_shift - __builtin_ctz(SECTOR);
    u32 used[MAX_SECTORS], count = 0;
    for (u32 sector = 0; sector < sectors->count; sector++) {
        u64 key = sectors->numbers[sector] >> shift;
        u32 at = key > highest ? 0 : count;
        while (at && keys[at - 1] != key) at--;
        if (!at) keys[count] = key, used[count] = 0, at = ++count;
        used[at - 1] |= 1 << (sectors->numbers[sector] - (key << shift));
        highest = key > highest ? key : highest;
    }
    tally->lines += count, tally->sectors += sectors->count;
    if (part == SPOTS) return;
    // What the last instruction brought is still there.
    const u64 reach = profiler->l1_reach > count ? profiler->l1_reach : smaller(count, profiler->l1_lines);
    for (u32 at = 0; at < count; at++) use_line(profiler, tally, keys[at], used[at], writes, reach);
    profiler->clocks[profiler->observer.gang % MAX_GANGS] += count;
    profiler->touches += count;
}

static void look(Profiler *profiler, u64 number, u64 space, const u64 *addresses, u64 mask) {
    const Probe *probe = &profiler->probes[number];
    Tally *tallies = tallies_of(profiler, number, space);
    if (probe->use == UPDATE && space != THREADGROUP) count_updates(profiler, tallies, addresses, mask);
    const u64 part = part_of(profiler, tallies);
    profiler->is_sampled |= part != RUNS;
    if (part == PARTS) return;
    Tally *tally = &tallies[part];
    Sectors sectors;
    find_sectors(&sectors, addresses, mask, probe->size);
    u64 used = 0;
    for (u32 at = 0; at < sectors.count; at++) used += __builtin_popcount(sectors.bytes[at]);
    profiler->seen += part == RUNS, tally->seen++;
    tally->used_bytes += used;
    if (probe->use == UPDATE) tally->collisions += __builtin_popcountll(mask) - used / probe->size;
    if (space == THREADGROUP)
        return pass_over_banks(profiler, tally, &sectors, addresses, probe->use == UPDATE ? mask : 0);
    use_lines(profiler, tally, &sectors, probe->use == WRITE || probe->use == UPDATE, part);
}

// Each lane may have come with another object.
static void sort_lanes(Worker *worker, u64 number, const u64 *addresses, u64 mask) {
    Profiler *profiler = profiler_of(worker);
    const Probe *probe = &profiler->probes[number];
    const u64 first_local = ((const Scratch *)worker->arena)->first_local;
    u64 masks[SPACES] = {0};
    EACH_ACTIVE(lane, mask) {
        u64 object = object_of(addresses[lane]);
        masks[object < first_local ? profiler->spaces[object] : THREAD] |= 1ull << lane;
        if (object < first_local && probe->use <= WRITE) profiler->object_bytes[2 * object + probe->use] += probe->size;
    }
    for (u64 space = 0; space < SPACES; space++) {
        if (!masks[space]) continue;
        Tally *tally = tallies_of(profiler, number, space);
        tally->visits++, tally->threads += __builtin_popcountll(masks[space]);
        if (space != THREAD) look(profiler, number, space, addresses, masks[space]);
    }
}

static void event(Worker *worker, u32 number, u64 mask) {
    Profiler *profiler = profiler_of(worker);
    if (number-- == 0) {
        __builtin_memcpy(profiler->counters, board_of(worker), 8 * profiler->counter_count);
        return;
    }
    const u64 *addresses = (const u64 *)((const Scratch *)worker->arena)->data;
    const u64 space = profiler->probes[number].space;
    if (space == SPACES) return sort_lanes(worker, number, addresses, mask);
    look(profiler, number, space, addresses, mask);
    set_switch(worker, number);
}

static void pass_barrier(Worker *) {}

static void fault(Worker *worker, u32 site, u32 kind, u32 object, i64 offset, u64 size, u64 limit, u32) {
    worker->fault(worker, site, kind, object, offset, size, limit, 1);
}

// Readies the profiler for a dispatch, once the host has set its part.
[[gnu::section(".text.entry")]] void mtl_entry(Profiler *profiler) {
    profiler->observer =
        (Observer){.begin_group = begin_group, .pass_barrier = pass_barrier, .event = event, .fault = fault};
}
