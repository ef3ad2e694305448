// A portable OpenCL pipe: a ring of packets in one buffer, for OpenCL C 1.2 and later.
// The host side is gpu_study.Pipe, and docs/pipe.md is the manual.
//
// As with native pipes, no kernel both reads and writes one pipe, and a reader and a writer do not
// run together. With PIPE_STREAMING defined they may: full and empty then wait instead of failing.
// Names that end in an underscore are private.
#ifndef PIPE_H
#define PIPE_H

#include "pipe_device.h"

#ifndef PIPE_STREAMING
#define PIPE_STREAMING 0
#endif

#define PIPE_READER(type) global type *
#define PIPE_WRITER(type) global type *

// The start of the buffer; the ring follows. Each cursor counts packets modulo 2^32, and has cache
// lines of its own. The ring's length is a power of two, so a cursor's wrap is a ring's wrap too.
typedef struct {
    uint kind;         // packet size * 2 + whether it streams
    uint capacity;
    uint mask;         // the ring's length - 1
    uint block_shift;  // streaming: log2 of the packets in a block
    uint turn_shift;   // streaming: log2 of the packets for which the turn table has a word
    uint patience;     // polls after which any wait gives up
    uint back_off;     // polls for which a claim steps aside when it meets another; 0 on GPUs
    uint stalled;      // streaming: a wait gave up
    uint unused0_[248];
    uint written;
    uint unused1_[255];
    uint read;
    uint unused2_[511];
} pipe_control_;

typedef struct {
    uint position;  // of the first packet, counted from the pipe's reset
    uint count;     // 0 if the reservation failed
    uint mask_;
} pipe_reservation_t;

#define PIPE_READ_ 1u
#define PIPE_WRITE_ 0u
#define PIPE_CONTROL_(p) ((global pipe_control_ *)(p))
#define PIPE_SLOT_(p, r, index) \
    ((__typeof__(p))(PIPE_CONTROL_(p) + 1) + (((r).position + (index)) & (r).mask_))

#if !PIPE_STREAMING

// Cores that take turns at a cursor spend their time passing its cache line back and forth. One
// that sees another at work steps aside for a moment, and the other runs on from its own cache.
PIPE_INLINE_ uint pipe_add_(global pipe_control_ *c, volatile global uint *cursor, uint n) {
    if (!c->back_off) return atomic_add(cursor, n);
    uint seen = pipe_load_(cursor), position = atomic_add(cursor, n);
    if (position != seen)
        for (uint polls = 0; polls < pipe_load_(&c->back_off); polls++) {}
    return position;
}

// Move a cursor on by n if that keeps it within `limit`, which stands still while this kernel runs.
//
// One fetch-add does it, since compare-and-swap collapses under a GPU's contention. A failed add
// cannot be subtracted again: another claim could slip in between two undos and leave a hole. But
// only one add can cross the limit, and all later ones start beyond it. So the one that crossed
// puts the cursor back, which voids the later ones too, and they wait for that and look again.
// Claims above `largest_add` skip the add, so that void adds never sum to 2^31.
PIPE_INLINE_ bool pipe_claim_(global pipe_control_ *c, volatile global uint *cursor, uint limit,
                              uint n, uint largest_add, uint *position) {
    if (n <= largest_add) {
        *position = pipe_add_(c, cursor, n);
        int room = as_int(limit - *position);
        if (room >= (int)n) return true;
        if (room >= 0) atomic_xchg(cursor, *position);
    }
    for (uint polls = c->patience; polls; polls--) {
        *position = pipe_load_(cursor);
        int room = as_int(limit - *position);
        if (room < 0) continue;
        if (room < (int)n) break;
        if (atomic_cmpxchg(cursor, *position, *position + n) == *position) return true;
    }
    return false;
}

PIPE_INLINE_ bool pipe_take_(global pipe_control_ *c, uint size, uint side, uint n,
                             uint largest_add, uint *position) {
    return side == PIPE_READ_
               ? pipe_claim_(c, &c->read, c->written, n, largest_add, position)
               : pipe_claim_(c, &c->written, c->read + c->capacity, n, largest_add, position);
}

// The end of the kernel is what publishes packets, so a commit has nothing to do.
#define pipe_commit_(p, side, r) ((void)0)
#define pipe_team_commit_(p, side, r, leads, meet) ((void)0)

