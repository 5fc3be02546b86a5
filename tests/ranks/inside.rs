//! `mpirun rprof run ...`

use libtest_mimic::Trial;
use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;
use rprof::measure::counters::Pmus;
use rprof::profile::Level;
use rprof_process::Privileges;

use crate::support::{Case, succeeds, trial};
use crate::{MPIS, assert_uneven, assert_warns, has_mpi, region, weighted};

/// Runs a task on each CPU in `$CPUS`, with the variables that Slurm gives to a step.
const SRUN: &str = r#"
export SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_TASKS_PER_NODE=2 SLURM_NODEID=0
task=0
for cpu in $CPUS; do
    SLURM_PROCID=$task SLURM_LOCALID=$task taskset -c "$cpu" "$@" &
    task=$((task + 1))
done
wait"#;

pub fn trials() -> Vec<Trial> {
    let of_mpi = |mpi| {
        let name = format!("each rank of {mpi} saves a profile for merge");
        trial(&name, has_mpi(mpi), move |case| launched(case, mpi))
    };
    let privileges = Privileges::of_this_process();
    let has_uncore = weighted::may_count()
        && Pmus::of_this_machine().has("msr")
        && (privileges.may_monitor || privileges.paranoid <= Some(0));
    let mut trials = Vec::from(MPIS.map(of_mpi));
    trials.extend([
        trial("names take the rank and the host", true, names),
        trial(
            "the shell of srun --pty is no rank",
            succeeds(&["script", "--version"]),
            pty_shell,
        ),
        trial("a rank refuses to run twice", true, twice),
        trial(
            "the batch script probes once for bound ranks",
            cpus().len() > 1,
            batch,
        ),
        trial("only a node's first rank runs rprof probe", true, probe),
        trial("a shared cache is divided among ranks", true, shared_cache),
        trial(
            "socket-wide traffic counts once a node",
            has_uncore,
            node_traffic,
        ),
    ]);
    trials
}

fn cpus() -> Vec<usize> {
    let allowed = sched_getaffinity(Pid::from_raw(0)).unwrap();
    let cpus = (0..CpuSet::count()).filter(|&cpu| allowed.is_set(cpu) == Ok(true));
    cpus.collect()
}

/// The variables of a rank on a job's only node.
fn as_rank(rank: u32, size: u32) -> String {
    format!("PMI_RANK={rank} PMI_SIZE={size} MPI_LOCALRANKID={rank} MPI_LOCALNRANKS={size}")
}

fn launched(case: &Case, mpi: &str) {
    case.build_uneven(mpi);
    let command = format!("mpirun.{mpi} -np 2 rprof run $OPTIONS -- ./uneven");
    let ran = case.shell(&command).succeeded();
    // The ranks found each other, so the launcher's descriptors and variables reached them.
    assert!(ran.stdout.contains("rank 0: sum 1") && ran.stdout.contains("rank 1: sum 1"));
    assert_eq!(ran.stderr.lines().count(), 3, "{}", ran.stderr);
    assert!(!case.directory.join("rprof.json").exists());

    let merge = ran.stderr.lines().last().unwrap();
    let merged = case.shell(&format!("{merge} --full")).succeeded();
    let profile = case.profile("rprof.json");
    assert_uneven(&profile, &merged.stdout);
    assert_eq!(region(&profile, "solve").threads, Some(2));
    assert_eq!(
        &profile.machine,
        case.profile("rprof.1.json").node_machine()
    );
}

fn pty_shell(case: &Case) {
    let step = "export SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=8 SLURM_PTY_PORT=1";
    case.stand_in(
        "task",
        "SLURM_TASK_PID=$$ rprof run $OPTIONS -o $1.json -- true; exit",
    );
    // As with Slurm, only the first task has a terminal.
    let tasks = "script -qec './task shell' /dev/null && setsid -w ./task nested";
    case.shell(&format!("{step}; {tasks}")).succeeded();
    assert!(case.profile("shell.json").job.is_none());
    assert_eq!(case.profile("nested.0.json").job.unwrap().size, Some(8));
}

