// Do two kernels run at the same time? Each raises its flag and looks out for the other's. It uses
// nothing of pipe.h, so that a broken pipe cannot pass for a device that runs kernels in turn.
kernel void meet(volatile global uint *flags, uint me, uint polls) {
    atomic_xchg(&flags[me], 1);
    for (; polls; polls--)
        if (atomic_or(&flags[1 - me], 0)) {
            atomic_inc(&flags[2]);
            return;
        }
}
