//! What launchers such as `mpirun` and `srun` tell the processes that they start.

mod command;
mod file_name;

use std::ffi::OsStr;

pub use command::{Launch, is_scheduler_launcher, position_in, variables_for_local_ranks};
pub use file_name::FileName;
use nix::unistd::Pid;
use rprof_process::proc;

/// The kind of the warning that some ranks ran where rprof could not follow.
pub const RANKS_UNSEEN: &str = "ranks-unseen";

/// A process's place in a parallel job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    pub rank: u32,
    pub size: Option<u32>,
    /// The same two, among the ranks on its node.
    pub local_rank: Option<u32>,
    pub local_size: Option<u32>,
}

/// The variables for a rank, the size, a local rank and the local size. Slurm's come after these,
/// since ranks inherit them from a daemon that `mpirun` had Slurm start.
#[rustfmt::skip]
const MPI_VARIABLES: [[&str; 4]; 5] = [
    ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"],
    ["MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"],
    ["PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"],
    ["PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"],
    ["PMIX_RANK", "", "", ""],
];

impl Placement {
    pub fn of_this_process() -> Option<Self> {
        Self::in_environment(Pid::this(), &|name| std::env::var(name).ok())
    }

    /// From the environment that the process was started with.
    pub fn of_process(pid: i32) -> Option<Self> {
        let variables = proc::environment(Pid::from_raw(pid))?;
        let variable = |name: &str| Some(variables.get(OsStr::new(name))?.to_str()?.into());
        Self::in_environment(Pid::from_raw(pid), &variable)
    }

    fn in_environment(pid: Pid, variable: &dyn Fn(&str) -> Option<String>) -> Option<Self> {
        // A nested `srun` inherits the variable, but only `--pty` gives its task a terminal.
        let is_in_pty_shell = variable("SLURM_PTY_PORT").is_some() && {
            let task = variable("SLURM_TASK_PID").and_then(|it| it.parse().ok());
            let task = task.map(Pid::from_raw);
            let stat = task.and_then(proc::stat).or_else(|| proc::stat(pid));
            task != Some(pid) && stat.is_some_and(|it| it.tty_nr != 0)
        };
        Self::read(variable, is_in_pty_shell)
    }

    fn read(variable: &dyn Fn(&str) -> Option<String>, is_in_pty_shell: bool) -> Option<Self> {
        let number = |name| variable(name)?.trim().parse().ok();
        let candidates = MPI_VARIABLES
            .iter()
            .filter_map(|[rank, size, local_rank, local_size]| {
                Some(Self {
                    rank: number(rank)?,
                    size: number(size),
                    local_rank: number(local_rank),
                    local_size: number(local_size),
                })
            });
        // Slurm's plug-ins set some of these too, but never a local size.
        let mpi = candidates.min_by_key(|it| it.local_size.is_none());
        let placement = match (mpi, Self::in_slurm_step(variable)) {
            (Some(mpi), slurm) if slurm.is_none_or(|slurm| mpi.is_own_launch(slurm)) => mpi,
            (_, Some(slurm)) if is_in_pty_shell && slurm.rank == 0 => return None,
            (_, slurm) => slurm?.if_parallel()?,
        };
        let local_size = placement.local_size.or(number("PMI_LOCAL_SIZE"));
        Some(Self {
            size: placement.size.filter(|&size| size > placement.rank),
            local_size: local_size.filter(|&size| size > 0),
            ..placement
        })
    }

    fn is_own_launch(self, slurm: Self) -> bool {
        self.local_size.is_some()
            || self.rank != slurm.rank
            || self.size.is_some_and(|size| Some(size) != slurm.size)
    }

    /// A step of one task is how people get a shell on a node, or run a serial program.
    fn if_parallel(self) -> Option<Self> {
        (self.size != Some(1)).then_some(self)
    }

    fn in_slurm_step(variable: &dyn Fn(&str) -> Option<String>) -> Option<Self> {
        // Higher numbers stand for the batch script, `salloc`'s shell and the like.
        const LAST_STEP: u32 = 0xffff_fff0;
        let either = |first, second| variable(first).or_else(|| variable(second));
        let number = |text: Option<String>| text?.trim().parse::<u32>().ok();
        let rank = number(variable("SLURM_PROCID"))?;
        let is_step = match either("SLURM_STEP_ID", "SLURM_STEPID") {
            Some(step) => number(Some(step)).is_some_and(|step| step <= LAST_STEP),
            // A batch script is process 0 of its job too.
            None => rank > 0 || variable("SLURM_JOB_ID").is_none(),
        };
        let tasks = either("SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE");
        let node = number(variable("SLURM_NODEID")).unwrap_or(0);
        is_step.then(|| Self {
            rank,
            size: number(either("SLURM_STEP_NUM_TASKS", "SLURM_NTASKS")),
            local_rank: number(variable("SLURM_LOCALID")),
            local_size: tasks.and_then(|tasks| tasks_on_node(&tasks, node)),
        })
    }

