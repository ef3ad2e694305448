// The plain copy that pipes are held against. A buffer may hold several laps of `words` words: the
// launch's second offset picks the source's lap, and the target's is `ahead` laps further on.
#include "copy.h"

kernel __attribute__((reqd_work_group_size(LANES, 1, 1)))
void copy(global const uint *from, global uint *to, uint words, uint ahead) {
    uint first = get_group_id(0) * BLOCK_WORDS;
    size_t at = get_global_id(1) * words + first;
    copy_block(to + at + ahead * words, from + at, min(words - first, (uint)BLOCK_WORDS));
}
