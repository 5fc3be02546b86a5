/* avoid-page-faults
 * -O3 -march=native | -O3 -march=native -DFIXED */
#include "../pairs/pair.h"

/* A telescope's raw frame is corrected for bias and vignetting, and then binned two by two. */
enum { WIDTH = 4000, HEIGHT = 3000 };
static uint16_t *raw;
static float *preview, row_gain[HEIGHT], column_gain[WIDTH];

KERNEL static void calibrate(float *restrict frame, const uint16_t *restrict counts, float bias) {
    EACH(y, HEIGHT) EACH(x, WIDTH)
        frame[y * WIDTH + x] = (counts[y * WIDTH + x] - bias) * row_gain[y] * column_gain[x];
}

KERNEL static void bin(float *restrict small, const float *restrict frame) {
    EACH(y, HEIGHT / 2) EACH(x, WIDTH / 2) {
        const float *at = frame + 2 * y * WIDTH + 2 * x;
        small[y * (WIDTH / 2) + x] = at[0] + at[1] + at[WIDTH] + at[WIDTH + 1];
    }
}

static void prepare(void) {
    raw = (uint16_t *)filled(WIDTH * HEIGHT / 4, MADV_HUGEPAGE);
    preview = (float *)filled(WIDTH * HEIGHT / 8, MADV_HUGEPAGE);
    EACH(i, WIDTH * HEIGHT) raw[i] = 500 + scrambled(i) % 3000;
    EACH(y, HEIGHT) row_gain[y] = 1 + 1e-4f * labs(y - HEIGHT / 2);
    EACH(x, WIDTH) column_gain[x] = 1 + 1e-4f * labs(x - WIDTH / 2);
}

static void step(void) {
    static float *frame;
    if (!frame) frame = malloc(sizeof(float) * WIDTH * HEIGHT);
    calibrate(frame, raw, 480);
    bin(preview, frame);
    sink = preview[5000];
#ifndef FIXED
    free(frame);
    frame = NULL;
#endif
}
