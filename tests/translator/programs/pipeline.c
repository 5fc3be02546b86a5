/* A shell runs three copies of this program in a pipeline. Each adds one to a number. */
#include "check.h"

int main(int count, char **arguments) {
    int number;
    work(1000);
    if (count > 1) return scanf("%d", &number) != 1 || printf("%d\n", number + 1) < 0;
    CHECK(setenv("STAGE", arguments[0], 1) == 0);
    FILE *output = popen("echo 4 | \"$STAGE\" 1 | \"$STAGE\" 2 | (\"$STAGE\" 3)", "r");
    CHECK(output && fscanf(output, "%d", &number) == 1 && number == 7 && pclose(output) == 0);
}
