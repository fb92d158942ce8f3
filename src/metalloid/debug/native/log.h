// What a traced kernel did, in order. `recorder.c` writes it, and `slicer.c` and Python read it.
#pragma once

#include "observer.h"

// What happens at a probe. The words that a lane brings are in brackets.
enum Kind {
    GROUP,    // A threadgroup begins. Its number stands for the mask.
    BARRIER,  // All its SIMD-groups go on from a barrier.
    LINE,
    ENTER,    // A function of the source begins, inlined or not.
    LEAVE,
    ASSIGN,   // [the variable's scalars]
    COMPUTE,  // [the choice that was made, or the lane that was read]
    LOAD,     // [object, offset, value]
    STORE,    // likewise
    ATOMIC,   // [object, offset, the new value, whether it was written]
    CALL,     // One that is not inlined.
    RETURN,
};

// The first two are those of GROUP and BARRIER.
typedef struct {
    u32 kind, words;
    u32 size;      // of an access
    u32 replaces;  // whether an atomic operation forgets the old value
    u32 first_node, nodes;
    u32 first_edge, edges;
} Probe;

typedef struct {
    u32 probe, gang, depth;
    u32 regular;  // A bit for each word that is kept as lane 0's and a step, and not for every lane.
    u64 mask;
    u64 start;  // among the log's words
} Record;

typedef struct {
    const Probe *probes;
    Record *records;
    u64 *words;
    u64 record_count, word_count, width;
} Log;

enum { MAX_GANGS = 256 };

typedef struct {
    Observer observer;
    Log log;
    u64 record_room, word_room;
    i64 only_gang;  // or -1 for all
    u64 is_full, deepest;
    u32 depths[MAX_GANGS];
} Recorder;

INLINE u64 word_of(const Log *log, const Record *record, u32 number, u64 lane) {
    u64 regular = __builtin_popcount(record->regular & ((1u << number) - 1));
    const u64 *words = log->words + record->start + 2 * regular + log->width * (number - regular);
    return record->regular >> number & 1 ? words[0] + lane * words[1] : words[lane];
}
