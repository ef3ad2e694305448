// Tensor cores at fp32 accuracy. Their tf32 format has fp32's exponent but 11 of its 24 bits, so
// each operand is split into high + low, and a·b becomes three products:
//     low(a)·high(b) + high(a)·low(b) + high(a)·high(b)
// The fourth, low·low, is at most 2^-22 of the whole.
//
// A work-group computes ROWS x COLS of C, and each of its warps WARP_ROWS x 32. Panels are 8 wide
// (gemm_pack.cl), which lets each lane load its own operands as whole cache lines are read: the
// warps share them through the L1 cache, with no local memory and no barrier.

#include "gemm_mma.cl"
#include "gemm_store.cl"

#define UNROLLED _Pragma("unroll") for
#define WARPS_ACROSS (COLS / 32)
#define ITEMS (32 * WARPS_ACROSS * (ROWS / WARP_ROWS))

// A strip is 32 rows of A, or 32 columns of B: the operands of two, or four, instructions.
// It spans four panels. Eight steps of k take up STEP vectors of each.
#define STRIPS (WARP_ROWS / 32)
#define STEP 16

// Lane (g, t)'s part of a strip: rows or columns 4g .. 4g + 3, at k = t and then at k = t + 4.
// That is not the order in which `mma` numbers them; the store at the end undoes the difference.
float8 load_strip(global const float4 *from) { return (float8)(from[0], from[STEP / 2]); }
float4 a_operand(float8 strip, int i) { return i == 0 ? strip.s0145 : strip.s2367; }
float2 b_operand(float8 strip, int j)
{
    return j == 0 ? strip.s04 : j == 1 ? strip.s15 : j == 2 ? strip.s26 : strip.s37;
}

float8 round_to_tf32(float8 x) { return as_float8((as_uint8(x) + 0x1000u) & 0xffffe000u); }

// Splitting here, not while packing, halves the bytes to read, and the other units are idle anyway.
void add_product(float4 sums[2][4], float8 a, float8 b)
{
    float8 a_high = round_to_tf32(a), a_low = a - a_high;
    float8 b_high = round_to_tf32(b), b_low = b - b_high;
    UNROLLED (int i = 0; i < 2; i++)
        UNROLLED (int j = 0; j < 4; j++) {
            sums[i][j] = mma(a_operand(a_low, i), b_operand(b_high, j), sums[i][j]);
            sums[i][j] = mma(a_operand(a_high, i), b_operand(b_low, j), sums[i][j]);
            sums[i][j] = mma(a_operand(a_high, i), b_operand(b_high, j), sums[i][j]);
        }
}

// The results of four instructions make up two rows of eight columns.
void store_rows(global float *c, int n, int row, int col, const float4 sums[4])
{
    store_quad(c, n, row, col, (float4)(sums[0].x, sums[1].x, sums[2].x, sums[3].x));
    store_quad(c, n, row, col + 4, (float4)(sums[0].y, sums[1].y, sums[2].y, sums[3].y));
    store_quad(c, n, row + 1, col, (float4)(sums[0].z, sums[1].z, sums[2].z, sums[3].z));
    store_quad(c, n, row + 1, col + 4, (float4)(sums[0].w, sums[1].w, sums[2].w, sums[3].w));
}

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
void multiply(global const float4 *restrict a, global const float4 *restrict b,
              global float *restrict c, int n, int depth)
{
    int lane = get_local_id(0) % 32, warp = get_local_id(0) / 32, g = lane / 4, t = lane % 4;
    int row = get_group_id(1) * ROWS + warp / WARPS_ACROSS * WARP_ROWS;
    int col = get_group_id(0) * COLS + warp % WARPS_ACROSS * 32;
    size_t panel = (size_t)depth * 2;
    a += (row / 8 + g / 2) * panel + 2 * t + g % 2;
    b += (col / 8 + g / 2) * panel + 2 * t + g % 2;

    float4 sums[STRIPS][2][4] = {{{0.0f}}};
    float8 a_next[STRIPS], b_next = load_strip(b);
    UNROLLED (int s = 0; s < STRIPS; s++) a_next[s] = load_strip(a + 4 * s * panel);

#pragma unroll 1
    for (int start = 0; start < depth; start += DEPTH) {
        // A tensor core rounds its sum towards zero, and over a long row that bias adds up.
        // So it sums only DEPTH steps, and the ordinary adder, which rounds to nearest, the rest.
        float4 partial[STRIPS][2][4] = {{{0.0f}}};
        UNROLLED (int k = 0; k < DEPTH; k += 8) {
            // The last turn fetches a step that is never used. The host leaves room for it.
            a += STEP, b += STEP;
            float8 b_now = b_next;
            b_next = load_strip(b);
            UNROLLED (int s = 0; s < STRIPS; s++) {
                float8 a_now = a_next[s];
                a_next[s] = load_strip(a + 4 * s * panel);
                add_product(partial[s], a_now, b_now);
            }
        }
        UNROLLED (int s = 0; s < STRIPS; s++)
            UNROLLED (int i = 0; i < 2; i++)
                UNROLLED (int j = 0; j < 4; j++)
                    sums[s][i][j] += partial[s][i][j];
    }

    UNROLLED (int s = 0; s < STRIPS; s++)
        UNROLLED (int i = 0; i < 2; i++)
            store_rows(c, n, row + 32 * s + 4 * g + 2 * i, col + 8 * t, sums[s][i]);
}
