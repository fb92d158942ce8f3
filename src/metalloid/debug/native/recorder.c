// An observer that writes the log of the threadgroups that are replayed.

#include "log.h"

static Record *append(Worker *worker, u32 probe, u64 mask) {
    Recorder *recorder = (Recorder *)worker->observer;
    Log *log = &recorder->log;
    if (log->record_count == recorder->record_room || log->word_count + MAX_ELEMENTS * MAX_LANES > recorder->word_room) {
        recorder->is_full = worker->attention = true;
        worker->overflow(worker, 0);
        return nullptr;
    }
    u32 gang = recorder->observer.gang;
    Record *record = &log->records[log->record_count++];
    *record = (Record){probe, gang, recorder->depths[gang], 0, mask, log->word_count};
    return record;
}

// Most words are the same in all lanes, or rise evenly.
static bool put_word(Log *log, const u64 *lanes, u64 mask) {
    u64 first = __builtin_ctzll(mask), step = mask >> first & 2 ? lanes[first + 1] - lanes[first] : 0;
    u64 base = lanes[first] - first * step, *words = log->words + log->word_count;
    bool is_regular = true;
    EACH_ACTIVE(lane, mask) is_regular &= lanes[lane] == base + lane * step;
    if (is_regular) {
        words[0] = base, words[1] = step;
    } else {
        for (u64 lane = 0; lane < log->width; lane++) words[lane] = lanes[lane];
    }
    log->word_count += is_regular ? 2 : log->width;
    return is_regular;
}

static void event(Worker *worker, u32 number, u64 mask) {
    Recorder *recorder = (Recorder *)worker->observer;
    Log *log = &recorder->log;
    const Probe *probe = &log->probes[number];
    u32 *depth = &recorder->depths[recorder->observer.gang];
    if (probe->kind == CALL || probe->kind == RETURN) {
        *depth += probe->kind == CALL ? 1 : -1;
        if (*depth > recorder->deepest) recorder->deepest = *depth;
        return;
    }
    if (!mask || (recorder->only_gang >= 0 && (u64)recorder->only_gang != recorder->observer.gang)) return;
    Record *record = append(worker, number, mask);
    const u64 *payload = (const u64 *)((const Scratch *)worker->arena)->data;
    for (u32 word = 0; record && word < probe->words; word++)
        record->regular |= put_word(log, payload + word * log->width, mask) << word;
}

static void begin_group(Worker *worker, u64 number) { append(worker, GROUP, number); }

static void pass_barrier(Worker *worker) { append(worker, BARRIER, 0); }

// The real dispatch has reported them.
static void ignore_fault(Worker *, u32, u32, u32, i64, u64, u64, u32) {}

[[gnu::section(".text.entry")]] void mtl_entry(Observer *observer) {
    *observer = (Observer){.begin_group = begin_group, .pass_barrier = pass_barrier, .event = event, .fault = ignore_fault};
}
