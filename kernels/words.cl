// Makes and checks the test data. Each work-group takes BLOCK words, whatever its size.
#include "words.h"

#define EACH_WORD(i)                                                                \
    for (uint i = get_group_id(0) * BLOCK + get_local_id(0),                        \
              end = min(count, ((uint)get_group_id(0) + 1) * BLOCK);                \
         i < end; i += STRIDE)
#define STRIDE (ALONE ? 1 : get_local_size(0))  // a constant lets a CPU use its vectors

// With all bits of `poison` set, it writes poison instead.
kernel void make_words(global uint *words, uint count, uint poison) {
    EACH_WORD(i) words[i] = word_at(i) | poison;
}

// It counts the right words, so that a word which it does not reach counts as wrong.
kernel void check_words(global const uint *words, uint count, ulong skipped, global uint *tally) {
    uint right = 0, first_wrong = UINT_MAX;
    EACH_WORD(i) {
        bool is_right = words[skipped + i] == word_at(i);
        right += is_right;
        first_wrong = min(first_wrong, is_right ? UINT_MAX : i);
    }
    atomic_add(&tally[0], right);
    if (first_wrong != UINT_MAX) atomic_min(&tally[1], first_wrong);
}
