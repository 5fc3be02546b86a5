//! A sample of the sets of L2 and L3, for all cores.
//!
//! These caches are indexed by physical address. A line's offset in its page picks a group of sets,
//! and its page's colour one of them.

use fastrand::Rng;

use super::directory::Directory;
use super::sets::{Found, MAX_WAYS, Set, Sets, Tag, scale};
use super::{Access, Kind, LINE_BYTES, Moved};
use crate::profile::Cache;

const PAGE_LINES: usize = 64;
/// A line that is no deeper than this in its set of L2 is about as recent as those in L1.
const DEPTH_OF_L1: usize = 1;

/// How many sets a cache has for each offset in a page.
pub fn page_colours(cache: &Cache) -> u64 {
    cache.bytes / LINE_BYTES / u64::from(cache.ways.max(1)) / PAGE_LINES as u64
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Outcome {
    /// Beyond L2, and beyond L3.
    pub moved: [Moved; 2],
    /// No other line of its set in L2 has been used since it was, so it is most likely in L1.
    pub is_recent: bool,
    /// It was dirty in another core's L2.
    pub is_from_another_core: bool,
}

/// One instance of a cache.
struct Instance {
    sets: Sets,
    ways: usize,
    /// So many sets have one way less, where the size is no whole number of ways.
    narrow_sets: usize,
    /// Since [`Outer::begin_window`]: the lines brought into L2, or the different ones that L3 has had.
    fresh: usize,
    /// By set of L3: how many of its lines have been used since then.
    in_use: Vec<u16>,
}

impl Instance {
    /// Each set remembers `depth_factor` times as many lines as it holds.
    fn new(cache: &Cache, factor: u64, depth_factor: usize) -> Self {
        let colours = (page_colours(cache) / factor).clamp(1, 1 << 20) as usize;
        let ways = Self::ways_for(cache.bytes / factor, colours * PAGE_LINES);
        Self {
            sets: Sets::new(colours * PAGE_LINES, ways * depth_factor),
            ways,
            narrow_sets: 0,
            fresh: 0,
            in_use: vec![0; colours * PAGE_LINES],
        }
    }

    fn ways_for(bytes: u64, sets: usize) -> usize {
        (((bytes / LINE_BYTES) as usize + sets / 2) / sets).clamp(1, MAX_WAYS)
    }

    /// Adds ways until it holds `bytes`.
    fn grow_to(&mut self, bytes: u64) {
        let sets = self.sets.count();
        let lines = ((bytes / LINE_BYTES) as usize).clamp(sets, sets * MAX_WAYS);
        self.ways = lines.div_ceil(sets).max(self.ways);
        self.narrow_sets = (self.ways * sets - lines).min(sets);
        self.sets.deepen(self.ways);
    }

    fn lines(&self) -> usize {
        self.sets.count() * self.ways - self.narrow_sets
    }

    #[inline]
    fn index(&self, line: u64, colour: u32) -> usize {
        scale(colour, self.sets.count() / PAGE_LINES) * PAGE_LINES + line as usize % PAGE_LINES
    }

    #[inline]
    fn set(&mut self, line: u64, colour: u32) -> Set<'_> {
        let index = self.index(line, colour);
        let set = self.sets.set(index);
        if index < self.narrow_sets {
            set.without_last_way()
        } else {
            set
        }
    }
}

pub struct Outer {
    /// L2, and L3 if there is one.
    caches: Vec<Cache>,
    /// One set in this many is simulated.
    factor: u64,
    /// Instances are made as threads first need them.
    l2: Vec<Instance>,
    l3: Vec<Instance>,
    /// See [`chances_of_a_hit`].
    l2_hits: Vec<u32>,
    /// The most recently used ways of an L3 set, which are never evicted.
    l3_protected: usize,
    directory: Directory,
    /// The core of each thread, handed out in order of first use.
    cores: Vec<Option<usize>>,
    cores_used: usize,
    /// The present thread's instances.
    own: [usize; 2],
    random: Rng,
}

