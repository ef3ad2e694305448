// Loads and stores of a uint4 that the cache should drop first (_ONCE) or last (_KEPT).
// Both need NVIDIA's PTX, and are plain elsewhere. KEEP_IN_CACHE needs compute capability 8.0.
#define LOAD_BY(instruction, ending, v, p)                               \
    __asm__ volatile(instruction ".v4.u32 {%0, %1, %2, %3}, [%4]" ending \
                     : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(p) : "memory")
#define STORE_BY(instruction, ending, v, p)                              \
    __asm__ volatile(instruction ".v4.u32 [%4], {%0, %1, %2, %3}" ending \
                     :: "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w), "l"(p) : "memory")

#ifdef __NV_CL_C_VERSION
#define LOAD_ONCE(v, p) LOAD_BY("ld.global.cs", ";", v, p)
#define STORE_ONCE(v, p) STORE_BY("st.global.cs", ";", v, p)
#else
#define LOAD_ONCE(v, p) v = *(p)
#define STORE_ONCE(v, p) *(p) = v
#endif

#if KEEP_IN_CACHE
#define EVICT_LAST "{.reg .b64 policy; createpolicy.fractional.L2::evict_last.b64 policy, 1.0; "
#define LOAD_KEPT(v, p) LOAD_BY(EVICT_LAST "ld.global.L1::no_allocate.L2::cache_hint", ", policy;}", v, p)
#define STORE_KEPT(v, p) STORE_BY(EVICT_LAST "st.global.L2::cache_hint", ", policy;}", v, p)
#else
#define LOAD_KEPT(v, p) v = *(p)
#define STORE_KEPT(v, p) *(p) = v
#endif
