// Sums up faults by site and kind. What a table ends with depends neither on the order in which
// they came nor on how they were spread over tables that are then merged.
#pragma once

#include "abi.h"

#define FAULT_CAPACITY 64

typedef struct {
    u32 site, kind;
    u64 object;
    i64 offset;
    u64 size, limit, count;
} FaultRecord;

typedef struct {
    u64 length;
    FaultRecord records[FAULT_CAPACITY];  // sorted by key; those with the highest keys are dropped
} FaultTable;

static inline u64 fault_key(const FaultRecord *fault) { return (u64)fault->site << 32 | fault->kind; }

// The lowest offset is the one just past the object's end, which says the most.
static inline bool is_better_example(const FaultRecord *a, const FaultRecord *b) {
    if (a->offset != b->offset) return (u64)a->offset < (u64)b->offset;
    if (a->object != b->object) return a->object < b->object;
    if (a->size != b->size) return a->size < b->size;
    return a->limit < b->limit;
}

static inline void add_fault(FaultTable *table, const FaultRecord *fault) {
    u64 key = fault_key(fault), position = 0;
    for (u64 end = table->length; position < end;) {
        u64 middle = (position + end) / 2;
        if (fault_key(&table->records[middle]) < key) position = middle + 1;
        else end = middle;
    }
    if (position == FAULT_CAPACITY) return;

    FaultRecord *record = &table->records[position];
    if (position < table->length && fault_key(record) == key) {
        u64 count = record->count + fault->count;
        if (is_better_example(fault, record)) *record = *fault;
        record->count = count;
        return;
    }
    if (table->length < FAULT_CAPACITY) table->length++;
    __builtin_memmove(record + 1, record, (table->length - 1 - position) * sizeof *record);
    *record = *fault;
}

static inline void move_faults(FaultTable *to, FaultTable *from) {
    for (u64 i = 0; i < from->length; i++) add_fault(to, &from->records[i]);
    from->length = 0;
}
