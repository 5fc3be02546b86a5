//! Shares work on many rows between the cores.

use std::thread;

/// Fewer items than this are not worth a thread.
const SMALLEST_SHARE: usize = 256;

/// Calls `work` on consecutive parts of `items`, and returns the results in their order.
pub fn in_parts<T: Send, R: Send>(items: &mut [T], work: impl Fn(&mut [T]) -> R + Sync) -> Vec<R> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let share = items.len().div_ceil(cores).max(SMALLEST_SHARE);
    if items.len() <= share {
        return vec![work(items)];
    }
    thread::scope(|scope| {
        let workers: Vec<_> = items
            .chunks_mut(share)
            .map(|part| scope.spawn(|| work(part)))
            .collect();
        let results = workers.into_iter().map(|worker| worker.join());
        results
            .map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}
