/* fewer-instructions
 * -O3 -march=native | -O3 -march=native -DFIXED */
#include "../pairs/pair.h"

/* Pressure and squared sound speed of SPH water particles, by Tait's equation of state. */
enum { PARTICLES = 1000, ROUNDS = 4800 };
static double density[PARTICLES], pressure[PARTICLES], sound2[PARTICLES], force_term[PARTICLES];

KERNEL static void equation_of_state(long n, double rest_density, double rest_sound2) {
    double inverse = 1 / rest_density, stiffness = rest_density * rest_sound2 / 7;
    EACH(i, n) {
        double ratio = density[i] * inverse;
#ifdef FIXED
        double cube = ratio * ratio * ratio, sixth = cube * cube;
#else
        double sixth = pow(ratio, 6);
#endif
        pressure[i] = stiffness * (sixth * ratio - 1);
        sound2[i] = rest_sound2 * sixth;
        force_term[i] = pressure[i] / (density[i] * density[i]);
    }
}

static void prepare(void) { EACH(i, PARTICLES) density[i] = 990 + scrambled(i) % 20000 * 1e-3; }

static void step(void) {
    EACH(r, ROUNDS) equation_of_state(PARTICLES, 1000, 900);
    sink = force_term[12] + sound2[12];
}
