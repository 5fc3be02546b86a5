//! The applications: how each is built and run. Each command runs in a directory of its own.

pub const INPUTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/apps/inputs");
pub const TEST_INPUTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/translator/real");
pub const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/data/apps");

/// Every library takes its AVX2 code, so the reference holds on any CPU that has AVX2. Idle threads
/// sleep, since how long they would spin depends on the speed of the run.
pub const ENVIRONMENT: [(&str, &str); 7] = [
    (
        "GLIBC_TUNABLES",
        "glibc.cpu.hwcaps=-AVX512F,-AVX512VL:glibc.cpu.x86_non_temporal_threshold=0x1800000",
    ),
    (
        "NPY_DISABLE_CPU_FEATURES",
        "AVX512F AVX512CD AVX512_SKX AVX512_CLX AVX512_CNL AVX512_ICL",
    ),
    ("OPENBLAS_CORETYPE", "Haswell"),
    ("OPENBLAS_THREAD_TIMEOUT", "4"),
    ("OMP_WAIT_POLICY", "passive"),
    ("OMPI_MCA_ess_singleton_isolated", "1"),
    ("GMX_MAXBACKUP", "-1"),
];

pub struct Application {
    pub name: &'static str,
    /// Shell scripts, which see `$THREADS`, `$SIZE` and the three directories above. The first runs once.
    pub build: &'static str,
    pub inputs: &'static str,
    /// Split at spaces, with `$THREADS`, `$SIZE` and `$INPUTS` filled in.
    pub command: &'static str,
    /// For one thread and for two, so that each takes over 5 s on a 3 GHz server core.
    pub sizes: [u32; 2],
    /// Where the size is a number of like steps, runs of so many are simulated in full for the
    /// reference: a longer one, and perhaps a shorter.
    pub reference_steps: &'static [u32],
}

pub const APPLICATIONS: [Application; 7] = [
    Application {
        name: "lulesh",
        build: "tar xf $SOURCES/lulesh.tar.gz
            g++ -O3 -g -march=x86-64-v3 -fopenmp -DUSE_MPI=0 lulesh/lulesh*.cc -o app",
        inputs: "",
        command: "./app -q -s 45 -i $SIZE",
        sizes: [70, 100],
        reference_steps: &[10, 2],
    },
    Application {
        name: "cloverleaf",
        // The source is serial, so the compiler shares its loops out.
        build: "tar xf $SOURCES/cloverleaf.tar.gz
            make -C cloverleaf COMPILER=GNU CFLAGS=-c FLAGS=\"-O3 -g -march=x86-64-v3 -ftree-parallelize-loops=$THREADS\"
            cp cloverleaf/clover_leaf .",
        inputs: "sed s/STEPS/$SIZE/ $INPUTS/clover.in >clover.in",
        command: "./clover_leaf",
        sizes: [70, 110],
        reference_steps: &[10, 2],
    },
    Application {
        name: "gromacs",
        build: "cp $TEST_INPUTS/water.top topol.top
            gmx solvate -cs spc216.gro -box 6 -o conf.gro -p topol.top
            gmx grompp -f $TEST_INPUTS/water.mdp",
        inputs: "",
        command: "gmx mdrun -ntmpi 1 -ntomp $THREADS -reprod -pin off -nsteps $SIZE",
        sizes: [300, 600],
        reference_steps: &[40, 10],
    },
    Application {
        name: "hpcc",
        build: "",
        inputs: "sed -e \"s/^200 /$SIZE /\" -e 's/^40 /128 /' $TEST_INPUTS/hpccinf.txt >hpccinf.txt",
        command: "hpcc",
        sizes: [2000, 2000],
        reference_steps: &[],
    },
    Application {
        name: "scipy",
        build: "",
        inputs: "",
        command: "/usr/bin/python3 $INPUTS/solver.py $SIZE",
        sizes: [200, 200],
        reference_steps: &[36, 3],
    },
    Application {
        name: "povray",
        build: "",
        inputs: "cp $INPUTS/spheres.pov .",
        command: "povray -D -F +WT$THREADS +W300 +H300 +KFF$SIZE spheres.pov",
        sizes: [3, 5],
        reference_steps: &[1],
    },
    Application {
        name: "xtb",
        // The molecule is a drop of water.
        build: "",
        inputs: "gmx solvate -cs spc216.gro -box 1.$SIZE -o drop.gro
            sed '1d;$d' drop.gro | awk 'NR == 1 { print $1 \"\\n\" }
                NR > 1 { print substr($2, 1, 1), 10 * $4, 10 * $5, 10 * $6 }' >drop.xyz",
        command: "xtb drop.xyz --grad --norestart -P $THREADS",
        sizes: [62, 66],
        reference_steps: &[],
    },
];
