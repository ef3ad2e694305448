// A work-group shares TILE x TILE squares of A and B in local memory, so each float that it
// fetches from global memory is used TILE times.

kernel __attribute__((reqd_work_group_size(TILE, TILE, 1)))
void multiply(global const float *a, global const float *b, global float *c, int n)
{
    // Aligned, so that the compiler may read a row of A's tile four floats at a time.
    local float a_tile[TILE][TILE] __attribute__((aligned(16))), b_tile[TILE][TILE];
    int x = get_local_id(0), y = get_local_id(1);
    size_t col = get_global_id(0), row = get_global_id(1);

    float sum = 0.0f;
    for (size_t start = 0; start < n; start += TILE) {
        // Work-items past the edge stay: the others need their zeros, and them at the barrier.
        a_tile[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0.0f;
        b_tile[y][x] = col < n && start + y < n ? b[(start + y) * n + col] : 0.0f;
        barrier(CLK_LOCAL_MEM_FENCE);

#pragma unroll
        for (int k = 0; k < TILE; k++)
            sum += a_tile[y][k] * b_tile[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < n && col < n)
        c[row * n + col] = sum;
}
