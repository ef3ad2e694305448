// The test data of the pipe studies: word i is a seeded, invertible scramble of i. So all packets
// and lanes differ, and a packet says where it belongs. studies/shared/words.py computes the same.
static inline uint word_at(uint index) {
    uint x = (index + SEED) * FIRST_FACTOR;
    return ~((x ^ x >> 16) * SECOND_FACTOR);
}

static inline uint index_of(uint word) {
    uint x = ~word * SECOND_INVERSE;
    return (x ^ x >> 16) * FIRST_INVERSE - SEED;
}
