/* avoid-divide
 * -O3 -march=native | -O3 -march=native -DFIXED */
#include "../pairs/pair.h"

/* Velocities, temperature and mass fractions from the conserved variables of a reacting gas. */
enum { CELLS = 200, SPECIES = 4, ROUNDS = 20000 };
typedef struct { double rho[CELLS], m[3][CELLS], energy[CELLS], part[SPECIES][CELLS]; } Conserved;
typedef struct { double v[3][CELLS], temperature[CELLS], fraction[SPECIES][CELLS]; } Primitive;
static Conserved conserved;
static Primitive primitive;

KERNEL static void convert(Primitive *restrict p, const Conserved *restrict c, double inverse_cv) {
    EACH(i, CELLS) {
#ifdef FIXED
        double volume = 1 / c->rho[i];
#define PER_MASS(value) ((value) * volume)
#else
#define PER_MASS(value) ((value) / c->rho[i])
#endif
        double u = PER_MASS(c->m[0][i]), v = PER_MASS(c->m[1][i]), w = PER_MASS(c->m[2][i]);
        p->v[0][i] = u;
        p->v[1][i] = v;
        p->v[2][i] = w;
        p->temperature[i] = (PER_MASS(c->energy[i]) - 0.5 * (u * u + v * v + w * w)) * inverse_cv;
        EACH(s, SPECIES) p->fraction[s][i] = PER_MASS(c->part[s][i]);
    }
}

static void prepare(void) {
    EACH(i, CELLS) {
        conserved.rho[i] = 1.1 + 0.001 * i;
        conserved.energy[i] = 2.5e5 + 10 * i;
        EACH(d, 3) conserved.m[d][i] = 30 * sin(0.1 * i + d);
        EACH(s, SPECIES) conserved.part[s][i] = conserved.rho[i] * 0.1 * (s + 1);
    }
}

static void step(void) {
    EACH(r, ROUNDS) convert(&primitive, &conserved, 1 / 718.0);
    sink = primitive.temperature[50];
}
