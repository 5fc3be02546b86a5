/* vectorize
 * -O3 -march=native -fopenmp-simd | -O3 -march=native -fopenmp-simd -DFIXED */
#include "../pairs/pair.h"

/* For each descriptor of the left image, the nearest one of the right image. */
enum { LEFT = 1600, RIGHT = 200, LENGTH = 128 };
static float left[LEFT][LENGTH], right[RIGHT][LENGTH];
static int match[LEFT];

KERNEL static int nearest(const float *query, int candidates) {
    float best = INFINITY;
    int winner = 0;
    for (int c = 0; c < candidates; c++) {
        float distance = 0;
#ifdef FIXED
#pragma omp simd reduction(+ : distance)
#endif
        EACH(k, LENGTH) {
            float difference = query[k] - right[c][k];
            distance += difference * difference;
        }
        if (distance < best) best = distance, winner = c;
    }
    return winner;
}

static void prepare(void) {
    EACH(i, LEFT) EACH(k, LENGTH) left[i][k] = scrambled(i * LENGTH + k) % 256;
    EACH(i, RIGHT) EACH(k, LENGTH) right[i][k] = left[4 * i][k] + scrambled(i + k) % 9;
}

static void step(void) {
    EACH(i, LEFT) match[i] = nearest(left[i], RIGHT);
    sink = match[401] + match[20];
}
