/* ITT's tasks, with pause and resume. */
#include <ittnotify.h>

#include "work.h"

static __itt_domain *domain;

static void begin(__itt_domain *in, const char *name) {
    __itt_task_begin(in, __itt_null, __itt_null, __itt_string_handle_create(name));
}

static void task(const char *name, long flops) {
    begin(domain, name);
    work(flops);
    __itt_task_end(domain);
}

static void *worker(void *unused) {
    work(1);
    task("inner", 200);
    return unused;
}

static void *resumer(void *unused) {
    __itt_resume();
    return unused;
}

int main(void) {
    domain = __itt_domain_create("app");
    __itt_domain *runtime = __itt_domain_create("tbb");
    begin(domain, "outer");
    for (int call = 0; call < 3; call++) task("inner", 10);
    on_another_thread(worker);
    __itt_task_begin_fn(domain, __itt_null, __itt_null, (void *)worker);
    __itt_task_end(domain);
    begin(runtime, "of the runtime");
    __itt_task_end(runtime);

    __itt_pause();
    task("paused", 1000);
    on_another_thread(worker);
    __itt_resume();
    work(4);
    on_another_thread(worker);
    __itt_task_end(domain);

    __itt_id first = __itt_id_make(&domain, 1), second = __itt_id_make(&domain, 2);
    __itt_task_begin_overlapped(domain, first, __itt_null, __itt_string_handle_create("first"));
    work(1);
    __itt_task_begin_overlapped(domain, second, __itt_null, __itt_string_handle_create("second"));
    work(10);
    __itt_task_end_overlapped(domain, first);
    work(100);
    __itt_task_end_overlapped(domain, second);

    __itt_pause();
    on_another_thread(resumer);
    work(7);
    __itt_detach();
    __itt_resume();
    task("detached", 50);
    return 0;
}
