// One task per work-group: a dependent chain of integer multiply-adds. A launch's offset says which
// task it is, so N launches of one group and one launch of N groups do the same work.
//
// Each task draws a ticket from one counter as it starts and as it ends, which tells the host how
// many ran at once. `zero` is 0, but the compiler cannot know: it keeps the chain from being
// shortened, and from being moved out from between the two tickets.
kernel void busy(global uint *results, volatile global uint *counter, global uint *tickets,
                 uint steps, uint factor, uint increment, uint zero) {
    local uint start;
    size_t item = get_global_id(0), task = item / get_local_size(0);
    if (get_local_id(0) == 0) tickets[2 * task] = start = atomic_inc(counter);
    barrier(CLK_LOCAL_MEM_FENCE);

    uint x = item + (start & zero);
    for (uint step = 0; step < steps; step++) x = (x * factor + increment) ^ zero;
    results[item] = x;

    barrier(CLK_GLOBAL_MEM_FENCE);
    if (get_local_id(0) == 0) tickets[2 * task + 1] = atomic_add(counter, 1 + (x & zero));
}

// The least that a launch can do and still be checked: one step, and no tickets.
kernel void tiny(global uint *results, uint factor, uint increment) {
    results[get_global_id(0)] = (uint)get_global_id(0) * factor + increment;
}
