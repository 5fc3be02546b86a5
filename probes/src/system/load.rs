//! How busy CPUs are, with any work at all. procfs drops the CPUs' numbers, which have holes
//! where one is offline.

use super::text;

/// Clock ticks since boot, summed over some CPUs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ticks {
    busy: u64,
    stolen: u64,
    all: u64,
}

impl Ticks {
    pub fn now(cpus: &[u32]) -> Self {
        Self::parse(&text("/proc/stat").unwrap_or_default(), cpus)
    }

    fn parse(stat: &str, cpus: &[u32]) -> Self {
        const IDLE_AND_IOWAIT: [usize; 2] = [3, 4];
        const STEAL: usize = 7;
        let mut ticks = Self::default();
        for line in stat.lines() {
            let mut words = line.split_whitespace();
            let cpu = words
                .next()
                .and_then(|w| w.strip_prefix("cpu")?.parse().ok());
            if !cpu.is_some_and(|cpu| cpus.contains(&cpu)) {
                continue;
            }
            // Later columns repeat time that is counted already.
            for (column, word) in words.take(STEAL + 1).enumerate() {
                let count = word.parse().unwrap_or(0);
                ticks.all = ticks.all.saturating_add(count);
                if !IDLE_AND_IOWAIT.contains(&column) {
                    ticks.busy = ticks.busy.saturating_add(count);
                }
                if column == STEAL {
                    ticks.stolen = ticks.stolen.saturating_add(count);
                }
            }
        }
        ticks
    }

    /// `None` where the kernel does not count, as in some sandboxes.
    pub fn busy_share_since(self, earlier: Self) -> Option<f64> {
        let all = self.all.checked_sub(earlier.all).filter(|&all| all > 0)?;
        Some(self.busy.saturating_sub(earlier.busy) as f64 / all as f64)
    }

    /// Of the time in which the CPUs had work, the share that a hypervisor kept from them. `None`
    /// if there were too few ticks to tell.
    pub fn stolen_share_since(self, earlier: Self) -> Option<f64> {
        const FEWEST_TICKS: u64 = 20;
        let busy = self.busy.checked_sub(earlier.busy)?;
        let stolen = self.stolen.saturating_sub(earlier.stolen);
        (busy >= FEWEST_TICKS).then(|| stolen as f64 / busy as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::Ticks;

    #[test]
    fn stolen_time_is_busy_and_other_cpus_are_ignored() {
        let stat = "cpu 9 9 9 9\ncpu0 90 0 0 0 0 0 0 0\ncpu1 10 0 5 70 5 0 0 10 7 0\n";
        let share = Ticks::parse(stat, &[1]).busy_share_since(Ticks::default());
        assert_eq!(share, Some(0.25));
    }

    #[test]
    fn stolen_time_is_a_share_of_the_time_with_work() {
        let share = |stat| Ticks::parse(stat, &[0]).stolen_share_since(Ticks::default());
        assert_eq!(share("cpu0 25 0 5 900 5 0 0 10 7 0"), Some(0.25));
        assert_eq!(share("cpu0 2 0 0 900 0 0 0 2"), None);
    }
}
