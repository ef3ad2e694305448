// Register blocking for a CPU. Local memory is ordinary memory there, and the caches prefetch a
// panel (gemm_pack.cl) by themselves, so one work-item does a whole ROWS x COLS tile: its sums
// fill the vector registers, LANES floats to each.

#include "gemm_store.cl"

#define UNROLLED _Pragma("unroll") for
#define PASTE(type, lanes) type##lanes
#define VECTOR_OF(type, lanes) PASTE(type, lanes)
#define VECTORS (COLS / LANES)

typedef VECTOR_OF(float, LANES) simd;

// The hint keeps Intel's compiler from vectorising across work-items as well.
kernel __attribute__((reqd_work_group_size(1, 1, 1))) __attribute__((vec_type_hint(simd)))
void multiply(global const float *restrict a, global const simd *restrict b,
              global float *restrict c, int n, int depth)
{
    // Rows change fastest, so that the wide panel of B stays in cache from one tile to the next.
    int row = get_global_id(0) * ROWS, col = get_global_id(1) * COLS;
    a += (size_t)row * depth;
    b += (size_t)col / LANES * depth;

    simd sums[ROWS][VECTORS];
    UNROLLED (int i = 0; i < ROWS; i++)
        UNROLLED (int j = 0; j < VECTORS; j++)
            sums[i][j] = 0.0f;

#pragma unroll 4
    for (int k = 0; k < depth; k++, a += ROWS, b += VECTORS)
        UNROLLED (int i = 0; i < ROWS; i++)
            UNROLLED (int j = 0; j < VECTORS; j++)
                sums[i][j] += a[i] * b[j];

    UNROLLED (int i = 0; i < ROWS; i++) {
        union { simd vectors[VECTORS]; float4 quads[COLS / 4]; } line;
        UNROLLED (int j = 0; j < VECTORS; j++)
            line.vectors[j] = sums[i][j];
        for (int j = 0; j < COLS / 4; j++)
            store_quad(c, n, row + i, col + 4 * j, line.quads[j]);
    }
}
