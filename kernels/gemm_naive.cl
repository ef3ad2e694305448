// One work-item per element of C. Every multiply-add asks global memory for two floats.

kernel void multiply(global const float *a, global const float *b, global float *c, int n)
{
    // Work-items past the edge redo its work. If they left early, PoCL could not run a group's
    // loops in step, and would be several times slower.
    int col = min((int)get_global_id(0), n - 1), row = min((int)get_global_id(1), n - 1);

    float sum = 0.0f;
    for (int k = 0; k < n; k++)
        sum += a[(size_t)row * n + k] * b[(size_t)k * n + col];
    if (col == get_global_id(0) && row == get_global_id(1))
        c[(size_t)row * n + col] = sum;
}
