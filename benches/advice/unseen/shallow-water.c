/* vectorize
 * -O3 -march=native | -O3 -march=native -DFIXED */
#include "../pairs/pair.h"

/* Lax-Friedrichs steps of the shallow-water equations in a channel with a sloping bed. */
enum { CELLS = 600, ROUNDS = 8000 };
static float depth[2][CELLS], discharge[2][CELLS], slope[CELLS];

#ifdef FIXED
#define APART restrict
#else
#define APART
#endif

KERNEL static void advance(int n, float *APART h_new, float *APART q_new, float *APART u,
                           float *APART froude2, const float *APART h, const float *APART q,
                           const float *APART bed_slope, float ratio) {
    const float g = 9.81f;
    for (int i = 1; i < n - 1; i++) {
        float west = q[i - 1] * q[i - 1] / h[i - 1] + 0.5f * g * h[i - 1] * h[i - 1];
        float east = q[i + 1] * q[i + 1] / h[i + 1] + 0.5f * g * h[i + 1] * h[i + 1];
        float source = g * h[i] * bed_slope[i];
        float hn = 0.5f * (h[i - 1] + h[i + 1] - ratio * (q[i + 1] - q[i - 1]));
        float qn = 0.5f * (q[i - 1] + q[i + 1] - ratio * (east - west)) + ratio * source;
        float inverse = 1 / hn, speed = qn * inverse;
        h_new[i] = hn;
        q_new[i] = qn;
        u[i] = speed;
        froude2[i] = speed * speed * inverse * (1 / g);
    }
}

static void prepare(void) { EACH(i, CELLS) slope[i] = 1e-4f * (1 + i % 5); }

static void step(void) {
    static float velocity[CELLS], froude2[CELLS];
    EACH(b, 2) EACH(i, CELLS) depth[b][i] = i < CELLS / 2 ? 2 : 1, discharge[b][i] = 0.3f;
    EACH(t, ROUNDS) {
        int from = t & 1, to = !from;
        advance(CELLS, depth[to], discharge[to], velocity, froude2, depth[from], discharge[from],
                slope, 0.05f);
    }
    sink = velocity[300] + froude2[300];
}
