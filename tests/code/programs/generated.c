/* Runs a loop of generated code, and names it in a perf map or a jitdump file if its argument says so. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv) {
    /* again: addsd xmm0, xmm1; sub rdi, 1; jnz again; ret */
    static const unsigned char loop[] = {0xf2, 0x0f, 0x58, 0xc1, 0x48, 0x83, 0xef, 0x01, 0x75, 0xf6, 0xc3};
    void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED) return 1;
    memcpy(code, loop, sizeof loop);
    if (argc > 1 && !strcmp(argv[1], "jitdump")) {
        struct __attribute__((packed)) {
            unsigned magic, version, header_bytes, rest[7], kind, record_bytes;
            unsigned long time, ids, vma, address, size, index;
            char name[8];
        } dump = {0x4a695444, 1, 40, {0}, 0, 64, 0, 0, 0, (unsigned long)code, sizeof loop, 0, "dumped"};
        FILE *file = fopen("jit-1.dump", "w+");
        if (!file || fwrite(&dump, sizeof dump, 1, file) != 1 || fflush(file)) return 1;
        mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0);
    } else if (argc > 1) {
        char path[64];
        snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
        FILE *map = fopen(path, "w");
        if (!map) return 1;
        fprintf(map, "%lx %zx Sum.run(double)\n", (unsigned long)code, sizeof loop);
        fclose(map);
        printf("%s", path);
    }
    ((double (*)(long, double, double))code)(100000000, 0, 1);
    return 0;
}
