// The untimed ends of the pipes study. Each work-group moves `block` packets, whatever its size.
#include "transport.h"
#include "words.h"

#define WORDS ((uint)(sizeof(T) / 4))
#define SHARE(packets) min(packets - (uint)get_group_id(0) * block, block)

typedef union {
    T packet;
    uint words[sizeof(T) / 4];
} Packet;

kernel void fill(PIPE_WRITER(T) to, uint packets, uint block, global uint *failures, uint poison) {
    PIPE_GROUP_SCRATCH;
    pipe_reservation_t r = pipe_group_reserve_write(to, SHARE(packets));
    int failed = !pipe_is_valid(r);
    for (uint i = get_local_id(0); !failed && i < SHARE(packets); i += get_local_size(0)) {
        Packet p;
        for (uint w = 0; w < WORDS; w++)
            p.words[w] = word_at((get_group_id(0) * block + i) * WORDS + w) | poison;
        failed = pipe_write_at(to, r, i, &p.packet);
    }
    if (!NATIVE || pipe_is_valid(r)) pipe_group_commit_write(to, r);
    if (failed) atomic_inc(failures);
}

// Put each packet where its first word says it belongs. A lost packet leaves poison there, and
// since exactly `packets` are read, so does a doubled one.
kernel void drain(PIPE_READER(T) from, uint packets, uint block, global uint *failures,
                  global T *sorted) {
    PIPE_GROUP_SCRATCH;
    pipe_reservation_t r = pipe_group_reserve_read(from, SHARE(packets));
    int failed = !pipe_is_valid(r);
    for (uint i = get_local_id(0); !failed && i < SHARE(packets); i += get_local_size(0)) {
        Packet p;
        failed = pipe_read_at(from, r, i, &p.packet);
        uint home = index_of(p.words[0]) / WORDS;
        if (!failed && home < packets) sorted[home] = p.packet;
    }
    if (!NATIVE || pipe_is_valid(r)) pipe_group_commit_read(from, r);
    if (failed) atomic_inc(failures);
}

kernel void count(PIPE_READER(T) source, PIPE_READER(T) target, global uint *counts) {
    counts[0] = pipe_num_packets(source);
    counts[1] = pipe_num_packets(target);
}

// Move the cursors without touching a packet.
kernel void skip_slot(PIPE_WRITER(T) to) {
    pipe_reservation_t r = pipe_reserve_write(to, 1);
    if (pipe_is_valid(r)) pipe_commit_write(to, r);
}

kernel void discard(PIPE_READER(T) from) {
    uint held = pipe_num_packets(from);
    if (!held) return;
    pipe_reservation_t r = pipe_reserve_read(from, held);
    if (pipe_is_valid(r)) pipe_commit_read(from, r);
}