#else

// Each block of the ring has a turn word after the ring. It reads 2 * position while the block
// awaits the writer of that position, and 2 * position + 1 while it awaits the reader.
PIPE_INLINE_ volatile global uint *pipe_turn_(global pipe_control_ *c, uint size, uint position) {
    size_t ring_words = (((size_t)c->mask + 1) * size + 3) / 4;
    return (global uint *)(c + 1) + ring_words + ((position & c->mask) >> c->turn_shift);
}

PIPE_INLINE_ bool pipe_await_(global pipe_control_ *c, volatile global uint *turn, uint wanted) {
    for (uint polls = 0; pipe_acquire_(turn) != wanted; polls++)
        if (polls % 256 == 255 && (polls > c->patience || pipe_load_(&c->stalled))) {
            atomic_xchg(&c->stalled, 1);
            return false;
        }
    return true;
}

PIPE_INLINE_ bool pipe_take_(global pipe_control_ *c, uint size, uint side, uint n,
                             uint largest_add, uint *position) {
    uint block = 1u << c->block_shift;
    if (n & (block - 1)) return false;
    *position = atomic_add(side == PIPE_READ_ ? &c->read : &c->written, n);
    for (uint at = *position; at != *position + n; at += block)
        if (!pipe_await_(c, pipe_turn_(c, size, at), 2 * at + side)) return false;
    return true;
}

PIPE_INLINE_ void pipe_pass_turn_(global pipe_control_ *c, uint size, uint side,
                                  pipe_reservation_t r) {
    pipe_fence_();
    for (uint at = r.position; at != r.position + r.count; at += 1u << c->block_shift)
        atomic_xchg(pipe_turn_(c, size, at), side == PIPE_READ_ ? 2 * (at + c->mask + 1) : 2 * at + 1);
}

#define pipe_commit_(p, side, r) pipe_pass_turn_(PIPE_CONTROL_(p), sizeof(*(p)), side, r)
#define pipe_team_commit_(p, side, r, leads, meet) \
    ({ meet; if (leads) pipe_commit_(p, side, r); })

#endif

PIPE_INLINE_ pipe_reservation_t pipe_try_(global pipe_control_ *c, uint size, uint side, uint n,
                                          uint largest_add) {
    pipe_reservation_t r = {0, 0, c->mask};
    bool fits = c->kind == size * 2 + PIPE_STREAMING && n - 1 < c->capacity;
    if (fits && pipe_take_(c, size, side, n, largest_add, &r.position)) r.count = n;
    return r;
}

// At most 2^20 work-items, or 2^16 groups, are resident on a device.
#define pipe_reserve_(p, side, n) pipe_try_(PIPE_CONTROL_(p), sizeof(*(p)), side, n, 1u << 10)
#define pipe_team_reserve_(p, side, n, leads)                                               \
    ({ uint wanted_ = (n); /* by all work-items: it may be a collective */                  \
       pipe_reservation_t led_ = {0, 0, PIPE_CONTROL_(p)->mask};                            \
       if (leads) led_ = pipe_try_(PIPE_CONTROL_(p), sizeof(*(p)), side, wanted_, 1u << 14); \
       led_; })

// Reservations of one work-item.
#define pipe_is_valid(r) ((r).count != 0)
#define pipe_reserve_read(p, n) pipe_reserve_(p, PIPE_READ_, n)
#define pipe_reserve_write(p, n) pipe_reserve_(p, PIPE_WRITE_, n)
#define pipe_commit_read(p, r) pipe_commit_(p, PIPE_READ_, r)
#define pipe_commit_write(p, r) pipe_commit_(p, PIPE_WRITE_, r)

// One packet of a reservation: 0, or -1 if the reservation does not hold that index.
#define pipe_read_at(p, r, index, packet) \
    ({ uint at_ = (index); at_ < (r).count ? (*(packet) = *PIPE_SLOT_(p, r, at_), 0) : -1; })
#define pipe_write_at(p, r, index, packet) \
    ({ uint at_ = (index); at_ < (r).count ? (*PIPE_SLOT_(p, r, at_) = *(packet), 0) : -1; })

