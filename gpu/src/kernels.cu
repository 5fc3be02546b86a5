// Every kernel that rprof runs on a GPU. NVRTC compiles this file at run time.
//
// It is also valid C, so that tests can run it on a CPU, one warp at a time. So warps share
// nothing but atomic additions, and all 32 lanes take part in every shuffle.

#ifdef __CUDACC__
#define KERNEL extern "C" __global__ void
#define HELPER static __device__ __forceinline__
#define UNROLLED _Pragma("unroll")
#endif

#define WARP 32u
#define ALL_LANES 0xffffffffu

typedef unsigned long long Size;

// The same as `Arguments` in cuda/mod.rs. Each kernel says which fields it reads.
struct Arguments {
    const unsigned *starts;
    const unsigned *row_numbers;
    const unsigned *columns;
    const double *values;
    const double *x;
    double *y;
    Size count;
    unsigned rows;
    unsigned cols;
    unsigned width;
};

HELPER Size thread_index(void) { return (Size)blockIdx.x * blockDim.x + threadIdx.x; }

HELPER double add_entry(const struct Arguments *a, Size at, double sum) {
    return fma(__ldg(a->values + at), __ldg(a->x + __ldg(a->columns + at)), sum);
}

// CSR with a thread for each row.
KERNEL csr_scalar(const struct Arguments a) {
    Size row = thread_index();
    if (row >= a.rows)
        return;
    double sum = 0;
    unsigned end = __ldg(a.starts + row + 1);
    for (unsigned at = __ldg(a.starts + row); at < end; at++)
        sum = add_entry(&a, at, sum);
    a.y[row] = sum;
}

// CSR with 2^width threads for each row.
KERNEL csr_vector(const struct Arguments a) {
    Size row = thread_index() >> a.width;
    unsigned group = 1u << a.width, lane = threadIdx.x & (group - 1);
    double sum = 0;
    if (row < a.rows) {
        unsigned end = __ldg(a.starts + row + 1);
        for (unsigned at = __ldg(a.starts + row) + lane; at < end; at += group)
            sum = add_entry(&a, at, sum);
    }
    for (unsigned distance = group / 2; distance > 0; distance /= 2)
        sum += __shfl_down_sync(ALL_LANES, sum, distance);
    if (row < a.rows && lane == 0)
        a.y[row] = sum;
}

// A segmented sum: rows ascend across the warp, and the last lane of each adds their total to y.
HELPER void add_to_rows(double *y, unsigned row, double sum) {
    unsigned lane = threadIdx.x % WARP;
    UNROLLED
    for (unsigned distance = 1; distance < WARP; distance *= 2) {
        double earlier = __shfl_up_sync(ALL_LANES, sum, distance);
        unsigned its_row = __shfl_up_sync(ALL_LANES, row, distance);
        if (lane >= distance && its_row == row)
            sum += earlier;
    }
    unsigned next_row = __shfl_down_sync(ALL_LANES, row, 1);
    if (lane == WARP - 1 || next_row != row)
        atomicAdd(y + row, sum);
}