    /// Whether it does what only one rank of a node should. Where that is not known, each does.
    pub fn is_first_on_node(self) -> bool {
        self.local_rank.is_none_or(|rank| rank == 0)
    }
}

/// Reads a list such as `4(x2),3`, which gives 4 tasks to each of the first two nodes.
fn tasks_on_node(list: &str, mut node: u32) -> Option<u32> {
    for entry in list.split(',') {
        let entry = entry.trim_end_matches(')');
        let (tasks, nodes) = entry.split_once("(x").unwrap_or((entry, "1"));
        match node.checked_sub(nodes.parse().ok()?) {
            Some(later) => node = later,
            None => return tasks.parse().ok(),
        }
    }
    None
}

pub fn host() -> String {
    let name = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    match name.trim() {
        "" => "localhost".into(),
        name => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives the rank, the size, the local rank and the local size.
    fn read(environment: &str) -> Option<(u32, [Option<u32>; 3])> {
        read_in(environment, false)
    }

    fn read_in(environment: &str, is_in_pty_shell: bool) -> Option<(u32, [Option<u32>; 3])> {
        let variable = |name: &str| {
            let mut entries = environment.split_whitespace();
            entries.find_map(|entry| Some(entry.strip_prefix(name)?.strip_prefix('=')?.into()))
        };
        let found = Placement::read(&variable, is_in_pty_shell)?;
        Some((found.rank, [found.size, found.local_rank, found.local_size]))
    }

    const STEP: &str = "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=9 SLURM_STEP_NUM_TASKS=11 \
                        SLURM_NODEID=2 SLURM_LOCALID=1 SLURM_STEP_TASKS_PER_NODE=4(x2),3";

    #[test]
    fn slurm_gives_the_tasks_of_this_node_whichever_pmi_it_speaks() {
        for pmi in ["", "PMI_RANK=9 PMI_SIZE=11", "PMIX_RANK=9"] {
            let expected = (9, [11, 1, 3].map(Some));
            assert_eq!(read(&format!("{STEP} {pmi}")), Some(expected));
        }
    }

    #[test]
    fn mpirun_overrides_the_step_that_its_daemon_runs_in() {
        let hydra = "PMI_RANK=9 PMI_SIZE=40 MPI_LOCALRANKID=0 MPI_LOCALNRANKS=2";
        let expected = (9, [40, 0, 2].map(Some));
        assert_eq!(read(&format!("{STEP} {hydra}")), Some(expected));
        let open_mpi = format!("{STEP} OMPI_COMM_WORLD_RANK=20");
        assert_eq!(read(&open_mpi), Some((20, [None; 3])));
    }

    #[test]
    fn a_batch_script_or_a_shell_on_a_node_is_no_rank() {
        for environment in [
            "",
            "PMI_RANK=first",
            "SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=8",
            "SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_STEP_ID=4294967290",
            "SLURM_PROCID=0 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=1 PMI_RANK=0 PMI_SIZE=1",
        ] {
            assert_eq!(read(environment), None, "{environment}");
        }
    }

    #[test]
    fn a_cray_says_how_many_ranks_share_a_node() {
        let pals = "PALS_RANKID=9 PMI_RANK=9 PMI_SIZE=11 PALS_LOCAL_RANKID=1";
        for rest in [STEP, "PMI_LOCAL_SIZE=3"] {
            let expected = (9, [11, 1, 3].map(Some));
            assert_eq!(read(&format!("{pals} {rest}")), Some(expected));
        }
    }

    #[test]
    fn only_what_is_launched_from_a_pty_shell_is_a_rank() {
        let shell = "SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=8";
        for pmi in [
            "",
            "PMIX_RANK=0",
            "PALS_RANKID=0 PMI_SIZE=8 PALS_LOCAL_RANKID=0",
        ] {
            assert_eq!(read_in(&format!("{shell} {pmi}"), true), None);
            let hydra = "PMI_RANK=1 PMI_SIZE=8 MPI_LOCALRANKID=1 MPI_LOCALNRANKS=8";
            let found = read_in(&format!("{hydra} {shell} {pmi}"), true);
            assert_eq!(found, Some((1, [8, 1, 8].map(Some))));
        }
    }

    #[test]
    fn impossible_sizes_are_unknown() {
        let found = read("PMI_RANK=4 PMI_SIZE=4 MPI_LOCALNRANKS=0");
        assert_eq!(found, Some((4, [None; 3])));
        assert_eq!(tasks_on_node("4(x2)", 2), None);
    }
}
