//! `rprof run -- mpirun ...`

use libtest_mimic::Trial;

use crate::support::{Case, trial};
use crate::{MPIS, assert_uneven, assert_warns, has_mpi, ranks_of, region, weighted};

/// Starts rank 0 here, and hands rank 1 to a remote shell that goes nowhere.
const HALF_REMOTE: &str = "PMI_RANK=0 PMI_SIZE=2 \"${@: -1}\"; ssh node2 \"${@: -1}\"";
const ALL_LOCAL: &str = "for rank in 0 1; do PMI_RANK=$rank PMI_SIZE=2 \"$@\" || exit; done";

pub fn trials() -> Vec<Trial> {
    let of_mpi = |mpi| {
        let name = format!("local ranks of {mpi} are given merged and by rank");
        trial(&name, has_mpi(mpi), move |case| local_ranks(case, mpi))
    };
    let mut trials = Vec::from(MPIS.map(of_mpi));
    trials.extend([
        trial(
            "mpich keeps its ranks local in a one-node Slurm job",
            has_mpi("mpich"),
            hydra_in_slurm,
        ),
        trial("srun as the program gives the right form", true, srun),
        trial("srun inside a script is noticed", true, srun_in_script),
        trial("other hosts are warned of before the run", true, hosts),
        trial("ranks that went elsewhere are counted", true, elsewhere),
        trial("two runs give work and native time by rank", true, twice),
        trial(
            "a slow rank shows in native times",
            has_mpi("mpich"),
            native_imbalance,
        ),
        trial(
            "counters say that they do not split ranks",
            weighted::may_count(),
            counters,
        ),
    ]);
    trials
}

fn local_ranks(case: &Case, mpi: &str) {
    case.build_uneven(mpi);
    let command = format!("rprof run $OPTIONS --full -- mpirun.{mpi} -np 2 ./uneven");
    let ran = case.shell(&command).succeeded();
    assert!(ran.stdout.contains("rank 1: sum 1"));
    assert!(!ran.stderr.contains("ranks-unseen"), "{}", ran.stderr);
    assert_uneven(&case.profile("rprof.json"), &ran.stderr);
}

fn hydra_in_slurm(case: &Case) {
    case.build_uneven("mpich");
    case.stand_in("srun", "echo 'a daemon would start these' >&2; exit 1");
    let job = "export SLURM_JOBID=7 SLURM_JOB_NUM_NODES=1 SLURM_NNODES=1 SLURM_TASKS_PER_NODE=2 \
               HYDRA_BOOTSTRAP=slurm HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher";
    let on = |node: &str, command: &str| {
        let nodes = format!("SLURM_NODELIST={node} SLURM_JOB_NODELIST={node}");
        case.shell(&format!(
            "{job} {nodes}; rprof run $OPTIONS --full -- {command}"
        ))
    };
    let ran = on("localhost", "mpirun.mpich -np 2 ./uneven").succeeded();
    assert_uneven(&case.profile("rprof.json"), &ran.stderr);

    case.stand_in("mpiexec", "echo $HYDRA_BOOTSTRAP");
    let ran = on("node7", "mpiexec ./uneven");
    assert!(ran.stdout == "slurm\n" && ran.stderr.contains("ranks on node7"));
}

fn srun(case: &Case) {
    case.stand_in("srun", "echo launched >&2");
    case.stand_in("app", "");
    let ran = case.shell("rprof run --machine machine -- srun -p test -n4 ./app 'a b'");
    let form = "\n  srun -p test -n4 rprof run --machine machine -- ./app 'a b'\nlaunched";
    assert!(ran.succeeded().stderr.contains(form));
    assert_warns(
        &case.profile("rprof.json"),
        "ranks-unseen",
        "only srun itself",
    );
    let ran = case.shell("rprof run --backend both --machine machine -- srun ./app");
    let form = "  srun rprof run --machine machine -- ./app";
    assert!(ran.stderr.contains(form), "{}", ran.stderr);
}

fn srun_in_script(case: &Case) {
    case.stand_in("srun", "sleep 0.1");
    case.stand_in("job", "srun ./app");
    case.shell("rprof run $OPTIONS -- ./job").succeeded();
    assert_warns(
        &case.profile("rprof.json"),
        "ranks-unseen",
        "srun OPTIONS rprof run",
    );
}

fn hosts(case: &Case) {
    case.stand_in("mpirun", "echo launched >&2");
    let ran = case.shell(
        "printf '# ours\\r\\nlocalhost slots=2\\r\\nnode2:4\\r\\n' >hosts
         rprof run $OPTIONS -- mpirun --hostfile hosts true",
    );
    let stderr = ran.succeeded().stderr;
    let (before, _) = stderr.split_once("launched").unwrap();
    assert!(before.contains("such as node2"), "{stderr}");
    assert!(before.contains("mpirun --hostfile hosts rprof run"));
}

fn elsewhere(case: &Case) {
    case.stand_in("mpirun", HALF_REMOTE);
    case.stand_in("ssh", "");
    case.stand_in("app", "sleep 0.1");
    case.shell("rprof run $OPTIONS -- mpirun -np 2 ./app")
        .succeeded();
    let profile = case.profile("rprof.json");
    assert!(profile.partial);
    assert_warns(&profile, "ranks-unseen", "only 1 of the 2 ranks");
    assert_warns(&profile, "ranks-unseen", "mpirun -np 2 rprof run");
}

fn twice(case: &Case) {
    case.stand_in("mpirun", ALL_LOCAL);
    weighted::build(case, "");
    case.shell("rprof run $OPTIONS --twice -- mpirun ./weighted")
        .succeeded();
    let profile = case.profile("rprof.json");
    let ranks = ranks_of(&profile, "scalar");
    assert_eq!(ranks.flops.map(|flops| flops.max), Some(1000.0));
    // The ranks ran one after the other, so their times add up to the region's.
    let whole = region(&profile, "scalar").seconds.value().unwrap();
    let parts: f64 = ranks.each.iter().map(|it| it.seconds.unwrap()).sum();
    assert!((parts / whole - 1.0).abs() < 1e-6, "{parts} of {whole}");
}

fn native_imbalance(case: &Case) {
    case.build_uneven("mpich");
    case.shell("rprof run $OPTIONS --twice -- mpirun.mpich -np 2 ./uneven")
        .succeeded();
    let profile = case.profile("rprof.json");
    // Only rank 1 sleeps, for 0.2 s.
    let naps = ranks_of(&profile, "nap");
    assert!(
        naps.each[0].seconds < Some(0.05) && naps.each[1].seconds > Some(0.19),
        "{naps:?}"
    );
    assert_eq!(naps.seconds.map(|it| it.max_rank), Some(1));
    let lives = profile.total.ranks.unwrap().seconds.unwrap();
    assert!(
        lives.min > 0.19 && Some(lives.max) <= profile.total.seconds.value(),
        "{lives:?}"
    );
}

fn counters(case: &Case) {
    case.stand_in("mpirun", ALL_LOCAL);
    weighted::build(case, "");
    let options = "--backend counters --events events.toml --machine machine";
    case.shell(&format!("rprof run {options} -- mpirun ./weighted"))
        .succeeded();
    let profile = case.profile("rprof.json");
    assert_eq!(region(&profile, "scalar").flops.value(), Some(2000));
    assert_warns(&profile, "ranks-not-split", "mpirun rprof run");
}
