// NVIDIA's tensor-core instruction (compute capability 8.0 and newer), through inline PTX.

// A warp computes A·B + C, with A 16 x 8 and B 8 x 8 in tf32: the low 13 bits of each are ignored.
// With g = lane / 4 and t = lane % 4, a lane holds
//     a = A[g][t], A[g + 8][t], A[g][t + 4], A[g + 8][t + 4]
//     b = B[t][g], B[t + 4][g]
//     c = C[g][2t], C[g][2t + 1], C[g + 8][2t], C[g + 8][2t + 1]
float4 mma(float4 a, float2 b, float4 c)
{
    float d0, d1, d2, d3;
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%10, %11, %12, %13};"
        : "=f"(d0), "=f"(d1), "=f"(d2), "=f"(d3)
        : "r"(as_uint(a.x)), "r"(as_uint(a.y)), "r"(as_uint(a.z)), "r"(as_uint(a.w)),
          "r"(as_uint(b.x)), "r"(as_uint(b.y)), "f"(c.x), "f"(c.y), "f"(c.z), "f"(c.w));
    return (float4)(d0, d1, d2, d3);
}
