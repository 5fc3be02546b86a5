/* Prints libpfm4's code for each event that is named, or "-" if it does not know it. */
#include <stdint.h>
#include <stdio.h>

/* Declared here so that the library alone is needed, without its headers. */
int pfm_initialize(void);
int pfm_get_event_encoding(const char *name, int levels, char **full_name, int *index, uint64_t **codes, int *count);

int main(int count, char **names) {
    enum { USER_MODE = 8 };
    if (pfm_initialize() != 0) return 1;
    for (int i = 1; i < count; i++) {
        uint64_t *codes = NULL;
        int code_count = 0;
        if (pfm_get_event_encoding(names[i], USER_MODE, NULL, NULL, &codes, &code_count) == 0)
            printf("%lx\n", (unsigned long)codes[0]);
        else
            puts("-");
    }
    return 0;
}
