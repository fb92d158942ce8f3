// What `slicer.c` is given.
#pragma once

#include "log.h"

enum { BYTES = 8 };

// Which lanes of an edge's source go into a lane of its node.
enum Route {
    SAME,
    CHOSEN,    // the same, if it made the edge's choice
    SHUFFLED,
    ALL,       // of a cluster, whose size is the edge's choice
    UP_TO,     // likewise, for an inclusive scan
    BELOW,     // for an exclusive one
    ROW,       // of a SIMD-group matrix
    COLUMN,
};

typedef struct {
    u32 output;  // among the probe's nodes
    u32 source, route, choice;
    u64 steers;  // whether the source only gives an address or makes a choice
    u64 bytes;   // For each byte of the node, a bit for each byte of the source that it depends on.
} Edge;

// Objects that overlap share their bytes of `needed`, in which each sets a bit of its own.
typedef struct {
    u8 *needed;
    u64 readable, writable, bit;
    u64 start;  // of a local variable, in a frame
} Region;

typedef struct {
    Log log;
    const Edge *edges;
    const Region *regions;  // by object, and then one for each local variable
    u64 first_local, local_count, frame_bytes, depths;
    u64 node_count, slot_count;  // The first nodes are the slots through which calls pass values.
    u64 follows_steering;
    u64 *nodes;    // [gang][depth][node][byte]: lanes
    u64 *frames;   // [gang][depth][byte]: lanes
    u8 *own;       // All that lasts for one threadgroup: the two above, and what is needed of its memory.
    u64 own_bytes;
    u64 *taken;    // room for the nodes of one probe
    u64 *hits;     // For each record, the lanes that belong to the slice.
} Slicer;
