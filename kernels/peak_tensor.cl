// The ceiling for `mma` in fp16: each warp adds its own A·B to CHAINS independent sums, `steps`
// times over, all in registers. The matrices hold small whole numbers, so the result is exact.
// A is stored by rows and B by columns, so a word is two steps of k in both.

#include "gemm_mma.cl"

kernel void peak(global const uint *a, global const uint *b, global float *c, int steps)
{
    int warp = get_global_id(0) / 32, g = get_global_id(0) % 32 / 4, t = get_global_id(0) % 4;
    a += 16 * 8 * warp + 8 * g + t;
    b += 8 * 8 * warp + 8 * g + t;
    c += 16 * 8 * warp + 8 * g + 2 * t;
    uint4 a_part = (uint4)(a[0], a[64], a[4], a[68]);
    uint2 b_part = (uint2)(b[0], b[4]);
    float4 chains[CHAINS], total = 0.0f;
#pragma unroll
    for (int i = 0; i < CHAINS; i++)
        chains[i] = (float)i;

#pragma unroll 4
    for (int k = 0; k < steps; k++)
#pragma unroll
        for (int i = 0; i < CHAINS; i++)
            chains[i] = mma(a_part, b_part, chains[i]);

#pragma unroll
    for (int i = 0; i < CHAINS; i++)
        total += chains[i];
    c[0] = total.x, c[1] = total.y, c[64] = total.z, c[65] = total.w;
}
