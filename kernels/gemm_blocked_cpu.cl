// Register blocking for a CPU. Local memory is ordinary memory there, so work-items work alone.
// The sums of a ROWS x COLS tile fill the vector registers, LANES floats to each. A work-item does
// BLOCK_ROWS x BLOCK_COLS of C, tile by tile, so its columns of B stay in the core's own cache.
//
// Only B is copied into panels: A is read a float at a time, along rows, which suits a cache as is.

#define UNROLLED _Pragma("unroll") for
#define PASTE(name, lanes) name##lanes
#define WITH_LANES(name, lanes) PASTE(name, lanes)
#define VECTORS (COLS / LANES)
#define load_vector WITH_LANES(vload, LANES)
#define store_vector WITH_LANES(vstore, LANES)

typedef WITH_LANES(float, LANES) simd;

// The hint keeps Intel's compiler from vectorising across work-items as well.
#define ALONE __attribute__((reqd_work_group_size(1, 1, 1))) __attribute__((vec_type_hint(simd)))

// The first `count` floats, and zeros for the lanes beyond them.
simd load_up_to(global const float *from, int count)
{
    if (count >= LANES)
        return load_vector(0, from);
    float lanes[LANES];
    for (int i = 0; i < LANES; i++)
        lanes[i] = i < count ? from[i] : 0.0f;
    return load_vector(0, lanes);
}

void store_up_to(global float *to, int count, simd vector)
{
    if (count >= LANES) {
        store_vector(vector, 0, to);
        return;
    }
    float lanes[LANES];
    store_vector(vector, 0, lanes);
    for (int i = 0; i < count; i++)
        to[i] = lanes[i];
}

// panels[col / COLS][k][col % COLS] = B[k][col]. A work-item copies PACKED_ROWS rows.
kernel ALONE void pack(global const float *restrict b, global simd *restrict panels, int n)
{
    int first = get_global_id(0) * PACKED_ROWS, end = min(first + PACKED_ROWS, n);
    for (int col = 0; col < n; col += COLS, panels += (size_t)n * VECTORS)
        for (size_t k = first; k < end; k++)
            UNROLLED (int j = 0; j < VECTORS; j++) {
                int at = col + j * LANES;
                panels[k * VECTORS + j] = load_up_to(b + k * n + at, n - at);
            }
}

void multiply_tile(global const float *restrict a, global const simd *restrict panels,
                   global float *restrict c, int n, int row, int col)
{
    global const simd *b = panels + (size_t)col / LANES * n;
    global const float *a_rows[ROWS];
    simd sums[ROWS][VECTORS];
    UNROLLED (int i = 0; i < ROWS; i++) {
        a_rows[i] = a + (size_t)min(row + i, n - 1) * n;  // past the edge, the last row again
        UNROLLED (int j = 0; j < VECTORS; j++)
            sums[i][j] = 0.0f;
    }

#pragma unroll 4
    for (long k = 0; k < n; k++, b += VECTORS)
        UNROLLED (int i = 0; i < ROWS; i++)
            UNROLLED (int j = 0; j < VECTORS; j++)
                sums[i][j] += a_rows[i][k] * b[j];

    UNROLLED (int i = 0; i < ROWS; i++)
        UNROLLED (int j = 0; j < VECTORS; j++) {
            int at = col + j * LANES;
            if (row + i < n)
                store_up_to(c + (size_t)(row + i) * n + at, n - at, sums[i][j]);
        }
}

kernel ALONE void multiply(global const float *restrict a, global const simd *restrict panels,
                           global float *restrict c, int n)
{
    // Rows change fastest, so that a core's next block needs the same columns of B.
    int top = get_global_id(0) * BLOCK_ROWS, left = get_global_id(1) * BLOCK_COLS;
    for (int row = top; row < min(top + BLOCK_ROWS, n); row += ROWS)
        for (int col = left; col < min(left + BLOCK_COLS, n); col += COLS)
            multiply_tile(a, panels, c, n, row, col);
}
