/* Ordinary compiled code with no C library, which would pick its routines by processor. */
enum { COUNT = 300 };
static double matrix[COUNT][16], sums[16];
static float narrow[COUNT];
static unsigned short keys[COUNT];

__attribute__((noipa)) static void sort(unsigned short *from, int count, int (*less)(int, int)) {
    if (count < 2) return;
    int split = 0;
    for (int i = 0; i < count; i++)
        if (i == count - 1 || less(from[i], from[count - 1])) {
            unsigned short moved = from[i];
            from[i] = from[split];
            from[split++] = moved;
        }
    sort(from, split - 1, less);
    sort(from + split, count - split, less);
}

static int less(int left, int right) { return left < right; }

__attribute__((force_align_arg_pointer)) void _start(void) {
    unsigned seed = 1;
    for (int i = 0; i < COUNT; i++) keys[i] = (seed = seed * 1664525 + 1013904223) >> 16;
    sort(keys, COUNT, less);
    for (int i = 0; i < COUNT; i++)
        for (int j = 0; j < 16; j++) matrix[i][j] = keys[i] * 0.5 + j;
    for (int i = 0; i < COUNT; i++) {
        for (int j = 0; j < 16; j++) sums[j] += matrix[i][j] * matrix[COUNT - 1 - i][j];
        narrow[i] = keys[i] % 3 ? sums[i % 16] : 1;
    }
    /* exit_group */
    __asm__ volatile("syscall" : : "a"(231), "D"(narrow[keys[7] % COUNT] < 0 || keys[0] > keys[1]));
}
