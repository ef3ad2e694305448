// NVIDIA's tensor-core instruction (compute capability 8.0 and newer), through inline PTX.

// A warp computes A·B + C, with A 16 x 16 and B 16 x 8 in fp16, two to a word, and C in fp32.
// With g = lane / 4, t = lane % 4, and k standing for the pair 2t and 2t + 1, a lane holds
//     a = A[g][k], A[g + 8][k], A[g][k + 8], A[g + 8][k + 8]
//     b = B[k][g], B[k + 8][g]
//     c = C[g][2t], C[g][2t + 1], C[g + 8][2t], C[g + 8][2t + 1]
float4 mma(uint4 a, uint2 b, float4 c)
{
    float d0, d1, d2, d3;
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%10, %11, %12, %13};"
        : "=f"(d0), "=f"(d1), "=f"(d2), "=f"(d3)
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y),
          "f"(c.x), "f"(c.y), "f"(c.z), "f"(c.w));
    return (float4)(d0, d1, d2, d3);
}
