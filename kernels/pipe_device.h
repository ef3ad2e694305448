// What pipe.h needs of a device: loads and fences that reach other work-groups, and sub-groups.
#ifndef PIPE_DEVICE_H
#define PIPE_DEVICE_H

#define PIPE_INLINE_ static inline __attribute__((always_inline))

#ifdef __NV_CL_C_VERSION

// NVIDIA's OpenCL C has neither device-wide fences nor sub-groups, but its PTX has both.
#define pipe_load_(word) (*(volatile global uint *)(word))
#define pipe_fence_() ({ __asm__ volatile("fence.acq_rel.gpu;" ::: "memory"); })
#define pipe_sub_group_meet_() ({ __asm__ volatile("bar.warp.sync 0xffffffff;" ::: "memory"); })

PIPE_INLINE_ uint pipe_acquire_(volatile global uint *word) {
    uint value;
    __asm__ volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
    return value;
}

PIPE_INLINE_ uint pipe_from_first_lane_(uint value) {
    __asm__ volatile("shfl.sync.idx.b32 %0, %0, 0, 31, 0xffffffff;" : "+r"(value));
    return value;
}

PIPE_INLINE_ uint pipe_local_index_(void) {
    return (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) +
           get_local_id(0);
}

#define pipe_sub_group_lane() (pipe_local_index_() % 32)
#define pipe_sub_group_size()                                                    \
    min(32u, (uint)(get_local_size(0) * get_local_size(1) * get_local_size(2)) - \
                 pipe_local_index_() / 32 * 32)

#else

#if __OPENCL_C_VERSION__ == 200 || \
    (defined(__opencl_c_atomic_scope_device) && defined(__opencl_c_atomic_order_acq_rel))
#define pipe_atomic_load_(word, order) \
    atomic_load_explicit((volatile global atomic_uint *)(word), order, memory_scope_device)
#define pipe_load_(word) pipe_atomic_load_(word, memory_order_relaxed)
#define pipe_acquire_(word) pipe_atomic_load_(word, memory_order_acquire)
#define pipe_fence_() \
    atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acq_rel, memory_scope_device)
#else
#define pipe_load_(word) (*(volatile global uint *)(word))
#define pipe_fence_() mem_fence(CLK_GLOBAL_MEM_FENCE)
#define pipe_acquire_(word) ({ uint value_ = pipe_load_(word); pipe_fence_(); value_; })
#endif

#define pipe_sub_group_meet_() sub_group_barrier(CLK_GLOBAL_MEM_FENCE)
#define pipe_from_first_lane_(value) sub_group_broadcast(value, 0u)
#define pipe_sub_group_lane() get_sub_group_local_id()
#define pipe_sub_group_size() get_sub_group_size()

#endif
#endif
