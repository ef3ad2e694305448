// Copy A and B into panels, so that gemm_blocked.cl reads straight through memory, in aligned
// vectors and with no edge checks, whatever n is.
//
// A panel is PANEL_A rows of A, or PANEL_B columns of B, stored one k after another:
//     a_panels[row / PANEL_A][k][row % PANEL_A]      b_panels[col / PANEL_B][k][col % PANEL_B]
// Zeros pad A to `rows` x `depth` and B to `depth` x `cols`. Both widths are multiples of 4.

// Elements x .. x + 3 at step k, where x counts the rows of A or the columns of B.
float4 gather(global const float *matrix, int n, int x, int k, size_t x_stride, size_t k_stride)
{
    float quad[4];
#pragma unroll
    for (int i = 0; i < 4; i++)
        quad[i] = x + i < n && k < n ? matrix[(x + i) * x_stride + k * k_stride] : 0.0f;
    return (float4)(quad[0], quad[1], quad[2], quad[3]);
}

size_t slot(int x, int k, int width, int depth)
{
    return ((size_t)(x / width) * depth + k) * (width / 4) + x % width / 4;
}

kernel void pack(global const float *restrict a, global const float *restrict b,
                 global float4 *restrict a_panels, global float4 *restrict b_panels,
                 int n, int rows, int cols, int depth)
{
    int x = 4 * get_global_id(0), k = get_global_id(1);
    float4 from_a = gather(a, n, x, k, n, 1), from_b = gather(b, n, x, k, 1, n);
    if (x < rows && k < depth)
        a_panels[slot(x, k, PANEL_A, depth)] = from_a;
    if (x < cols && k < depth)
        b_panels[slot(x, k, PANEL_B, depth)] = from_b;
}