// A reservation's packets as a plain array; null if it failed or runs over the ring's end.
#define pipe_span(p, r) \
    ((r).count - 1 <= (r).mask_ - ((r).position & (r).mask_) ? PIPE_SLOT_(p, r, 0) : 0)

// One packet with no reservation: 0, or -1 if the pipe is empty or full.
#define pipe_one_(p, side, move, packet)                  \
    ({ pipe_reservation_t one_ = pipe_reserve_(p, side, 1); \
       int status_ = move(p, one_, 0, packet);            \
       pipe_commit_(p, side, one_);                       \
       status_; })
#define pipe_read(p, packet) pipe_one_(p, PIPE_READ_, pipe_read_at, packet)
#define pipe_write(p, packet) pipe_one_(p, PIPE_WRITE_, pipe_write_at, packet)

#define pipe_max_packets(p) (PIPE_CONTROL_(p)->capacity)
#define pipe_num_packets(p)                                                                   \
    ((uint)clamp(as_int(pipe_load_(&PIPE_CONTROL_(p)->written) - pipe_load_(&PIPE_CONTROL_(p)->read)), \
                 0, (int)pipe_max_packets(p)))

// Reservations of a work-group. The kernel starts with `PIPE_GROUP_SCRATCH;`, since only a kernel
// can declare local memory. Its two halves are used in turn, which saves a second barrier.
#define PIPE_GROUP_SCRATCH local uint2 pipe_scratch_[2]; uint pipe_half_ = 0
#define PIPE_LEADS_GROUP_ ((get_local_id(0) | get_local_id(1) | get_local_id(2)) == 0)
#define pipe_group_reserve_(p, side, n)                                                  \
    ({ pipe_reservation_t ours_ = pipe_team_reserve_(p, side, n, PIPE_LEADS_GROUP_);     \
       pipe_half_ ^= 1;                                                                  \
       if (PIPE_LEADS_GROUP_) pipe_scratch_[pipe_half_] = (uint2)(ours_.position, ours_.count); \
       barrier(CLK_LOCAL_MEM_FENCE | (PIPE_STREAMING ? CLK_GLOBAL_MEM_FENCE : 0));       \
       ours_.position = pipe_scratch_[pipe_half_].x;                                     \
       ours_.count = pipe_scratch_[pipe_half_].y;                                        \
       ours_; })
// The other end of the group commits, so that its fence overlaps the leader's next reservation.
#define PIPE_ENDS_GROUP_ (get_local_id(0) + 1 == get_local_size(0) && !(get_local_id(1) | get_local_id(2)))
#define pipe_group_commit_(p, side, r) \
    pipe_team_commit_(p, side, r, PIPE_ENDS_GROUP_, barrier(CLK_GLOBAL_MEM_FENCE))
#define pipe_group_reserve_read(p, n) pipe_group_reserve_(p, PIPE_READ_, n)
#define pipe_group_reserve_write(p, n) pipe_group_reserve_(p, PIPE_WRITE_, n)
#define pipe_group_commit_read(p, r) pipe_group_commit_(p, PIPE_READ_, r)
#define pipe_group_commit_write(p, r) pipe_group_commit_(p, PIPE_WRITE_, r)

// Reservations of a sub-group, on devices that have sub-groups or warps.
#define pipe_sub_group_reserve_(p, side, n)                                                  \
    ({ pipe_reservation_t ours_ = pipe_team_reserve_(p, side, n, pipe_sub_group_lane() == 0); \
       if (PIPE_STREAMING) pipe_sub_group_meet_();                                           \
       ours_.position = pipe_from_first_lane_(ours_.position);                               \
       ours_.count = pipe_from_first_lane_(ours_.count);                                     \
       ours_; })
#define pipe_sub_group_commit_(p, side, r) \
    pipe_team_commit_(p, side, r, pipe_sub_group_lane() == 0, pipe_sub_group_meet_())
#define pipe_sub_group_reserve_read(p, n) pipe_sub_group_reserve_(p, PIPE_READ_, n)
#define pipe_sub_group_reserve_write(p, n) pipe_sub_group_reserve_(p, PIPE_WRITE_, n)
#define pipe_sub_group_commit_read(p, r) pipe_sub_group_commit_(p, PIPE_READ_, r)
#define pipe_sub_group_commit_write(p, r) pipe_sub_group_commit_(p, PIPE_WRITE_, r)

#endif
