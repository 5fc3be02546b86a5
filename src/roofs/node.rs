//! Lets the ranks on a node take turns at measuring it, so that one measures for all.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::time::Duration;

use anyhow::Result;
use nix::fcntl::{Flock, FlockArg};
use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::{Pid, getppid};
use rprof_probes::{Machine, allowed_cpus, confine_to};
use serde::{Deserialize, Serialize};

use crate::launcher::{Placement, host};
use crate::profile::Warning;

/// How far apart a launcher may start the ranks of one node.
const HAND_OVER_TIME: Duration = Duration::from_secs(60);

/// While it lives, the node's other ranks wait, and this thread may use their CPUs too.
pub struct Turn {
    file: io::Result<Flock<File>>,
    launcher: Pid,
    own_cpus: Option<Vec<u32>>,
}

/// The cache of roofs cannot serve for this: a node may not be able to write to it.
#[derive(Serialize, Deserialize)]
struct NodeRoofsFile {
    launcher: i32,
    roofs: (Machine, Vec<Warning>),
}

impl Turn {
    pub fn wait_for(placement: Placement) -> Self {
        let (file, launcher) = (lock(), launcher_of(placement));
        let own_cpus = allowed_cpus().ok();
        let job_cpus = slurm_cpus(placement).or_else(|| cpus_of(launcher));
        if let Some((own, job)) = own_cpus.clone().zip(job_cpus) {
            // If this fails the roofs are for too few CPUs, which a warning says.
            let _ = confine_to(&[own, job].concat());
        }
        Self {
            file,
            launcher,
            own_cpus,
        }
    }

    /// The roofs that an earlier rank found, or else those from `find`.
    pub fn roofs(
        &self,
        find: impl FnOnce() -> Result<(Machine, Vec<Warning>)>,
    ) -> Result<(Machine, Vec<Warning>)> {
        let (file, launcher): (&File, _) = match &self.file {
            Ok(file) => (file, self.launcher.as_raw()),
            Err(error) => {
                let (machine, mut warnings) = find()?;
                warnings.push(uncoordinated(error));
                return Ok((machine, warnings));
            }
        };
        if let Some(earlier) = recent(file).filter(|earlier| earlier.launcher == launcher) {
            return Ok(earlier.roofs);
        }
        let mut own = NodeRoofsFile {
            launcher,
            roofs: find()?,
        };
        let json = serde_json::to_vec(&own)?;
        if let Err(error) = file.set_len(0).and_then(|()| file.write_all_at(&json, 0)) {
            own.roofs.1.push(uncoordinated(&error));
        }
        Ok(own.roofs)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if let Some(cpus) = &self.own_cpus {
            // It was allowed a moment ago.
            let _ = confine_to(cpus);
        }
    }
}

/// The temporary directory is local to a node and can be locked, which a home often is not.
fn lock() -> io::Result<Flock<File>> {
    let user = std::fs::metadata("/proc/self")?.uid();
    let path = std::env::temp_dir().join(format!("rprof-{user}-{}.roofs", host()));
    let file = OpenOptions::new()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .mode(0o600)
        .custom_flags(libc::O_NOFOLLOW)
        .open(path)?;
    let found = file.metadata()?;
    if found.uid() != user || !found.is_file() || found.nlink() != 1 {
        return Err(io::Error::other("another's file has its name"));
    }
    Ok(Flock::lock(file, FlockArg::LockExclusive).map_err(|(_, errno)| errno)?)
}

fn recent(mut file: &File) -> Option<NodeRoofsFile> {
    let age = file.metadata().ok()?.modified().ok()?.elapsed();
    let mut json = Vec::new();
    file.rewind()
        .and_then(|()| file.read_to_end(&mut json))
        .ok()?;
    let is_recent = age.unwrap_or_default() < HAND_OVER_TIME;
    is_recent.then(|| serde_json::from_slice(&json).ok())?
}

fn uncoordinated(error: &io::Error) -> Warning {
    Warning {
        kind: "roofs-uncoordinated".into(),
        message: format!(
            "The ranks of this node could not share a file in {}: {error}. They may have probed \
             against each other, which lowers the roofs. Set TMPDIR to a local directory.",
            std::env::temp_dir().display()
        ),
    }
}

/// The nearest ancestor that is not part of this rank, as a wrapper script would be.
fn launcher_of(placement: Placement) -> Pid {
    let parent_of = |pid: &i32| Some(rprof_process::proc::status(pid)?.ppid);
    let mut ancestors = std::iter::successors(Some(getppid().as_raw()), parent_of);
    let outside = ancestors.find(|&pid| Placement::of_process(pid) != Some(placement));
    outside.map_or_else(getppid, Pid::from_raw)
}

/// Slurm's daemon may run on CPUs of other jobs, but it lists the mask of each task on the node.
fn slurm_cpus(placement: Placement) -> Option<Vec<u32>> {
    let variable = |name| std::env::var(name).ok();
    let is_own_step = variable("SLURM_PROCID")?.parse() == Ok(placement.rank);
    let are_masks = variable("SLURM_CPU_BIND_TYPE")?.starts_with("mask_cpu");
    let masks = variable("SLURM_CPU_BIND_LIST").filter(|_| is_own_step && are_masks)?;
    Some(masks.split(',').flat_map(cpus_in_mask).collect())
}

fn cpus_in_mask(mask: &str) -> impl Iterator<Item = u32> {
    let digits = mask.chars().rev().map_while(|digit| digit.to_digit(16));
    (0..).zip(digits).flat_map(|(place, digit)| {
        let bits = (0..4).filter(move |bit| digit >> bit & 1 == 1);
        bits.map(move |bit| 4 * place + bit)
    })
}

fn cpus_of(process: Pid) -> Option<Vec<u32>> {
    let set = sched_getaffinity(process).ok()?;
    let cpus = (0..CpuSet::count()).filter(|&cpu| set.is_set(cpu) == Ok(true));
    Some(cpus.map(|cpu| cpu as u32).collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_mask_may_be_longer_than_a_word() {
        let cpus: Vec<_> = super::cpus_in_mask("0x1000000000000000A").collect();
        assert_eq!(cpus, [1, 3, 64]);
    }
}
