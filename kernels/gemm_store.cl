// The way out of the kernels that work on padded panels: only here do they meet the edge of C.

// Writes C[row][col .. col + 3], as far as it exists. `col` is a multiple of 4.
void store_quad(global float *c, int n, int row, int col, float4 quad)
{
    if (row >= n || col >= n)
        return;
    global float *to = c + (size_t)row * n + col;
    if (n % 4 == 0) {
        *(global float4 *)to = quad;
        return;
    }
    to[0] = quad.x;
    if (col + 1 < n) to[1] = quad.y;
    if (col + 2 < n) to[2] = quad.z;
    if (col + 3 < n) to[3] = quad.w;
}
