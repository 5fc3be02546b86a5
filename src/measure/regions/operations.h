/* What the hook can be asked to do. rprof.h fixes the first four, and the rest are rprof's own. */
#pragma once

enum { BEGIN = 1, END = 2, EXIT = 3, JOIN = 4, RESET = 5, OPERATION_MASK = 15 };

/* Flags for BEGIN and END. */
enum {
    /* Even on the main thread, the region covers that thread alone. */
    OWN_THREAD = 16,
    /* It covers every thread, and any of them may end it. */
    WHOLE_PROCESS = 32,
    /* A begin is not a new call, and an end without a begin is no mistake. */
    QUIETLY = 64,
};
