/* balance-threads
 * -O3 -march=native -fopenmp | -O3 -march=native -fopenmp -DFIXED */
#include "../pairs/pair.h"

/* American puts on binomial trees. The book is sorted by expiry, and a tree has a level a day. */
enum { OPTIONS = 480, MOST_DAYS = 1000 };
static double price[OPTIONS];

KERNEL static double american_put(double spot, double strike, int days) {
    double up = exp(0.25 * sqrt(1 / 365.0)), discount = exp(-0.03 / 365);
    double p = (1 / discount - 1 / up) / (up - 1 / up), rise = discount * p, fall = discount - rise;
    double stock[MOST_DAYS + 1], value[MOST_DAYS + 1], s = spot * pow(up, -days);
    for (int j = 0; j <= days; j++, s *= up * up) {
        stock[j] = s;
        value[j] = strike > s ? strike - s : 0;
    }
    for (int level = days; level > 0; level--)
        for (int j = 0; j < level; j++) {
            stock[j] *= up;
            double hold = fall * value[j] + rise * value[j + 1], exercise = strike - stock[j];
            value[j] = hold > exercise ? hold : exercise;
        }
    return value[0];
}

KERNEL static void price_book(void) {
#ifdef FIXED
#pragma omp parallel for num_threads(2) schedule(dynamic)
#else
#pragma omp parallel for num_threads(2) schedule(static)
#endif
    EACH(i, OPTIONS) price[i] = american_put(100, 90 + i % 21, 30 + 2 * i);
}

static void prepare(void) {}

static void step(void) {
    price_book();
    sink = price[300];
}