fn names(case: &Case) {
    let (rank, host) = (as_rank(3, 4), rprof::launcher::host());
    let ran = case.shell(&format!(
        "{rank} rprof run $OPTIONS -o 'out/%h/p-%r.json' -- true &&
         {rank} rprof run $OPTIONS -o %h.json -- true &&
         {rank} rprof run $OPTIONS -o /dev/stdout -- true"
    ));
    assert!(ran.succeeded().stdout.starts_with('{'));
    for name in [format!("out/{host}/p-3.json"), format!("{host}.3.json")] {
        let rank = case.profile(&name).job.unwrap().rank.unwrap();
        assert_eq!((rank.number, &rank.host), (3, &host));
    }
}

fn twice(case: &Case) {
    for option in ["--twice", "--backend both"] {
        let ran = case.shell(&format!("{} rprof run {option} -- echo ran", as_rank(0, 2)));
        assert_eq!((ran.status, ran.stdout.as_str()), (Some(2), ""));
        assert!(ran.stderr.contains("cannot run twice"));
    }
}

fn batch(case: &Case) {
    case.stand_in("srun", SRUN);
    let cpus = format!("{} {}", cpus()[0], cpus()[1]);
    let ran = case.shell(&format!(
        "CPUS='{cpus}' TMPDIR=$PWD SLURM_JOB_ID=7 taskset -c {} \"$ROOT/examples/job.sh\" nproc",
        cpus.replace(' ', ",")
    ));
    assert!(
        ran.succeeded().stdout.starts_with("1\n1\n"),
        "a rank lost its binding"
    );

    let [first, second] = ["rprof-7/0.json", "rprof-7/1.json"].map(|name| case.profile(name));
    // No two probes give the same figures.
    assert_eq!(first.node_machine(), second.node_machine());
    let merged = case.profile("rprof-7.json");
    assert_eq!(merged.total.threads, Some(2));
    assert_eq!(merged.machine.conditions.as_ref().unwrap().threads, 2);
    let both = merged.machine.bandwidth_roof("DRAM", 2).unwrap();
    let share = first.machine.bandwidth_roof("DRAM", 1).unwrap();
    assert!((2.0 * share / both - 1.0).abs() < 1e-9);
}

fn probe(case: &Case) {
    let ran = case.shell(&format!("{} rprof probe -o roofs", as_rank(1, 2)));
    assert_eq!(ran.succeeded().stdout, "");
    assert!(!case.directory.join("roofs").exists());
}

fn shared_cache(case: &Case) {
    case.compile("tests/ranks/sweep.c", &[]);
    let missed_share = |ranks| {
        let command = format!("{} rprof run $OPTIONS -- ./sweep", as_rank(0, ranks));
        case.shell(&command).succeeded();
        let profile = case.profile("rprof.0.json");
        let bytes = |level| region(&profile, "sweep").bytes_at(level).unwrap() as f64;
        bytes(Level::Dram) / bytes(Level::L1)
    };
    let (alone, crowded) = (missed_share(1), missed_share(4));
    assert!(alone < 0.5 && crowded > 0.8, "{alone} and {crowded}");
}

/// The TSC stands in for a memory controller.
fn node_traffic(case: &Case) {
    weighted::build(
        case,
        "[[uncore]]\nevents.tsc = \"msr/tsc/\"\nformulas.DRAM = \"64 * tsc\"\n",
    );
    let run = "rprof run --backend counters --events events.toml --machine machine -- ./weighted";
    let (first, second) = (as_rank(0, 2), as_rank(1, 2));
    let command = format!("{first} {run} && {second} {run} && rprof merge rprof.?.json");
    case.shell(&command).succeeded();
    let dram = |name| region(&case.profile(name), "outer").bytes_at(Level::Dram);
    assert_eq!(dram("rprof.1.json"), None);
    assert_eq!(dram("rprof.json"), Some(2 * dram("rprof.0.json").unwrap()));
    assert_warns(&case.profile("rprof.0.json"), "node-traffic", "1/2");
}
