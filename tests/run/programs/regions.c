/* regions SCENE: arranges regions in one way. Amounts of work are powers of ten where the digits of
 * a region's count should show which parts it covered. */
#include <fcntl.h>

#include "common.h"

static void nesting(void) {
    work(1);
    rprof_begin("outer");
    work(10);
    for (int i = 0; i < 3; i++) work_in("inner", 100);
    rprof_end("outer");
    work_in("inner", 1000);
}

static void descend(int depth) {
    rprof_begin(depth % 2 ? "odd" : "even");
    work(1);
    if (depth > 1) descend(depth - 1);
    rprof_end(depth % 2 ? "odd" : "even");
}

static void recursion(void) { descend(1000); }

static void overlap(void) {
    rprof_begin("first");
    work(1);
    rprof_begin("second");
    work(10);
    rprof_end("first");
    work(100);
    rprof_end("second");
    work(1000);
}

static pthread_barrier_t together;

static void *worker(void *unused) {
    pthread_barrier_wait(&together);
    for (int i = 0; i < 1000; i++) work_in("task", 100);
    work(10);
    return unused;
}

static void threads(void) {
    pthread_t workers[4];
    pthread_barrier_init(&together, NULL, 4);
    rprof_begin("all");
    for (int i = 0; i < 4; i++) workers[i] = start(worker);
    for (int i = 0; i < 4; i++) join(workers[i]);
    rprof_end("all");
}

static void *short_task(void *unused) {
    work_in("task", 10);
    return unused;
}

static void same_name(void) {
    rprof_begin("task");
    work(1);
    join(start(short_task));
    rprof_end("task");
}

static void thread_churn(void) {
    for (int i = 0; i < 300; i++) join(start(short_task));
}

/* Both threads work while both regions are open. */
static void meet(const char *region, long flops) {
    rprof_begin(region);
    pthread_barrier_wait(&together);
    work(flops);
    pthread_barrier_wait(&together);
    rprof_end(region);
}

static void *meet_main(void *unused) {
    meet("worker", 10);
    return unused;
}

static void scope(void) {
    pthread_barrier_init(&together, NULL, 2);
    pthread_t other = start(meet_main);
    meet("main", 1);
    join(other);
}

static void *open_late(void *unused) {
    work(100000);
    pthread_barrier_wait(&together);
    pthread_barrier_wait(&together);
    work_in("task", 10);
    work(1000000);
    return unused;
}

static void *never_open(void *unused) {
    work(100);
    return unused;
}

/* One thread opens the main thread's region too, long after it has worked beside it. Those before
 * and after it, which take the same place in rprof, do not. */
static void opened_by_all(void) {
    pthread_barrier_init(&together, NULL, 2);
    rprof_begin("outer");
    rprof_begin("task");
    work(1);
    join(start(never_open));
    pthread_t other = start(open_late);
    pthread_barrier_wait(&together);
    usleep(100000);
    pthread_barrier_wait(&together);
    join(other);
    join(start(never_open));
    rprof_end("task");
    rprof_end("outer");
}

static void one_task(void) { work_in("task", 100); }

static void processes(void) {
    rprof_begin("parent");
    work_in("task", 1);
    pid_t child = fork();
    if (!child) {
        work_in("task", 10);
        work(1000);
        execl("/proc/self/exe", "regions", "one_task", (char *)NULL);
        abort();
    }
    reap(child);
    rprof_end("parent");
}

static void in_kernel(void) {
    static char buffer[1 << 20];
    int zeroes = open("/dev/zero", O_RDONLY);
    rprof_begin("zeroes");
    for (clock_t began = clock(); clock() - began < CLOCKS_PER_SEC / 4;) CHECK(read(zeroes, buffer, sizeof buffer) > 0);
    rprof_end("zeroes");
}

static void stray_end(void) {
    rprof_begin("good");
    work(1);
    for (int i = 0; i < 3; i++) rprof_end("stray");
    work(10);
    rprof_end("good");
}

static void left_open(void) {
    rprof_begin("good");
    work(1);
    rprof_begin("open");
    work(10);
    rprof_end("good");
    work(100);
}

static void *abandon(void *unused) {
    rprof_begin("open");
    work(10);
    return unused;
}

static void left_open_by_thread(void) {
    join(start(abandon));
    work_in("good", 200000000);
}

static void names(void) {
    static char name[4097];
    work_in("r\xc3\xa9sum\xc3\xa9 \xe8\xa1\x8c\xe5\x88\x97 \"\\\n\x1b[2J", 1);
    work_in("", 2);
    work_in("total", 3);
    work_in("\xfe", 4);
    work_in("\xff", 5);
    /* One buffer holds different names in turn. */
    memset(name, 'x', 4096);
    work_in(name, 6);
    name[4095] = 'y';
    work_in(name, 7);
    name[1] = 0;
    work_in(name, 8);
}

static void long_names(void) {
    static char name[5000];
    memset(name, 'x', 4096);
    work_in(name, 1);
    name[4096] = 'y';
    work_in(name, 10);
}

static const char *numbered(int number) {
    static char name[16];
    snprintf(name, sizeof name, "r%d", number);
    return name;
}

static void too_deep(void) {
    for (int i = 0; i < 130; i++) rprof_begin(numbered(i)), work(1);
    for (int i = 130; i--;) rprof_end(numbered(i));
    work_in("after", 7);
}

static void too_many(void) {
    for (int i = 0; i < 4100; i++) work_in(numbered(i), 3);
}

static void too_many_orders(void) {
    for (int outer = 0; outer < 130; outer++) {
        rprof_begin(numbered(outer));
        for (int inner = 0; inner < 130; inner++) work_in(numbered(1000 + inner), 1);
        rprof_end(numbered(outer));
    }
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
#define SCENE(name) \
    if (!strcmp(argv[1], #name)) return name(), 0;
    SCENE(nesting) SCENE(recursion) SCENE(overlap) SCENE(threads) SCENE(same_name) SCENE(thread_churn)
    SCENE(scope) SCENE(one_task) SCENE(processes) SCENE(stray_end) SCENE(left_open)
    SCENE(left_open_by_thread) SCENE(names) SCENE(long_names) SCENE(too_deep) SCENE(too_many)
    SCENE(too_many_orders) SCENE(in_kernel) SCENE(opened_by_all)
    return 2;
}
