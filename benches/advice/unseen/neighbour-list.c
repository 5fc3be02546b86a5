/* remove-branches
 * -O3 -march=native | -O3 -march=native -DFIXED */
#include "../pairs/pair.h"

/* Prunes each atom's list of candidates to those within the cutoff. */
enum { ATOMS = 6000, CANDIDATES = 192 };
static struct { float x, y, z; } atoms[ATOMS];
static uint16_t candidates[ATOMS][CANDIDATES], neighbours[ATOMS][CANDIDATES];
static int counts[ATOMS];

KERNEL static int prune(uint16_t *restrict kept, const uint16_t *list, long atom, float cutoff2) {
    float x = atoms[atom].x, y = atoms[atom].y, z = atoms[atom].z;
    int count = 0;
    EACH(k, CANDIDATES) {
        int j = list[k];
        float dx = atoms[j].x - x, dy = atoms[j].y - y, dz = atoms[j].z - z;
        float r2 = dx * dx + dy * dy + dz * dz;
#ifdef FIXED
        kept[count] = j;
        count += r2 < cutoff2;
#else
        if (r2 < cutoff2) kept[count++] = j;
#endif
    }
    return count;
}

static void prepare(void) {
    EACH(i, ATOMS) {
        atoms[i].x = scrambled(3 * i + 1) % 2000 * 0.01f;
        atoms[i].y = scrambled(3 * i + 2) % 2000 * 0.01f;
        atoms[i].z = i * 0.03f;
        EACH(k, CANDIDATES) candidates[i][k] = (i + 1 + 2 * k + scrambled(i + k) % 2) % ATOMS;
    }
}

static void step(void) {
    EACH(i, ATOMS) counts[i] = prune(neighbours[i], candidates[i], i, 12.0f * 12.0f);
    sink = counts[100] + neighbours[100][3];
}