impl Outer {
    /// `caches` are L2 and any beyond it. Returns `None` if there are none.
    pub fn new(caches: &[Cache], factor: u64, seed: u64) -> Option<Self> {
        let l2 = caches.first()?;
        let ways = Instance::new(l2, factor, 1).ways;
        Some(Self {
            caches: caches.iter().take(2).cloned().collect(),
            factor,
            l2: Vec::new(),
            l3: Vec::new(),
            l2_hits: chances_of_a_hit(ways, page_colours(l2).clamp(1, 1 << 10) as usize),
            l3_protected: 0,
            directory: Directory::default(),
            cores: Vec::new(),
            cores_used: 0,
            own: [0; 2],
            random: Rng::with_seed(seed),
        })
    }

    /// Each thread gets a core of its own while they last. Cores are spread over the shared caches,
    /// as the kernel spreads threads.
    pub fn switch_to(&mut self, thread: u16) {
        let thread = usize::from(thread);
        self.cores.resize(self.cores.len().max(thread + 1), None);
        let core = self.cores[thread].unwrap_or_else(|| self.add_core());
        self.cores[thread] = Some(core);
        self.own = [self.l2.len(), self.l3.len()].map(|count| core % count.max(1));
    }

    fn add_core(&mut self) -> usize {
        self.cores_used += 1;
        let in_use = |cache: &Cache| self.cores_used.min(cache.instances.max(1) as usize);
        let (l2, factor) = (&self.caches[0], self.factor);
        let l2_count = in_use(l2);
        if l2_count == 2 && self.l2.len() == 1 {
            // A lone core keeps no directory, so nothing could take its lines away.
            self.l2[0].sets.clear();
        }
        self.l2
            .resize_with(l2_count, || Instance::new(l2, factor, 2));
        if l2_count > 1 {
            self.directory.make_room_for(l2_count * self.l2[0].lines());
        }
        if let Some(l3) = self.caches.get(1) {
            let count = in_use(l3);
            self.l3.resize_with(count, || Instance::new(l3, factor, 1));
            // A victim cache holds no line that its L2s do, so their sizes add up.
            let feeders = l2_count.div_ceil(count) as u64 * u64::from(l3.victim);
            let (nearer, sets) = (l2.bytes.saturating_mul(feeders), self.l3[0].sets.count());
            let bytes = l3.bytes.saturating_add(nearer) / factor;
            self.l3.iter_mut().for_each(|it| it.grow_to(bytes));
            let ways = self.l3[0].ways;
            // It is not told of hits in L2, so it knows nothing of which lines are in use.
            self.l3_protected = match l3.victim {
                true => Instance::ways_for(nearer / factor, sets),
                false => ways / 2,
            };
        }
        self.cores_used - 1
    }

    pub fn begin_window(&mut self) {
        (self.l2.iter_mut().chain(&mut self.l3)).for_each(|it| it.fresh = 0);
        self.l3.iter_mut().for_each(|it| it.in_use.fill(0));
    }

    /// For the present thread's L2 and its last level: the bytes that have come in since the window
    /// began, and whether they have replaced nearly all that was there.
    pub fn renewal(&self) -> [(u64, bool); 2] {
        let of = |it: &Instance| {
            let bytes = it.fresh as u64 * self.factor * LINE_BYTES;
            (bytes, 10 * it.fresh >= 9 * it.lines())
        };
        let l2 = self.l2.get(self.own[0]).map_or((0, false), of);
        [l2, self.l3.get(self.own[1]).map_or(l2, of)]
    }

    /// Whether [`Self::access`] would change nothing. Most would not, and this is much faster.
    #[inline]
    pub fn is_repeat(&mut self, Access { line, kind }: Access, colour: u32) -> bool {
        let set = self.l2[self.own[0]].set(line, colour);
        set.is_unchanged_by(Tag::of(line), kind != Kind::Load) && !matches!(kind, Kind::Stream(_))
    }

