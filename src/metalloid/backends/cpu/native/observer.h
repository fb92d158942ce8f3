// What watches a dispatch from inside, as the checker does. An observed dispatch runs on one thread, in a fixed
// order. An observer's own state follows this struct.
#pragma once

#include "lanes.h"

enum AtomicFlags { READS_ATOMICALLY = 1, WRITES_ATOMICALLY = 2, ACQUIRES = 4, RELEASES = 8, ACCUMULATES = 16 };

struct Observer {
    u64 gang;  // the running one, counted within its threadgroup

    void (*begin_group)(Worker *, u64 number);
    // All gangs have come to a barrier or finished, and now go on.
    void (*pass_barrier)(Worker *);
    // An `mtl.event` has happened in these lanes. The scratch data holds its payload, as vectors of i64.
    void (*event)(Worker *, u32 number, u64 mask);
    // Comes before a load or store that is flagged as observed, and takes what `mtl_load` or `mtl_store` would.
    void (*access)(Worker *, const Access *, u64 mask, u32 object, i64 base);
    // Comes after one lane's atomic operation, which may have been out of bounds.
    void (*atomic)(Worker *, u32 site, u32 object, i64 offset, u32 size, u32 lane, u32 flags);
    // Takes the place of the Worker's.
    void (*fault)(Worker *, u32 site, u32 kind, u32 object, i64 offset, u64 size, u64 limit, u32 lane);
};
