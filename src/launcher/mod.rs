//! What launchers such as `mpirun` and `srun` tell the processes that they start.

mod command;
mod file_name;

use std::collections::HashMap;

pub use command::{Launch, is_scheduler_launcher};
pub use file_name::FileName;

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
        Self::read(&|name| std::env::var(name).ok())
    }

    /// From the environment that the process was started with.
    pub fn of_process(pid: i32) -> Option<Self> {
        let bytes = std::fs::read(format!("/proc/{pid}/environ")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let variables: HashMap<_, _> = text
            .split('\0')
            .filter_map(|entry| entry.split_once('='))
            .collect();
        Self::read(&|name| variables.get(name).map(|value| value.to_string()))
    }

    fn read(variable: &dyn Fn(&str) -> Option<String>) -> Option<Self> {
        let number = |name| variable(name)?.trim().parse().ok();
        let mpi = MPI_VARIABLES
            .iter()
            .find_map(|[rank, size, local_rank, local_size]| {
                Some(Self {
                    rank: number(rank)?,
                    size: number(size),
                    local_rank: number(local_rank),
                    local_size: number(local_size),
                })
            });
        let placement = match (mpi, Self::in_slurm_step(variable)) {
            // Slurm's own PMI says nothing of the node.
            (Some(mpi), Some(slurm)) if !mpi.is_own_launch(slurm) => slurm.if_parallel(),
            (Some(mpi), _) => Some(mpi),
            (None, slurm) => slurm?.if_parallel(),
        }?;
        Some(Self {
            size: placement.size.filter(|&size| size > placement.rank),
            local_size: placement.local_size.filter(|&size| size > 0),
            ..placement
        })
    }

    fn is_own_launch(self, slurm: Self) -> bool {
        self.local_rank.is_some()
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
        let found = Placement::read(&|name| {
            let mut entries = environment.split_whitespace();
            entries.find_map(|entry| Some(entry.strip_prefix(name)?.strip_prefix('=')?.into()))
        })?;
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
    fn impossible_sizes_are_unknown() {
        let found = read("PMI_RANK=4 PMI_SIZE=4 MPI_LOCALNRANKS=0");
        assert_eq!(found, Some((4, [None; 3])));
        assert_eq!(tasks_on_node("4(x2)", 2), None);
    }
}
