//! Turns one node's roofs into those of a rank or of a whole job.
//!
//! The result is an ordinary machine, so that whatever judges or draws a row needs to know nothing
//! of ranks.

use rprof_machine::{BandwidthCeiling, BandwidthRoof, Cache, ComputeRoof, roof_at};

use super::{Job, Machine, Profile};

impl Job {
    /// What the profile's rows are judged against, if each node is like `node`.
    pub fn machine(&self, node: &Machine) -> Machine {
        match &self.rank {
            Some(rank) if rank.ranks_on_node > 1 => share_of(node, rank.ranks_on_node),
            None if self.nodes > 1 => several(node, self.nodes),
            _ => node.clone(),
        }
    }
}

impl Profile {
    /// One whole node of those that the program ran on.
    pub fn node_machine(&self) -> &Machine {
        let node = self.job.as_ref().and_then(|job| job.node_machine.as_ref());
        node.unwrap_or(&self.machine)
    }

    pub fn set_node_machine(&mut self, node: Machine) {
        match &mut self.job {
            Some(job) => {
                self.machine = job.machine(&node);
                job.node_machine = (self.machine != node).then_some(node);
            }
            None => self.machine = node,
        }
    }
}

/// A rate that was measured at several thread counts.
trait Rate: Clone {
    fn point(&self) -> (u32, f64);
    fn is_same_probe(&self, other: &Self) -> bool;
    fn at(&self, threads: u32, factor: f64) -> Self;
}

impl Rate for ComputeRoof {
    fn point(&self) -> (u32, f64) {
        (self.threads, self.gflops)
    }

    fn is_same_probe(&self, other: &Self) -> bool {
        (&self.name, &self.precision, &self.core_type)
            == (&other.name, &other.precision, &other.core_type)
    }

    fn at(&self, threads: u32, factor: f64) -> Self {
        Self {
            threads,
            gflops: self.gflops * factor,
            theoretical_gflops: None,
            ..self.clone()
        }
    }
}

impl Rate for BandwidthRoof {
    fn point(&self) -> (u32, f64) {
        (self.threads, self.gbytes_per_s)
    }

    fn is_same_probe(&self, other: &Self) -> bool {
        (&self.level, &self.pattern, &self.core_type)
            == (&other.level, &other.pattern, &other.core_type)
    }

    fn at(&self, threads: u32, factor: f64) -> Self {
        Self {
            threads,
            gbytes_per_s: self.gbytes_per_s * factor,
            stream_gbytes_per_s: self.stream_gbytes_per_s.map(|rate| rate * factor),
            working_set_bytes: None,
            ..self.clone()
        }
    }
}

impl Rate for BandwidthCeiling {
    fn point(&self) -> (u32, f64) {
        (self.threads, self.gbytes_per_s)
    }

    fn is_same_probe(&self, other: &Self) -> bool {
        (&self.level, &self.pattern, &self.condition)
            == (&other.level, &other.pattern, &other.condition)
    }

    fn at(&self, threads: u32, factor: f64) -> Self {
        Self {
            threads,
            gbytes_per_s: self.gbytes_per_s * factor,
            ..self.clone()
        }
    }
}

/// With t threads a rank gets its part of what the node does with t threads in each rank.
fn share_of(node: &Machine, ranks: u32) -> Machine {
    let cores = node.caches.first().map_or(1, |first| first.instances);
    let caches = node.caches.iter();
    let mut machine = Machine {
        compute: shared(&node.compute, ranks),
        bandwidth: shared(&node.bandwidth, ranks),
        bandwidth_ceilings: shared(&node.bandwidth_ceilings, ranks),
        caches: caches.map(|it| cache_share(it, cores, ranks)).collect(),
        ..without_sweeps(node)
    };
    if let Some(conditions) = &mut machine.conditions {
        conditions.cores = conditions.cores.div_ceil(ranks);
        conditions.threads = conditions.threads.div_ceil(ranks);
    }
    machine
}

