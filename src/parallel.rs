//! Shares work between the cores.

use std::sync::Mutex;
use std::thread;

/// Fewer items than this are not worth a thread.
const SMALLEST_SHARE: usize = 256;
const MOST_THREADS: usize = 8;

fn threads() -> usize {
    thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS))
}

/// Calls `work` on consecutive parts of `items`, and returns the results in their order.
pub fn in_parts<T: Send, R: Send>(items: &mut [T], work: impl Fn(&mut [T]) -> R + Sync) -> Vec<R> {
    let share = items.len().div_ceil(threads()).max(SMALLEST_SHARE);
    if items.len() <= share {
        return vec![work(items)];
    }
    map(items.chunks_mut(share), work)
}

/// Each thread takes the next item when it is free. The results are in the items' order.
pub fn map<T, R: Send>(
    items: impl ExactSizeIterator<Item = T> + Send,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let (threads, items) = (threads().min(items.len()), Mutex::new(items.enumerate()));
    let next = || items.lock().ok()?.next();
    let share = || Vec::from_iter(std::iter::from_fn(next).map(|(index, it)| (index, work(it))));
    let mut results = thread::scope(|scope| {
        // Under a limit on threads, those that did start do it all.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, share).ok();
        let helpers = Vec::from_iter((1..threads).filter_map(spawn));
        let mut results = share();
        for outcome in helpers.into_iter().map(|helper| helper.join()) {
            results.extend(outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
