// c = a + b over the elements [first, end), four to a work-item. `first` is a multiple of four.
// Indices are 64-bit: a vector may have more than 2^32 elements.
kernel void vadd(global const float *a, global const float *b, global float *c,
                 ulong first, ulong end) {
    ulong i = first + 4 * (ulong)get_global_id(0);
    if (i + 4 <= end)
        *(global float4 *)(c + i) = *(global const float4 *)(a + i) + *(global const float4 *)(b + i);
    else
        for (; i < end; i++) c[i] = a[i] + b[i];
}
