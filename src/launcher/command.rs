//! Recognises a launcher's command line, and whether it starts ranks where rprof cannot follow.

use std::ffi::OsString;
use std::io::Read;
use std::path::Path;

/// These have a daemon start every rank, even on this node.
const SCHEDULER_LAUNCHERS: [&str; 5] = ["srun", "aprun", "jsrun", "ibrun", "lrun"];
/// Distributions add suffixes, as in `mpirun.mpich`.
const MPI_LAUNCHERS: [&str; 5] = ["mpirun", "mpiexec", "orterun", "prterun", "oshrun"];

// Options are named without their dashes, since launchers take one or two.
const HOST_OPTIONS: [&str; 3] = ["H", "host", "hosts"];
const HOST_FILE_OPTIONS: [&str; 4] = ["f", "hostfile", "machinefile", "default-hostfile"];
const HOST_FILE_VARIABLES: [&str; 3] = ["HYDRA_HOST_FILE", "PBS_NODEFILE", "PE_HOSTFILE"];
/// Options whose values can be a program's name, as the partition `test` is.
const NAME_OPTIONS: &str = "A C J p q w account constraint job-name nodelist partition qos \
                            bootstrap bootstrap-exec launcher launcher-exec";
const PAIR_OPTIONS: [&str; 5] = ["mca", "gmca", "prtemca", "env", "genv"];
const MOST_HOST_FILE_BYTES: u64 = 1 << 20;

pub fn is_scheduler_launcher(name: &str) -> bool {
    SCHEDULER_LAUNCHERS.contains(&name)
}

/// The first word of a command that is a launcher.
pub fn position_in(command: &[String]) -> Option<usize> {
    (0..command.len()).find(|&at| Launch::of(&command[at..], |_| true).is_some())
}

/// The variables that have MPICH's `mpiexec` start ranks as its own children. In a Slurm job it
/// would go through `srun` even to reach the node that it is on.
pub fn variables_for_local_ranks(this_host: &str) -> Vec<(&'static str, OsString)> {
    const NAMES: [&str; 2] = ["HYDRA_LAUNCHER", "HYDRA_BOOTSTRAP"];
    // Slurm itself sets one of them, to its own name.
    let is_users_choice = NAMES
        .iter()
        .filter_map(std::env::var_os)
        .any(|it| it != "slurm");
    let is_wanted = slurm_nodes() == Some(1) && other_slurm_node(this_host).is_none();
    let names = NAMES.into_iter().filter(|_| is_wanted && !is_users_choice);
    names.map(|name| (name, "fork".into())).collect()
}

fn slurm_nodes() -> Option<u32> {
    std::env::var("SLURM_JOB_NUM_NODES").ok()?.parse().ok()
}

/// The one node of the job, if this is elsewhere, as `salloc`'s shell on a login node is.
fn other_slurm_node(this_host: &str) -> Option<String> {
    let node = std::env::var("SLURM_JOB_NODELIST").ok()?;
    let is_here = std::env::var_os("SLURMD_NODENAME").is_some() || is_same_host(&node, this_host);
    (!is_here).then_some(node)
}

/// A command that starts with a launcher.
pub struct Launch<'a> {
    pub name: &'a str,
    /// The launcher and its options.
    pub launcher: &'a [String],
    /// Empty if it could not be told from the options.
    pub program: &'a [String],
}

impl<'a> Launch<'a> {
    pub fn of(command: &'a [String], is_program: impl Fn(&str) -> bool) -> Option<Self> {
        let name = command.first()?.rsplit('/').next()?;
        let stem = name.split(['.', '_']).next()?;
        if !is_scheduler_launcher(name) && !MPI_LAUNCHERS.contains(&stem) {
            return None;
        }
        let mut at = 1;
        while let Some(word) = command.get(at) {
            match option(word) {
                Some(name) => at += 1 + values_to_skip(name),
                None if is_program(word) => break,
                None => at += 1,
            }
        }
        let (launcher, program) = command.split_at(at.min(command.len()));
        Some(Self {
            name,
            launcher,
            program,
        })
    }

