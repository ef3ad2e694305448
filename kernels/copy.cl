// The plain copy that pipes are held against.
#include "copy.h"

kernel void copy(global const uint *from, global uint *to, uint from_word, uint to_word, uint words) {
    uint first = get_group_id(0) * BLOCK_WORDS;
    copy_block(to + to_word + first, from + from_word + first, min(words - first, (uint)BLOCK_WORDS));
}
