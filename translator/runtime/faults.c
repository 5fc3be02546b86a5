/* Faults that come when rprof has died. This is a part of runtime.c.
 *
 * A JVM or a Go program looks up where a fault happened, and crashes if that is in the code cache.
 * With rprof gone, nobody takes the thread out first. So the kernel is given a stub in place of each
 * handler of a fault, and the stub does.
 */

enum { SIGILL = 4, SIGBUS = 7, SIGFPE = 8, SIGSEGV = 11, SIG_IGN = 1 };

typedef struct {
    u64 handler, flags, restorer, mask;
} Action;

static int is_fault(u32 signal) { return signal == SIGILL || signal == SIGBUS || signal == SIGFPE || signal == SIGSEGV; }

static int is_stub(Control *control, u64 handler) { return handler - control->stubs_start < control->stubs_bytes; }

static COLD void wrap_handler(Thread *thread, u32 signal) {
    Action action;
    if (!is_fault(signal) || syscall6(SYS_rt_sigaction, signal, 0, (u64)&action, 8, 0, 0)) return;
    if (action.handler <= SIG_IGN || is_stub(control_of(thread), action.handler)) return;
    action.handler = ask(thread, REQUEST_STUB, action.handler, 0);
    if (action.handler) syscall6(SYS_rt_sigaction, signal, (u64)&action, 0, 8, 0, 0);
}

/* For the handlers of a process that has forked, or that ran natively. */
static COLD void wrap_inherited_handlers(Thread *thread) {
    if (__atomic_exchange_n(&control_of(thread)->has_seen_handlers, 1, __ATOMIC_RELAXED)) return;
    for (u32 signal = SIGILL; signal <= SIGSEGV; signal++) wrap_handler(thread, signal);
}

static COLD i64 change_fault_action(Thread *thread, u32 signal, u64 action, Action *former, u64 mask_bytes) {
    i64 error = syscall6(SYS_rt_sigaction, signal, action, (u64)former, mask_bytes, 0, 0);
    if (error) return error;
    /* A stub has its handler just before it. */
    if (former && is_stub(control_of(thread), former->handler)) former->handler = ((u64 *)former->handler)[-1];
    if (action) wrap_handler(thread, signal);
    return 0;
}

/* Makes the context that of the guest's own instruction. The thread goes on natively. */
ENTRY void restore_fault(u32 signal, u64 *info, u64 *context, Control *control) {
    enum { SI_ADDR = 2, REGISTERS = 5, REG_RCX = 14, REG_RIP = 16 };
    u64 *registers = context + REGISTERS, rip = registers[REG_RIP], saved;
    FaultPoint *points = (FaultPoint *)control->fault_points;
    for (u64 at = control->fault_point_count; at--;) {
        if (points[at].code != rip) continue;
        u64 guest = points[at].guest, scratch = guest >> FAULT_SCRATCH_SHIFT;
        if (scratch) {
            __asm__ volatile("mov %%gs:%c1, %0" : "=r"(saved) : "i"(__builtin_offsetof(CounterArray, scratch)));
            registers[scratch - 1] = saved;
        }
        if (guest >> FAULT_RCX_SHIFT & 1) {
            __asm__ volatile("mov %%gs:%c1, %0" : "=r"(saved) : "i"(__builtin_offsetof(CounterArray, rcx)));
            registers[REG_RCX] = saved;
        }
        registers[REG_RIP] = guest & ((1ul << FAULT_RCX_SHIFT) - 1);
        if ((signal == SIGILL || signal == SIGFPE) && info[SI_ADDR] == rip) info[SI_ADDR] = registers[REG_RIP];
        return;
    }
}
