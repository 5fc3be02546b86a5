//! From what a user asks for to the variants that will run.

use crate::frame::{Error, Kernel, LADDER, Settings, Step, TUNED, host, space};

/// The hidden subcommand of `rprof` that runs a [`Request`].
pub const COMMAND: &str = "kernel-load";

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub kernel: String,
    pub size: Option<usize>,
    /// A ladder's steps before `threads` keep one.
    pub threads: Option<usize>,
    /// With neither this nor `set`, the kernel's default; with `set` alone, [`TUNED`].
    pub variant: Option<String>,
    /// Parameters and values, which override the variant's.
    pub set: Vec<(String, String)>,
    /// Empty the caches before each repeat.
    pub cold: bool,
    pub repeats: Option<u64>,
}

impl Request {
    pub fn new(kernel: &str) -> Self {
        Self {
            kernel: kernel.into(),
            ..Self::default()
        }
    }

    /// The arguments with which `rprof` runs this natively. More `--set NAME=VALUE` may follow.
    /// Unless it is a ladder, the region to judge has the kernel's name, and the same repeats
    /// whatever the parameters.
    pub fn arguments(&self) -> Vec<String> {
        let mut words = vec![COMMAND.into(), self.kernel.clone()];
        words.extend(self.size.map(|size| format!("--size={size}")));
        words.extend(self.threads.map(|threads| format!("--threads={threads}")));
        words.extend(self.variant.iter().map(|name| format!("--variant={name}")));
        words.extend(self.set.iter().map(|(k, v)| format!("--set={k}={v}")));
        words.extend(self.cold.then(|| "--cache=cold".into()));
        words.extend(self.repeats.map(|repeats| format!("--repeat={repeats}")));
        words
    }
}

#[derive(Clone, Debug)]
pub struct Variant {
    pub name: &'static str,
    pub settings: Settings,
}

/// The rungs of the kernel's ladder, from `naive` up.
pub fn variants(kernel: &dyn Kernel) -> Vec<Variant> {
    let mut settings = Settings::default();
    for parameter in space(kernel) {
        settings.set(parameter.name, &parameter.values[0]);
    }
    let climb = |step: Step| {
        for (name, value) in &step.changes {
            settings.set(name, value);
        }
        Variant {
            name: step.name,
            settings: settings.clone(),
        }
    };
    let steps = [Step::new("naive")].into_iter().chain(kernel.ladder());
    steps.map(climb).collect()
}

/// A request that is valid, and that memory can hold.
pub struct Plan {
    pub kernel: &'static dyn Kernel,
    pub size: usize,
    pub variants: Vec<Variant>,
    /// Regions are then named after variants.
    pub is_ladder: bool,
    pub cold: bool,
    pub(super) repeats: Option<u64>,
}

impl Plan {
    pub fn new(request: &Request) -> Result<Self, Error> {
        let kernel = crate::find(&request.kernel)?;
        let name = match &request.variant {
            Some(name) => name,
            None if request.set.is_empty() => kernel.default_variant(),
            None => TUNED,
        };
        let mut variants = choose(variants(kernel), name)?;
        override_settings(kernel, &mut variants, request)?;
        // On one CPU, say, the step to more threads changes nothing.
        variants.dedup_by(|later, earlier| later.settings == earlier.settings);
        let plan = Self {
            kernel,
            size: valid_size(kernel, request.size)?,
            variants,
            is_ladder: name == LADDER,
            cold: request.cold,
            repeats: request.repeats,
        };
        // No address space is larger.
        plan.fits(rprof_probes::free_memory().unwrap_or(1 << 47))?;
        Ok(plan)
    }

    /// The bytes of the largest variant's data.
    pub fn memory(&self) -> f64 {
        let of = |variant: &Variant| self.kernel.memory(self.size as f64, &variant.settings);
        self.variants.iter().map(of).fold(0.0, f64::max)
    }

    pub(super) fn eviction_bytes(&self) -> usize {
        if self.cold { 2 * host().cache_bytes } else { 0 }
    }

    fn fits(&self, free: u64) -> Result<(), Error> {
        // Page tables and the profiler need room too.
        let needed = 1.05 * self.memory() + self.eviction_bytes() as f64;
        match needed <= free as f64 {
            true => Ok(()),
            false => Err(Error::TooLarge {
                kernel: self.kernel.name(),
                size: self.size,
                needed,
                free,
            }),
        }
    }
}

fn choose(mut ladder: Vec<Variant>, name: &str) -> Result<Vec<Variant>, Error> {
    let rung = match name {
        LADDER => return Ok(ladder),
        TUNED => Some(ladder.len() - 1),
        _ => ladder.iter().position(|variant| variant.name == name),
    };
    let known = ladder.iter().map(|v| v.name).chain([TUNED, LADDER]);
    let rung = rung.ok_or_else(|| Error::unknown("variant", name, known))?;
    let mut variant = ladder.swap_remove(rung);
    if name == TUNED {
        variant.name = TUNED;
    }
    Ok(vec![variant])
}

fn override_settings(
    kernel: &dyn Kernel,
    variants: &mut [Variant],
    request: &Request,
) -> Result<(), Error> {
    let space = space(kernel);
    let set = |variants: &mut [Variant], name: &str, value: &str| {
        let known = space.iter().map(|parameter| parameter.name);
        let parameter = space.iter().find(|parameter| parameter.name == name);
        let parameter = parameter.ok_or_else(|| Error::unknown("parameter", name, known))?;
        parameter.check(value)?;
        for variant in variants {
            variant.settings.set(name, value);
        }
        Ok(())
    };
    if let Some(threads) = request.threads {
        let first = variants.iter().position(|v| v.name == "threads");
        let threaded = &mut variants[first.unwrap_or(0)..];
        set(threaded, "threads", &threads.to_string())?;
    }
    let mut changes = request.set.iter();
    changes.try_for_each(|(name, value)| set(variants, name, value))
}

fn valid_size(kernel: &dyn Kernel, size: Option<usize>) -> Result<usize, Error> {
    let (name, rule) = (kernel.name(), kernel.size());
    let size = size.unwrap_or(rule.default);
    let wanted = if size < rule.least {
        format!("at least {}", rule.least)
    } else if rule.power_of_two && !size.is_power_of_two() {
        format!("a power of two, such as {}", 1_usize << size.ilog2())
    } else {
        return Ok(size);
    };
    Err(Error::Usage(format!(
        "{name} cannot have size {size}. Give {wanted}"
    )))
}
