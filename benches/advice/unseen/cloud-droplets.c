/* unit-stride
 * -O3 -march=native | -O3 -march=native -DFIXED */
#include "../pairs/pair.h"

/* Droplets grow by condensation. Of each droplet's sixteen fields, this phase needs three. */
enum { DROPLETS = 3500000 };
enum { X, Y, Z, U, V, W, RADIUS2, SATURATION,
       SOLUTE, KAPPA, HEAT, CHARGE, AGE, COUNT, ICE, RIME, FIELDS };
static double *droplets;

#ifdef FIXED
#define FIELD(d, i, field) (d)[(long)(field) * DROPLETS + (i)]
#else
#define FIELD(d, i, field) (d)[(i) * FIELDS + (field)]
#endif

KERNEL static void condense(double *d, double growth, double dt) {
    EACH(i, DROPLETS) {
        FIELD(d, i, RADIUS2) += 2 * growth * dt * (FIELD(d, i, SATURATION) - 1);
        FIELD(d, i, AGE) += dt;
    }
}

static void prepare(void) {
    droplets = filled((long)DROPLETS * FIELDS, MADV_HUGEPAGE);
    EACH(i, DROPLETS) {
        FIELD(droplets, i, RADIUS2) = 25;
        FIELD(droplets, i, SATURATION) = 1.001 + i % 10 * 0.001;
    }
}

static void step(void) {
    condense(droplets, 90, 0.01);
    sink = FIELD(droplets, 1234, RADIUS2);
}
