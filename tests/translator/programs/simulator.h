/* Every set of the caches in tests/support/machine.json: LRU, write-allocate, and write-back on
 * eviction. It shares no code or shortcut with rprof's model. */
#pragma once

enum { LEVELS = 3, LINE = 64, MAX_WAYS = 16, MAX_SETS = 8192 };

typedef struct {
    uint64_t line, last_used;
    int dirty;
} Way;

static const struct {
    int sets, ways;
} SHAPES[LEVELS] = {{64, 8}, {512, 16}, {8192, 16}};
static Way caches[LEVELS][MAX_SETS][MAX_WAYS];
/* Between each level and the next one out. */
static uint64_t traffic[LEVELS], now;

static void use_line(int level, uint64_t line, int stores, int needs_data);

static void write_back(int level, Way *way) {
    if (!way->dirty) return;
    way->dirty = 0;
    traffic[level] += LINE;
    use_line(level + 1, way->line, 1, 0);
}

static void use_line(int level, uint64_t line, int stores, int needs_data) {
    if (level == LEVELS) return;
    Way *set = caches[level][line % SHAPES[level].sets], *way = set;
    for (int i = 0; i < SHAPES[level].ways && way->line != line; i++)
        if (set[i].line == line || set[i].last_used < way->last_used) way = &set[i];
    if (way->line != line) {
        write_back(level, way);
        way->line = line;
        if (needs_data) {
            traffic[level] += LINE;
            use_line(level + 1, line, 0, 1);
        }
    }
    way->dirty |= stores;
    way->last_used = ++now;
}

/* Each page gets a random frame when it is first touched. */
static void simulate(const void *address, int stores) {
    enum { MAX_PAGES = 1 << 16 };
    static uint64_t frames[MAX_PAGES];
    uint64_t *frame = &frames[(uintptr_t)address / PAGE % MAX_PAGES];
    if (!*frame) *frame = (uint64_t)random() << 20 ^ random();
    use_line(0, (*frame * PAGE + (uintptr_t)address % PAGE) / LINE, stores, 1);
}

static void print_traffic(void) {
    for (int level = 0; level < LEVELS; level++) {
        for (int set = 0; set < SHAPES[level].sets; set++)
            for (int way = 0; way < SHAPES[level].ways; way++) write_back(level, &caches[level][set][way]);
        printf("%lu\n", traffic[level]);
    }
}
