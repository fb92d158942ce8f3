// Keeps apart the threads that check one dispatch together.
//
// Before a member of the team touches a cell of device or texture memory, it claims it. Any number may read a cell, or
// update it atomically, but one that is written belongs to one member alone. So whatever a member reads, and whatever
// it finds in shadow memory, is what it would find if all threadgroups ran in order. A member whose claim fails gives
// up before it makes the access.
#pragma once

#include "state.h"

// A claim is a byte: the number of the one member that has read the cell, with WRITTEN if it wrote it too.
enum { UNCLAIMED = 0, READ_BY_MANY = 0x7F, WRITTEN = 0x80, UPDATED_BY_MANY = 0xFF };
enum { PAGE_CELLS = 4096, WORD_CELLS = 8, PREFETCHED_WORDS = 32 };

typedef u8 ClaimWord __attribute__((ext_vector_type(WORD_CELLS)));

struct Claims {
    u8 *memory;  // what the region is the shadow of
    u8 *saved;   // the same, as it was before the dispatch: only cells that are WRITTEN need be there
    u8 *cells;
    u8 *pages;  // whether each PAGE_CELLS have any claim
    u64 length;
    u32 is_saved;      // whether the host has filled `saved`: an atomic operation is seen only afterwards
    u32 needed_shift;  // lowered by a member that needs narrower cells, which cannot be split while they are shared
};

INLINE void save_cells(const Region *region, u64 first, u64 count) {
    const Claims *claims = region->claims;
    const u64 start = first << region->shift, bytes = count << region->shift;
    u8 *to = claims->saved + start, *from = claims->memory + start;
    if (start + bytes > claims->length) __builtin_memcpy(to, from, claims->length - start);
    else if (region->shift == 2) __builtin_memcpy(to, from, count << 2);  // with a constant size, it is no call
    else if (region->shift == 1) __builtin_memcpy(to, from, count << 1);
    else if (region->shift == 0) __builtin_memcpy(to, from, count);
    else __builtin_memcpy(to, from, bytes);
}

INLINE void note_page(const Claims *claims, u64 cell) {
    if (!claims->pages[cell / PAGE_CELLS]) claims->pages[cell / PAGE_CELLS] = true;
}

// `wanted` has all the bits of the byte of each cell to claim. Returns whether nothing had touched any of them.
INLINE bool claim_word(Checker *checker, const Region *region, u64 number, u64 wanted, bool writes) {
    const Claims *claims = region->claims;
    _Atomic u64 *word = (_Atomic u64 *)claims->cells + number;
    const ClaimWord reader = (u8)checker->member, writer = reader | (u8)WRITTEN, many = (u8)READ_BY_MANY;
    u64 old = *word, new;
    do {
        const ClaimWord held = __builtin_bit_cast(ClaimWord, old);
        const auto is_own = (held == (u8)UNCLAIMED) | ((held & (u8)~WRITTEN) == reader);
        const auto is_allowed = writes ? is_own : is_own | (held < (u8)WRITTEN);
        if (wanted & ~__builtin_bit_cast(u64, is_allowed)) give_up(checker);
        const ClaimWord claimed = writes ? writer : is_own ? held | reader : many;
        new = (old & ~wanted) | (__builtin_bit_cast(u64, claimed) & wanted);
        if (new == old) return false;
    } while (!__c11_atomic_compare_exchange_weak(word, &old, new, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));

    note_page(claims, number * WORD_CELLS);
    // An exchange waits for all earlier stores, so the lines that come next must not be missing from the cache.
    const u64 ahead = (number + PREFETCHED_WORDS) * WORD_CELLS;
    __builtin_prefetch(region->planes[writes ? WRITE : FIRST_READ] + ahead, 1);
    __builtin_prefetch(claims->memory + (ahead << region->shift), 1);
    __builtin_prefetch(claims->saved + (ahead << region->shift), 1);
    const u64 all_written = ~0ull / 0xFF * WRITTEN, newly_written = claims->is_saved ? 0 : new & ~old & all_written;
    if (newly_written == all_written) save_cells(region, number * WORD_CELLS, WORD_CELLS);
    else EACH_ACTIVE(bit, newly_written) save_cells(region, number * WORD_CELLS + bit / 8, 1);
    return !(old & wanted);
}

// For the bytes from `start` up to `end` of the region.
[[gnu::noinline]] static void claim(Checker *checker, const Region *region, i64 start, i64 end, bool writes) {
    const u64 last = (end - 1) >> region->shift;
    for (u64 cell = start >> region->shift; cell <= last; cell = (cell | (WORD_CELLS - 1)) + 1) {
        const u64 unwanted = cell / WORD_CELLS == last / WORD_CELLS ? WORD_CELLS - 1 - last % WORD_CELLS : 0;
        const u64 wanted = ~0ull << cell % WORD_CELLS * 8 & ~0ull >> unwanted * 8;
        claim_word(checker, region, cell / WORD_CELLS, wanted, writes);
    }
}

// The host has made sure that such updates give the same result in any order, and that nothing uses what they return.
// They have been made already, so all their cells are marked for restoring before a claim may fail.
static void claim_update(Checker *checker, const Region *region, i64 start, i64 end) {
    bool is_refused = false;
    for (i64 cell = start >> region->shift; cell << region->shift < end; cell++) {
        _Atomic u8 *held = (_Atomic u8 *)region->claims->cells + cell;
        if (*held == UPDATED_BY_MANY) continue;
        const u8 old = __c11_atomic_exchange(held, UPDATED_BY_MANY, __ATOMIC_SEQ_CST);
        is_refused |= old != UNCLAIMED && old != UPDATED_BY_MANY;
        note_page(region->claims, cell);
    }
    if (is_refused) give_up(checker);
}

// Leaves no claims behind, and may put back what was written. Bytes that the host has meanwhile written beside those
// stay as they are.
static void release_claims(const Region *region, bool restores) {
    const Claims *claims = region->claims;
    for (u64 first = 0; first << region->shift < claims->length; first += PAGE_CELLS) {
        if (!claims->pages[first / PAGE_CELLS]) continue;
        const u64 end = (first + PAGE_CELLS) << region->shift;
        for (u64 byte = first << region->shift; restores && byte < end && byte < claims->length; byte++)
            if (claims->cells[byte >> region->shift] & WRITTEN && claims->memory[byte] != claims->saved[byte])
                claims->memory[byte] = claims->saved[byte];
        __builtin_memset(claims->cells + first, UNCLAIMED, PAGE_CELLS);
        claims->pages[first / PAGE_CELLS] = false;
    }
}
