/* vectorize
 * -O3 -march=native | -O3 -march=native -fno-math-errno */
#include "../pairs/pair.h"

/* The electrostatic potential of a molecule on one plane of a grid. */
enum { ATOMS = 240, SIDE = 192 };
static struct { float x, y, z, charge; } atoms[ATOMS];
static float map[SIDE][SIDE];

KERNEL static void potential_row(float *restrict row, float y, float spacing) {
    EACH(i, SIDE) row[i] = 0;
    EACH(a, ATOMS) {
        float dy = y - atoms[a].y, off_axis = dy * dy + atoms[a].z * atoms[a].z;
        for (int i = 0; i < SIDE; i++) {
            float dx = i * spacing - atoms[a].x;
            row[i] += atoms[a].charge / sqrtf(dx * dx + off_axis);
        }
    }
}

static void prepare(void) {
    EACH(a, ATOMS) {
        atoms[a].x = scrambled(3 * a + 1) % 4800 * 0.01f;
        atoms[a].y = scrambled(3 * a + 2) % 4800 * 0.01f;
        atoms[a].z = 1 + scrambled(3 * a + 3) % 2000 * 0.01f;
        atoms[a].charge = a % 3 ? 0.417f : -0.834f;
    }
}

static void step(void) {
    EACH(j, SIDE) potential_row(map[j], j * 0.25f, 0.25f);
    sink = map[70][90];
}
