/* One masked FP16 addition, or with -DBF16 one dot product. As bytes, for older assemblers. */
#include "check.h"

int main(void) {
#ifdef BF16
    __asm__ volatile(".byte 0x62, 0xf2, 0x76, 0x48, 0x52, 0xc2" ::: "xmm0"); /* vdpbf16ps zmm0, zmm1, zmm2 */
    tally(64);
#else
    /* vaddph zmm0{k1}, zmm1, zmm2 */
    __asm__ volatile("kmovd %0, %%k1; .byte 0x62, 0xf5, 0x74, 0x49, 0x58, 0xc2" : : "r"(0xffff000f) : "xmm0");
    tally(20);
#endif
}