    /// Why some ranks will not be children of this launcher, if that can be told beforehand.
    pub fn escape(&self, this_host: &str) -> Option<String> {
        let name = self.name;
        if is_scheduler_launcher(name) {
            return Some(format!(
                "{name} has a daemon start the ranks, so rprof sees only {name} itself"
            ));
        }
        let hosts = self.hosts();
        if let Some(other) = hosts.iter().find(|host| !is_same_host(host, this_host)) {
            return Some(format!(
                "{name} is given other hosts, such as {other}, and rprof cannot follow ranks there"
            ));
        }
        match slurm_nodes().filter(|_| hosts.is_empty())? {
            1 => other_slurm_node(this_host).map(|node| {
                format!("{name} will start the ranks on {node}, and rprof cannot follow them there")
            }),
            nodes => Some(format!(
                "{name} may use all {nodes} nodes of this job, and rprof sees only this one"
            )),
        }
    }

    fn hosts(&self) -> Vec<String> {
        let mut hosts = Vec::new();
        for (index, word) in self.launcher.iter().enumerate() {
            let next = self.launcher.get(index + 1).map_or("", String::as_str);
            let Some(name) = option(word) else { continue };
            let (name, value) = name.split_once('=').unwrap_or((name, next));
            if HOST_OPTIONS.contains(&name) {
                hosts.extend(value.split(',').filter_map(host_in));
            } else if HOST_FILE_OPTIONS.contains(&name) {
                hosts.extend(hosts_in_file(value.as_ref()));
            }
        }
        if hosts.is_empty() {
            let files = HOST_FILE_VARIABLES.iter().filter_map(std::env::var_os);
            hosts.extend(files.flat_map(|path| hosts_in_file(path.as_ref())));
        }
        hosts
    }
}

fn option(word: &str) -> Option<&str> {
    Some(word.strip_prefix('-')?.trim_start_matches('-'))
}

fn values_to_skip(option: &str) -> usize {
    let mut single = (NAME_OPTIONS.split(' ').chain(HOST_OPTIONS)).chain(HOST_FILE_OPTIONS);
    match PAIR_OPTIONS.contains(&option) {
        true => 2,
        false => single.any(|name| name == option).into(),
    }
}

/// Of an entry such as `node1:4`, `me@node1` or `node1 slots=4 # comment`.
fn host_in(entry: &str) -> Option<String> {
    let word = entry.split('#').next()?.split_whitespace().next()?;
    let host = word.rsplit('@').next()?.split(':').next()?;
    (!host.is_empty()).then(|| host.into())
}

/// Reading a pipe would take its hosts away from the launcher.
fn hosts_in_file(path: &Path) -> Vec<String> {
    let mut text = String::new();
    if path.is_file()
        && let Ok(file) = std::fs::File::open(path)
    {
        // The launcher will say what is wrong with it.
        let _ = file.take(MOST_HOST_FILE_BYTES).read_to_string(&mut text);
    }
    let lines = text.trim_start_matches('\u{feff}').lines();
    lines.filter_map(host_in).collect()
}

fn is_same_host(host: &str, this_host: &str) -> bool {
    let short = |name: &str| name.split('.').next().unwrap_or(name).to_lowercase();
    ["localhost".into(), "127".into(), short(this_host)].contains(&short(host))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_launch<T>(line: &str, ask: impl FnOnce(Launch) -> T) -> Option<T> {
        let command: Vec<_> = line.split(' ').map(String::from).collect();
        Launch::of(&command, |word| ["./app", "test", "ssh"].contains(&word)).map(ask)
    }

    #[test]
    fn the_program_is_told_from_the_values_of_options() {
        for line in [
            "srun -p test -n 4 ./app test",
            "/usr/bin/mpirun.openmpi --mca plm_rsh_agent ssh --oversubscribe ./app test",
        ] {
            let program = with_launch(line, |launch| launch.program.join(" "));
            assert_eq!(program.unwrap(), "./app test");
        }
        assert_eq!(with_launch("./app mpirun", |_| ()), None);
        assert_eq!(with_launch("srun -p", |it| it.program.len()), Some(0));
    }

    #[test]
    fn only_the_launchers_own_options_name_hosts() {
        let escapes = |line| with_launch(line, |launch| launch.escape("n1.example").is_some());
        assert_eq!(escapes("mpirun -H n1:2,localhost ./app -H n2"), Some(false));
        assert_eq!(escapes("mpiexec --host=n1,me@n2:4 ./app"), Some(true));
    }
}
