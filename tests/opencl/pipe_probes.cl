// Pipe operations one by one, for a model to follow, and in crowds.
#include "transport.h"

typedef struct { ushort a, b, c; } triple;

#define MOVE(name, end, side)                                                                    \
    kernel void name##_plain(end(T) p, global T *data, uint n, global int *done) {               \
        *done = 0;                                                                               \
        while (*done < n && pipe_##side(p, data + *done) == 0) ++*done;                          \
    }                                                                                            \
    RESERVED(name##_item, end, side, pipe_, 0, 1)                                                \
    RESERVED(name##_group, end, side, pipe_group_, get_local_id(0), get_local_size(0))

#define RESERVED(name, end, side, team, lane, lanes)                                             \
    kernel void name(end(T) p, global T *data, uint n, global int *done) {                       \
        PIPE_GROUP_SCRATCH;                                                                      \
        pipe_reservation_t r = team##reserve_##side(p, n);                                       \
        *done = pipe_is_valid(r) ? n : 0;                                                        \
        if (pipe_is_valid(r)) {                                                                  \
            for (uint i = lane; i < n; i += lanes) pipe_##side##_at(p, r, i, data + i);          \
            team##commit_##side(p, r);                                                           \
        }                                                                                        \
    }

MOVE(put, PIPE_WRITER, write)
MOVE(get, PIPE_READER, read)
#if SUB_GROUPS
RESERVED(put_sub_group, PIPE_WRITER, write, pipe_sub_group_, pipe_sub_group_lane(), pipe_sub_group_size())
RESERVED(get_sub_group, PIPE_READER, read, pipe_sub_group_, pipe_sub_group_lane(), pipe_sub_group_size())
#endif

kernel void count(PIPE_READER(T) p, global int *counts) {
    counts[0] = pipe_num_packets(p);
    counts[1] = pipe_max_packets(p);
}

// Work-item i moves sizes[i] packets, at data + starts[i], in one reservation.
#define CROWD(name, end, side)                                                                   \
    kernel void name(end(T) p, global T *data, global uint *starts, global uint *sizes,          \
                     global int *done) {                                                         \
        uint i = get_global_id(0);                                                               \
        pipe_reservation_t r = pipe_reserve_##side(p, sizes[i]);                                 \
        done[i] = pipe_is_valid(r);                                                              \
        if (!done[i]) return;                                                                    \
        for (uint k = 0; k < sizes[i]; k++) pipe_##side##_at(p, r, k, data + starts[i] + k);     \
        pipe_commit_##side(p, r);                                                                \
    }

CROWD(put_crowd, PIPE_WRITER, write)
CROWD(get_crowd, PIPE_READER, read)