fn shared<R: Rate>(rates: &[R], ranks: u32) -> Vec<R> {
    let most_threads = rates.iter().map(|rate| rate.point().0).max();
    let mut shares: Vec<R> = Vec::new();
    for rate in rates.iter().filter(|rate| rate.point().1 > 0.0) {
        let series = || {
            let same = rates.iter().filter(|other| other.is_same_probe(rate));
            same.map(Rate::point)
        };
        let threads = rate.point().0.div_ceil(ranks).max(1);
        let is_done = |share: &R| share.is_same_probe(rate) && share.point().0 == threads;
        if shares.iter().any(is_done) {
            continue;
        }
        let busy = threads.saturating_mul(ranks);
        // What was timed on only some of the cores says nothing of how it saturates.
        let sharers = match series().map(|point| point.0).max() {
            Some(timed) if Some(timed) < most_threads && timed < busy => {
                f64::from(timed) / f64::from(threads)
            }
            _ => f64::from(ranks),
        };
        let together = roof_at(series(), busy);
        shares.extend(together.map(|it| rate.at(threads, it / sharers / rate.point().1)));
    }
    shares
}

/// Ranks are taken to be spread evenly over the instances of a cache. A core's own stays whole.
fn cache_share(cache: &Cache, cores: u32, ranks: u32) -> Cache {
    let instances = cache.instances.max(1);
    let is_shared = instances < cores || cache.level >= 3;
    let sharers = match is_shared {
        true => u64::from(ranks.div_ceil(instances)),
        false => 1,
    };
    let set_bytes = u64::from(cache.ways) * u64::from(cache.line_bytes);
    Cache {
        bytes: (cache.bytes / sharers).max(set_bytes),
        measured_bytes: cache.measured_bytes.map(|bytes| bytes / sharers),
        claimed_bytes: cache.claimed_bytes.map(|bytes| bytes / sharers),
        instances: (instances / ranks).max(1),
        ..cache.clone()
    }
}

/// With t threads on each, the nodes do that many times what one does with t.
fn several(node: &Machine, nodes: u32) -> Machine {
    let mut machine = Machine {
        compute: multiplied(&node.compute, nodes),
        bandwidth: multiplied(&node.bandwidth, nodes),
        bandwidth_ceilings: multiplied(&node.bandwidth_ceilings, nodes),
        ..without_sweeps(node)
    };
    let instances = machine.caches.iter_mut().map(|cache| &mut cache.instances);
    let counts = (machine.conditions.iter_mut()).flat_map(|it| [&mut it.cores, &mut it.threads]);
    for count in instances.chain(counts) {
        *count = count.saturating_mul(nodes);
    }
    machine
}

/// The rates of one thread stay, for rows that fewer ranks entered than there are nodes.
fn multiplied<R: Rate>(rates: &[R], nodes: u32) -> Vec<R> {
    let single = rates.iter().filter(|rate| rate.point().0 == 1).cloned();
    let on_each = |rate: &R| rate.at(rate.point().0.saturating_mul(nodes), nodes.into());
    single.chain(rates.iter().map(on_each)).collect()
}

fn without_sweeps(node: &Machine) -> Machine {
    Machine {
        size_sweep: Vec::new(),
        intensity_sweep: Vec::new(),
        ..node.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Eight cores, whose memory is saturated by three.
    fn node() -> Machine {
        let dram = |(threads, gbytes_per_s)| BandwidthRoof {
            level: "DRAM".into(),
            threads,
            gbytes_per_s,
            ..BandwidthRoof::default()
        };
        let cache = |(level, bytes, instances)| Cache {
            level,
            bytes,
            instances,
            ..Cache::default()
        };
        Machine {
            bandwidth: [(1, 10.0), (8, 30.0)].map(dram).into(),
            caches: [(1, 32, 8), (3, 6000, 2)].map(cache).into(),
            ..Machine::default()
        }
    }

    #[test]
    fn a_rank_gets_its_part_of_what_the_busy_cores_reach() {
        let roof = |ranks, threads| share_of(&node(), ranks).bandwidth_roof("DRAM", threads);
        assert_eq!(roof(2, 1), Some(10.0));
        assert_eq!(roof(2, 4), Some(15.0));
        assert_eq!(roof(8, 1), Some(3.75));
    }

    #[test]
    fn only_shared_caches_are_divided_and_only_among_their_own_ranks() {
        let sizes = |ranks| {
            let caches = share_of(&node(), ranks).caches;
            (caches[0].bytes, caches[1].bytes)
        };
        assert_eq!([2, 6].map(sizes), [(32, 6000), (32, 2000)]);
    }

    #[test]
    fn nodes_multiply_the_saturated_roof() {
        let roof = |threads| several(&node(), 100).bandwidth_roof("DRAM", threads);
        assert_eq!([1, 200, 800].map(roof), [10.0, 2000.0, 3000.0].map(Some));
    }
}
