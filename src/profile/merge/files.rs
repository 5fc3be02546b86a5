//! Reads many profiles in order, on several threads, and holds only a few at a time.

use std::path::{Path, PathBuf};
use std::sync::mpsc::sync_channel;
use std::thread;

use super::MergeError;
use crate::profile::{self, Profile};

/// More would be rude on a login node, and would wait for the one thread that adds.
const MOST_READERS: usize = 4;

pub fn for_each(
    paths: &[PathBuf],
    mut add: impl FnMut(&Path, &Profile) -> Result<(), MergeError>,
) -> Result<(), MergeError> {
    let readers = thread::available_parallelism().map_or(1, |cpus| cpus.get().min(MOST_READERS));
    thread::scope(|scope| {
        let start = |first| {
            let (sender, receiver) = sync_channel(1);
            let own = paths.iter().skip(first).step_by(readers);
            let read = move || {
                own.map(profile::read)
                    .try_for_each(|it| sender.send(it).ok())
            };
            thread::Builder::new().spawn_scoped(scope, read).ok()?;
            Some(receiver)
        };
        let queues: Vec<_> = (0..readers).map(start).collect();
        for (path, queue) in paths.iter().zip(queues.iter().cycle()) {
            // A limit on threads may have kept its reader from starting.
            let read = queue.as_ref().and_then(|queue| queue.recv().ok());
            add(path, &read.unwrap_or_else(|| profile::read(path))?)?;
        }
        Ok(())
    })
}
