// A work-group copies at most one block: LANES work-items, each with DEPTH 16-byte vectors.
#define BLOCK_WORDS (4 * LANES * DEPTH)

// All loads are issued before the first store, so that a GPU has many in flight.
#define COPY_ALL(type, each, to, from, count)                                           \
    {                                                                                   \
        type held[each];                                                                \
        _Pragma("unroll") for (uint k = 0; k < each; k++)                               \
            if (k * LANES + lane < count) held[k] = ((global const type *)from)[k * LANES + lane]; \
        _Pragma("unroll") for (uint k = 0; k < each; k++)                               \
            if (k * LANES + lane < count) ((global type *)to)[k * LANES + lane] = held[k]; \
    }

static inline void copy_block(global uint *to, global const uint *from, uint words) {
#if LANES == 1
    uint done = 0;
    for (; done + 16 <= words; done += 16) vstore16(vload16(0, from + done), 0, to + done);
    for (; done < words; done++) to[done] = from[done];
#else
    uint lane = get_local_id(0);
    if (((size_t)to | (size_t)from | 4 * words) % 16 == 0)
        COPY_ALL(uint4, DEPTH, to, from, words / 4)
    else
        COPY_ALL(uint, 4 * DEPTH, to, from, words)
#endif
}
