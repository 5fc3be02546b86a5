/* fuse-loops
 * -O3 -march=native -fno-math-errno | -O3 -march=native -fno-math-errno -DFIXED */
#include "../pairs/pair.h"

/* One step of the Adam optimiser with weight decay. */
enum { WEIGHTS = 16000000 };
static float *weights, *gradient, *mean, *variance, *change;

KERNEL static void update(float *restrict w, const float *restrict g, float *restrict m,
                          float *restrict v, float *restrict delta, float rate, float decay) {
#ifdef FIXED
    (void)delta;
    EACH(i, WEIGHTS) {
        m[i] = 0.9f * m[i] + 0.1f * g[i];
        v[i] = 0.999f * v[i] + 0.001f * g[i] * g[i];
        w[i] -= rate * (m[i] / (sqrtf(v[i]) + 1e-8f) + decay * w[i]);
    }
#else
    EACH(i, WEIGHTS) m[i] = 0.9f * m[i] + 0.1f * g[i];
    EACH(i, WEIGHTS) v[i] = 0.999f * v[i] + 0.001f * g[i] * g[i];
    EACH(i, WEIGHTS) delta[i] = m[i] / (sqrtf(v[i]) + 1e-8f);
    EACH(i, WEIGHTS) w[i] -= rate * (delta[i] + decay * w[i]);
#endif
}

/* Each tensor starts at another offset in its page. */
static float *tensor(int number, float scale) {
    float *t = (float *)filled(WEIGHTS / 2 + 1024, MADV_HUGEPAGE) + 208 * number;
    EACH(i, WEIGHTS) t[i] = scale * (1 + i % 13);
    return t;
}

static void prepare(void) {
    weights = tensor(0, 0.1f);
    gradient = tensor(1, 0.01f);
    mean = tensor(2, 0.001f);
    variance = tensor(3, 0.001f);
    change = tensor(4, 0);
}

static void step(void) {
    update(weights, gradient, mean, variance, change, 1e-3f, 0.01f);
    sink = weights[77];
}
