/* A library for dlopen.c, which does ADDS FLOPs and says so. */
long run(void) {
    __asm__ volatile(".rept %c0; addsd %%xmm0, %%xmm0; .endr" : : "i"(ADDS) : "xmm0");
    return ADDS;
}
