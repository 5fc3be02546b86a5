// A stand-in for libnvrtc.so. The stand-in driver has the kernels already, so this compiles nothing.
#include <string.h>

enum { SUCCESS = 0, INVALID_OPTION = 5 };

// It lacks the stand-in GPU's 8.6, so rprof must ask for the PTX of the one before.
static const int architectures[] = {70, 80, 90};
static const char ptx[] = ".target sm_80";

int nvrtcVersion(int *major, int *minor) { return *major = 12, *minor = 4, SUCCESS; }
int nvrtcGetNumSupportedArchs(int *count) { return *count = 3, SUCCESS; }
int nvrtcGetSupportedArchs(int *to) { return memcpy(to, architectures, sizeof architectures), 0; }
int nvrtcCreateProgram(const void **program, const char *text) { return *program = text, SUCCESS; }
int nvrtcDestroyProgram(void **program) { return *program = NULL, SUCCESS; }
int nvrtcGetPTXSize(void *program, size_t *size) { return *size = sizeof ptx, !program; }
int nvrtcGetPTX(void *program, char *to) { return strcpy(to, ptx), !program; }

int nvrtcCompileProgram(void *program, int count, const char **options) {
    int is_right = program && count == 1 && !strcmp(options[0], "--gpu-architecture=compute_80");
    return is_right ? SUCCESS : INVALID_OPTION;
}