// The row from `low` to `high` that holds entry `at`. Bisection steps over runs of empty rows.
HELPER unsigned find_row(const unsigned *starts, unsigned low, unsigned high, unsigned at) {
    if (__ldg(starts + low + 1) > at)
        return low;
    while (low < high) {
        unsigned middle = high - (high - low) / 2;
        if (__ldg(starts + middle) <= at)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

// Each warp adds `width` of the `count` entries to y. Lanes keep their sums until one of them
// meets a new row, so a long row costs one atomic addition for each warp.
HELPER void add_share(const struct Arguments *a, int is_csr) {
    Size warp = thread_index() / WARP;
    if (warp * a->width >= a->count)
        return;
    unsigned first = warp * a->width, lane = threadIdx.x % WARP;
    unsigned end = first + a->width < a->count ? first + a->width : a->count;
    unsigned row = is_csr ? __ldg(a->row_numbers + warp) : 0;
    unsigned last_row = is_csr ? __ldg(a->row_numbers + warp + 1) : 0;
    double sum = 0;
    for (unsigned step = first; step < end; step += WARP) {
        // Lanes beyond the end add nothing to the last row.
        int has_entry = step + lane < end;
        unsigned at = has_entry ? step + lane : end - 1;
        double term = has_entry ? add_entry(a, at, 0) : 0;
        unsigned new_row =
            is_csr ? find_row(a->starts, row, last_row, at) : __ldg(a->row_numbers + at);
        if (step != first && __any_sync(ALL_LANES, new_row != row)) {
            add_to_rows(a->y, row, sum);
            sum = 0;
        }
        row = new_row;
        sum += term;
    }
    add_to_rows(a->y, row, sum);
}

// `row_numbers` has the row of each warp's first entry, and then the last row.
KERNEL csr_balanced(const struct Arguments a) { add_share(&a, 1); }

// `row_numbers` has the row of each entry.
KERNEL coo(const struct Arguments a) { add_share(&a, 0); }

// A row's entries are `count` apart. `starts` has each row's length, so padding is never read.
KERNEL ell(const struct Arguments a) {
    Size row = thread_index();
    if (row >= a.rows)
        return;
    double sum = 0;
    unsigned length = __ldg(a.starts + row);
    for (unsigned entry = 0; entry < length; entry++)
        sum = add_entry(&a, row + entry * a.count, sum);
    a.y[row] = sum;
}

// Each warp's rows are padded to their longest. `starts` counts in steps of a warp.
KERNEL sell(const struct Arguments a) {
    Size row = thread_index();
    if (row >= a.rows)
        return;
    double sum = 0;
    unsigned end = __ldg(a.starts + row / WARP + 1);
    for (unsigned step = __ldg(a.starts + row / WARP); step < end; step++)
        sum = add_entry(&a, (Size)step * WARP + row % WARP, sum);
    a.y[row] = sum;
}

// `width` diagonals, `count` values apart. `columns` has each one's column in the first row. Left
// of the matrix it wraps round, so one comparison finds both edges.
KERNEL dia(const struct Arguments a) {
    Size row = thread_index();
    if (row >= a.rows)
        return;
    double sum = 0;
    for (unsigned diagonal = 0; diagonal < a.width; diagonal++) {
        unsigned column = __ldg(a.columns + diagonal) + (unsigned)row;
        double x = column < a.cols ? __ldg(a.x + column) : 0;
        sum = fma(__ldg(a.values + row + diagonal * a.count), x, sum);
    }
    a.y[row] = sum;
}

// The probes. Their results decide a store, so that the compiler keeps the work.

KERNEL nothing(const struct Arguments a) { (void)a; }

// Each thread does `width` times 128 fused multiply-adds, in eight chains.
#define PEAK(name, Real, fused)                                                                    \
    KERNEL name(const struct Arguments a) {                                                        \
        Real factor = (Real)__ldg(a.x), sums[8], total = 0;                                        \
        UNROLLED                                                                                   \
        for (unsigned chain = 0; chain < 8; chain++)                                               \
            sums[chain] = (Real)(threadIdx.x + chain);                                             \
        for (unsigned trip = 0; trip < a.width; trip++) {                                          \
            UNROLLED                                                                               \
            for (unsigned step = 0; step < 128; step++)                                            \
                sums[step % 8] = fused(sums[step % 8], factor, factor);                            \
        }                                                                                          \
        UNROLLED                                                                                   \
        for (unsigned chain = 0; chain < 8; chain++)                                               \
            total += sums[chain];                                                                  \
        if (total < 0)                                                                             \
            *a.y = total;                                                                          \
    }
PEAK(peak_f64, double, fma)
PEAK(peak_f32, float, fmaf)

// Each thread does `width` times four loads of 16 bytes that bypass L1. The grid goes round and
// round the `count` pairs of x, which is a power of two.
KERNEL load(const struct Arguments a) {
    Size at = thread_index(), threads = (Size)gridDim.x * blockDim.x;
    long long bits = 0;
    for (unsigned trip = 0; trip < a.width; trip++) {
        UNROLLED
        for (unsigned step = 0; step < 4; step++, at += threads) {
            // Integers, since some GPUs add doubles more slowly than L2 delivers them.
            longlong2 pair = __ldcg((const longlong2 *)a.x + (at & (a.count - 1)));
            bits ^= pair.x ^ pair.y;
        }
    }
    if (bits == 1)
        *a.y = 1;
}

// Each thread copies one of `count` pairs from x to y.
KERNEL copy(const struct Arguments a) {
    Size at = thread_index();
    if (at < a.count)
        __stcg((longlong2 *)a.y + at, __ldcg((const longlong2 *)a.x + at));
}
