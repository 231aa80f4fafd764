#include "structures/kernels/kernel.h"

const struct kernel *kernel_fastest(void)
{
    const struct kernel *kernel = kernel_avx512();
    if (!kernel)
        kernel = kernel_avx2();
    return kernel ? kernel : &kernel_portable;
}
