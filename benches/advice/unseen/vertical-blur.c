/* pad-arrays
 * -O3 -march=native | -O3 -march=native -DFIXED */
#include "../pairs/pair.h"

/* The vertical pass of a 15-tap Gaussian blur, on strips of an image. */
enum { WIDTH = 1024, HEIGHT = 48, TAPS = 15, ROUNDS = 200 };
#ifdef FIXED
enum { PITCH = WIDTH + 16 };
#else
enum { PITCH = WIDTH };
#endif
static float image[HEIGHT + TAPS][PITCH] __attribute__((aligned(64)));
static float blurred[HEIGHT][PITCH] __attribute__((aligned(64)));
static float taps[TAPS];

KERNEL static void blur(void) {
    EACH(y, HEIGHT) EACH(x, WIDTH) {
        float sum = 0;
        EACH(k, TAPS) sum += taps[k] * image[y + k][x];
        blurred[y][x] = sum;
    }
}

static void prepare(void) {
    EACH(k, TAPS) taps[k] = 0.16 * exp(-0.08 * (k - TAPS / 2) * (k - TAPS / 2));
    EACH(y, HEIGHT + TAPS) EACH(x, WIDTH) image[y][x] = scrambled(y * WIDTH + x) % 256;
}

static void step(void) {
    EACH(r, ROUNDS) blur();
    sink = blurred[20][500];
}
