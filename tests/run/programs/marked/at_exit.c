/* Its first marker comes after main has returned. */
#include <stdio.h>

void part(void);

__attribute__((destructor)) static void last_words(void) { part(); }

int main(void) { return puts("done") < 0; }