    /// `colour` says which of the sampled sets at its offset the line is in, as a fraction of 2^32.
    /// Call [`Self::switch_to`] first.
    #[inline]
    pub fn access(&mut self, Access { line, kind }: Access, colour: u32) -> Outcome {
        let (tag, moves) = (Tag::of(line), kind.moves());
        let mut outcome = Outcome::default();
        if let Kind::Stream(_) = kind {
            let own = self.l2.get_mut(self.own[0]).into_iter();
            (own.chain(self.l3.get_mut(self.own[1])))
                .for_each(|it| it.set(line, colour).remove(tag));
            outcome.moved = [moves; 2];
        } else {
            let (found, depth) = self.access_l2(line, colour, tag, moves.dirtied);
            outcome.is_recent = depth == Some(0);
            outcome.moved[0] = moves.beyond(found);
            if outcome.moved[0] == Moved::default() {
                return outcome;
            }
            let found = self.access_l3(line, colour, tag, outcome.moved[0].dirtied);
            outcome.moved[1] = outcome.moved[0].beyond(found);
        }
        if self.l2.len() > 1 {
            let was_dirty = self.tell_other_cores(line, colour, tag, kind != Kind::Load);
            outcome.is_from_another_core = was_dirty && outcome.moved[0].fetched;
        }
        outcome
    }

    #[inline]
    fn access_l2(
        &mut self,
        line: u64,
        colour: u32,
        tag: Tag,
        dirties: bool,
    ) -> (Found, Option<usize>) {
        let l2 = &mut self.l2[self.own[0]];
        let mut set = l2.set(line, colour);
        let depth = set.depth_of(tag);
        let hit =
            depth.is_some_and(|it| it <= DEPTH_OF_L1 || self.random.u32(..) < self.l2_hits[it]);
        let found = set.replace(depth.unwrap_or(set.last()), hit, tag, dirties);
        l2.fresh += usize::from(!hit);
        (found, depth)
    }

    /// Real L3s are not LRU: a sweep a little larger than the cache keeps most of it. Evicting at
    /// random among the older lines does the same, and matches counter readings (docs/performance.md).
    #[inline]
    fn access_l3(&mut self, line: u64, colour: u32, tag: Tag, dirties: bool) -> Found {
        let Some(l3) = self.l3.get_mut(self.own[1]) else {
            return Found::default();
        };
        let index = l3.index(line, colour);
        let (in_use, mut set) = (usize::from(l3.in_use[index]), l3.set(line, colour));
        let protected = self.l3_protected.min(set.last());
        let depth = set.depth_of(tag);
        // What is left of an earlier window goes first, as it would have during the gap.
        let out = depth.unwrap_or_else(|| match set.is_full() && in_use > set.last() {
            true => protected + scale(self.random.u32(..), set.last() + 1 - protected),
            false => set.last(),
        });
        let found = set.replace(out, depth.is_some(), tag, dirties);
        l3.fresh += usize::from(out >= in_use);
        l3.in_use[index] += u16::from(out >= in_use);
        found
    }

    /// Returns whether one of them had the line dirty.
    fn tell_other_cores(&mut self, line: u64, colour: u32, tag: Tag, stores: bool) -> bool {
        let mut was_dirty = false;
        for other in self
            .directory
            .claim(tag, (self.own[0], self.l2.len()), stores)
        {
            let ways = self.l2[other].ways;
            let mut set = self.l2[other].set(line, colour);
            if let Some(depth) = set.depth_of(tag) {
                was_dirty |= set.clean(depth) && depth < ways;
            }
            if stores {
                set.remove(tag);
                let l3 = other % self.l3.len().max(1);
                if l3 != self.own[1] {
                    self.l3[l3].set(line, colour).remove(tag);
                }
            }
        }
        was_dirty
    }
}

/// By a line's depth in its set of L2, the chance that it is still there, as a fraction of 2^32.
///
/// The model spreads pages evenly over the colours, but the kernel gives them any. Of the lines
/// used since, the number that fell in this line's set is then binomial, and under LRU it stays
/// if that is less than the ways. So the traffic is the mean over all placements of the pages.
fn chances_of_a_hit(ways: usize, colours: usize) -> Vec<u32> {
    let share = 1.0 / colours as f64;
    // The chances of each number below `ways`, after more and more lines.
    let mut chances = vec![0.0; ways];
    chances[0] = 1.0;
    let at_depth = |depth| {
        for _ in usize::from(depth == 0)..colours {
            for number in (0..ways).rev() {
                let one_less = number.checked_sub(1).map_or(0.0, |it| chances[it]);
                chances[number] += share * (one_less - chances[number]);
            }
        }
        (chances.iter().sum::<f64>() * f64::from(u32::MAX)) as u32
    };
    (0..2 * ways).map(at_depth).collect()
}
