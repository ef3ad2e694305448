// The ceiling for fp32 arithmetic: CHAINS independent runs of multiply-adds, all in registers.
// SIMD is the device's own vector type. `one` comes from the host, so the multiply has to happen,
// and the sums stay exact whole numbers that tell how many steps were taken.

#define UNROLLED _Pragma("unroll") for

kernel __attribute__((vec_type_hint(SIMD)))
void peak(global const SIMD *input, global SIMD *output, float one, int steps)
{
    SIMD step = input[get_global_id(0)], chains[CHAINS], total = 0.0f;
    UNROLLED (int i = 0; i < CHAINS; i++)
        chains[i] = (float)i;

    // A product is added to its chain in place: the only form that a Radeon issues two at a time.
    for (int k = 0; k < steps; k += STEPS_PER_TURN)
        UNROLLED (int j = 0; j < STEPS_PER_TURN; j++)
            UNROLLED (int i = 0; i < CHAINS; i++)
                chains[i] = fma(step, (SIMD)one, chains[i]);

    UNROLLED (int i = 0; i < CHAINS; i++)
        total += chains[i];
    output[get_global_id(0)] = total;
}
