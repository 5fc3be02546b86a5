/* avoid-divide
 * -O3 -march=native | -O3 -march=native -DFIXED */
#include "../pairs/pair.h"

/* A chorus effect: each sample is mixed with interpolated taps of a circular delay line. */
enum { SAMPLES = 4800, VOICES = 3, LINE = 2205, BLOCKS = 120 };
static float input[SAMPLES], output[SAMPLES], delay[SAMPLES][VOICES], line[LINE];

/* The position is below twice the length. */
static inline long wrapped(long position, long length) {
#ifdef FIXED
    return position >= length ? position - length : position;
#else
    return position % length;
#endif
}

KERNEL static long chorus(long head, long length) {
    EACH(i, SAMPLES) {
        float mixed = line[head] = input[i];
        EACH(v, VOICES) {
            int whole = delay[i][v];
            float late = line[wrapped(head + length - whole - 1, length)];
            float early = line[wrapped(head + length - whole, length)];
            mixed += 0.3f * (early + (delay[i][v] - whole) * (late - early));
        }
        output[i] = mixed;
        head = wrapped(head + 1, length);
    }
    return head;
}

static void prepare(void) {
    EACH(i, SAMPLES) {
        input[i] = sinf(0.0576f * i);
        EACH(v, VOICES) delay[i][v] = 700 + 300 * v + 90 * sin(2 * M_PI * i / SAMPLES + v);
    }
}

static void step(void) {
    long head = 0;
    EACH(b, BLOCKS) head = chorus(head, LINE);
    sink = output[1000];
}
