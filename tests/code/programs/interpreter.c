/* Passes for a version of CPython that rprof does not know. */
#include "../../run/programs/common.h"

const unsigned long Py_Version = 0x036300f0;
char _PyRuntime[1024];
const char *Py_GetVersion(void) { return "3.99"; }

int main(void) { return work(10000000), 0; }
