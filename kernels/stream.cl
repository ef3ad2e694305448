// A producer and a consumer that may run at the same time. Each reservation is one block, and its
// position says which block of the data it carries, so the data arrives in order.
#include "pipe.h"
#include "copy.h"
#include "cache_hints.h"  // the data passes by once, and should not push the ring out

#define BLOCK (LANES * DEPTH)
// Every work-group takes one block, and each block but the last few earns its taker another turn.
// So exactly all blocks are taken, and quick work-groups take more than slow ones.
#define EACH_BLOCK(r) \
    for (pipe_reservation_t r = {0}; r.count ? r.position + get_num_groups(0) * BLOCK < packets : packets;)
// Gives the block's `slots` in the ring, its `part` of the data, and the `n` packets that exist.
#define TAKE_BLOCK(side)                                                 \
    r = pipe_group_reserve_##side(ring, BLOCK);                          \
    global uint4 *slots = pipe_span(ring, r), *part = data + r.position; \
    if (!slots) {                                                        \
        atomic_inc(failures);                                            \
        return;                                                          \
    }                                                                    \
    uint n = min(packets - r.position, (uint)BLOCK)
#define EACH_PACKET \
    _Pragma("unroll") for (uint k = 0, i = get_local_id(0); k < DEPTH; k++, i += LANES)

kernel __attribute__((reqd_work_group_size(LANES, 1, 1)))
void produce(global uint4 *data, PIPE_WRITER(uint4) ring, uint packets, global uint *failures) {
    PIPE_GROUP_SCRATCH;
    EACH_BLOCK(r) {
        TAKE_BLOCK(write);
#if LANES == 1
        copy_block((global uint *)slots, (global uint *)part, 4 * n);
#else
        uint4 held[DEPTH];
        EACH_PACKET LOAD_ONCE(held[k], part + min(i, n - 1));
        EACH_PACKET STORE_KEPT(held[k], slots + i);
#endif
        pipe_group_commit_write(ring, r);
    }
}

kernel __attribute__((reqd_work_group_size(LANES, 1, 1)))
void consume(global uint4 *data, PIPE_READER(uint4) ring, uint packets, global uint *failures) {
    PIPE_GROUP_SCRATCH;
    EACH_BLOCK(r) {
        TAKE_BLOCK(read);
#if LANES == 1
        copy_block((global uint *)part, (global uint *)slots, 4 * n);
        pipe_group_commit_read(ring, r);
#else
        uint4 held[DEPTH];
        EACH_PACKET LOAD_KEPT(held[k], slots + i);
        pipe_group_commit_read(ring, r);  // the producer gets its slots back before the stores
        EACH_PACKET if (i < n) STORE_ONCE(held[k], part + i);
#endif
    }
}
