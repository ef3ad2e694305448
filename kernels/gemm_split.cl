// Split A and B into the fp16 operands of gemm_tensor.cl, padded with zeros.
//
// fp16 has 11 of fp32's 24 bits, and little of its range. So each line (a row of A, or a column of
// B) is divided by the power of two that takes its largest element to between 2^14 and 2^15, and
// each element is stored as high + low / LOW_SCALE. With its own scale, `low` is as far from
// underflow as `high`: an element keeps 22 bits down to 2^-28 of its line's largest.

#include "gemm_halves.h"

#define UNROLLED _Pragma("unroll") for
#define TOP_EXPONENT 14
#define BIAS 127  // of a float's exponent, which begins at bit 23

// A lane's part of a square: steps k .. k + 3 of one line, then of the next.
float8 gather(global const float *restrict matrix, bool is_b, int n, int line, int k)
{
    size_t line_stride = is_b ? 1 : n, k_stride = is_b ? n : 1;
    float part[8];
    UNROLLED (int i = 0; i < 2; i++)
        UNROLLED (int j = 0; j < 4; j++) {
            bool inside = line + i < n && k + j < n;
            part[4 * i + j] = inside ? matrix[(line + i) * line_stride + (k + j) * k_stride] : 0.0f;
        }
    return vload8(0, part);
}

// A work-group splits 16 lines. Its warps take the squares along them in turn.
kernel __attribute__((reqd_work_group_size(32 * WARPS, 1, 1)))
void split(global const float *restrict a, global const float *restrict b,
           global uint4 *restrict a_panels, global uint4 *restrict b_panels,
           global int *restrict exponents, int n, int depth, int lines)
{
    bool is_b = get_group_id(1);
    global const float *matrix = is_b ? b : a;
    int id = get_local_id(0), lane = id % 32, warp = id / 32, g = lane / 4, t = lane % 4;
    int first_line = 16 * get_group_id(0), line = first_line + 2 * g;

    // As bits, which order positive floats too. The start keeps the scale below infinity.
    local uint largest[16];
    if (id < 16)
        largest[id] = (TOP_EXPONENT + 1) << 23;
    barrier(CLK_LOCAL_MEM_FENCE);

    float8 most = 0.0f;
#pragma unroll 1
    for (int k = 16 * warp; k < depth; k += 16 * WARPS)
        most = fmax(most, fabs(gather(matrix, is_b, n, line, k + 4 * t)));
    float4 of_pairs = fmax(most.even, most.odd);
    float2 of_lines = fmax(of_pairs.even, of_pairs.odd);
    atomic_max(largest + 2 * g, as_uint(of_lines.x));
    atomic_max(largest + 2 * g + 1, as_uint(of_lines.y));
    barrier(CLK_LOCAL_MEM_FENCE);

    int2 exponent = convert_int2(vload2(g, largest) >> 23) - BIAS - TOP_EXPONENT;
    if (warp == 0 && t == 0)
        vstore2(exponent, 0, exponents + is_b * lines + line);
    float8 scale = as_float2((BIAS - exponent) << 23).xxxxyyyy;

    // Backwards, since the cache still holds what was read last.
    global uint4 *panel = (is_b ? b_panels : a_panels) + first_square(first_line, depth) + lane;
#pragma unroll 1
    for (int step = depth / 16 - 1 - warp; step >= 0; step -= WARPS) {
        float8 x = scale * gather(matrix, is_b, n, line, 16 * step + 4 * t);
        uint4 high = to_halves(x), low = to_halves((x - from_halves(high)) * LOW_SCALE);
        // `mma` takes A's two lines in turns, and B's one at a time.
        panel[step * STEP] = is_b ? high : high.xzyw;
        panel[step * STEP + LOW] = is_b ? low : low.xzyw;
    }
}
