/* Code that runs on into the next mapping obeys that mapping's protection and follows its changes. */
#include "check.h"

static unsigned char *second;
static volatile int faults;

HANDLER(allow) {
    CHECK(info->si_addr == second && mprotect(second, PAGE, RWX) == 0);
    faults++;
}

int main(void) {
    handle(SIGSEGV, allow, 0);
    /* The boundary falls between two instructions, then inside one. */
    for (int before = 8; before <= 10; before += 2) {
        unsigned char *first = map_pages(2, RW);
        second = first + PAGE;
        Generated *function = generate(second - before, 4, 1);
        CHECK(mprotect(first, PAGE, RX) == 0);
        faults = 0;
        check_generated(function, 4, 1);
        CHECK(faults == 1);
        generate(second - before + 12, 3, 2);
        check_generated(function, 6, 2);
    }
}
