// Each work-item keeps ITEM_ROWS x ITEM_COLS sums in registers, so each float that it reads from
// local memory feeds many multiply-adds. A work-group computes ROWS x COLS of C from one panel of
// A and one of B (gemm_pack.cl), DEPTH steps of k at a time.
//
// Both levels are double-buffered: the next slice of the panels is on its way to local memory,
// and the next step's operands to registers, while the current ones are multiplied.

#include "gemm_store.cl"

#define UNROLLED _Pragma("unroll") for

// A work-item's rows and columns come in fours, spread over the tile, so that neighbouring
// work-items read neighbouring vectors and do not collide in a bank of local memory.
#define DOWN (ROWS / ITEM_ROWS)
#define ACROSS (COLS / ITEM_COLS)
#define ITEMS (DOWN * ACROSS)

// Vectors in one slice, and each work-item's share of them.
#define A_SLICE (DEPTH * ROWS / 4)
#define B_SLICE (DEPTH * COLS / 4)
#define A_SHARE (A_SLICE / ITEMS)
#define B_SHARE (B_SLICE / ITEMS)

void unpack(float *to, float4 quad)
{
    to[0] = quad.x, to[1] = quad.y, to[2] = quad.z, to[3] = quad.w;
}

void add_outer_product(float sums[ITEM_ROWS][ITEM_COLS], const float *a, const float *b)
{
    UNROLLED (int j = 0; j < ITEM_COLS; j++)
        UNROLLED (int step = 0; step < ITEM_ROWS; step++) {
            // Zigzag: each multiply-add shares an operand with the last: one read fewer.
            int i = j % 2 ? ITEM_ROWS - 1 - step : step;
            sums[i][j] = fma(a[i], b[j], sums[i][j]);
        }
}

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
void multiply(global const float4 *restrict a, global const float4 *restrict b,
              global float *restrict c, int n, int depth)
{
    local float4 a_slice[2][A_SLICE], b_slice[2][B_SLICE];
    uint id = get_local_id(0);
    int x = id % ACROSS, y = id / ACROSS;
    a += get_group_id(1) * depth * (ROWS / 4) + id;
    b += get_group_id(0) * depth * (COLS / 4) + id;

    float sums[ITEM_ROWS][ITEM_COLS], a_step[2][ITEM_ROWS], b_step[2][ITEM_COLS];
    UNROLLED (int i = 0; i < ITEM_ROWS; i++)
        UNROLLED (int j = 0; j < ITEM_COLS; j++)
            sums[i][j] = a_step[1][i] = b_step[1][j] = 0.0f;
    UNROLLED (int i = 0; i < A_SHARE; i++) a_slice[0][id + i * ITEMS] = a[i * ITEMS];
    UNROLLED (int i = 0; i < B_SHARE; i++) b_slice[0][id + i * ITEMS] = b[i * ITEMS];

    int side = 0;
#pragma unroll 1
    for (int slices = depth / DEPTH; slices > 0; slices--) {
        // The last turn fetches a slice that is never used. The host leaves room for it.
        float4 a_next[A_SHARE], b_next[B_SHARE];
        a += A_SLICE, b += B_SLICE;
        UNROLLED (int i = 0; i < A_SHARE; i++) a_next[i] = a[i * ITEMS];
        UNROLLED (int i = 0; i < B_SHARE; i++) b_next[i] = b[i * ITEMS];
        barrier(CLK_LOCAL_MEM_FENCE);

        // The arithmetic runs one step behind the reads, so there is work right after a barrier.
        UNROLLED (int k = 0; k < DEPTH; k++) {
            UNROLLED (int i = 0; i < ITEM_ROWS / 4; i++)
                unpack(a_step[k % 2] + 4 * i, a_slice[side][k * (ROWS / 4) + y + i * DOWN]);
            UNROLLED (int j = 0; j < ITEM_COLS / 4; j++)
                unpack(b_step[k % 2] + 4 * j, b_slice[side][k * (COLS / 4) + x + j * ACROSS]);
            add_outer_product(sums, a_step[(k + 1) % 2], b_step[(k + 1) % 2]);
        }

        side ^= 1;
        UNROLLED (int i = 0; i < A_SHARE; i++) a_slice[side][id + i * ITEMS] = a_next[i];
        UNROLLED (int i = 0; i < B_SHARE; i++) b_slice[side][id + i * ITEMS] = b_next[i];
    }
    add_outer_product(sums, a_step[1], b_step[1]);

    // A 1 that the compiler cannot see. Storing the sums themselves as vectors pins them to
    // adjacent registers, and on NVIDIA most multiply-adds above then clash in a register bank.
    float one = depth >= n;
    UNROLLED (int i = 0; i < ITEM_ROWS; i++)
        UNROLLED (int j = 0; j < ITEM_COLS; j += 4) {
            int row = get_group_id(1) * ROWS + 4 * (y + i / 4 * DOWN) + i % 4;
            int col = get_group_id(0) * COLS + 4 * (x + j / 4 * ACROSS);
            float4 quad = (float4)(sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]);
            store_quad(c, n, row, col, one * quad);
        }
}
