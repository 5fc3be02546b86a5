//! The calling thread's CPUs and CPU time.

use std::io;
use std::time::Duration;

use super::cpulist::MAX_CPUS;
use crate::Error;

/// `cpu_set_t` ends at CPU 1023.
type Mask = [libc::c_ulong; (MAX_CPUS / BITS) as usize];
const BITS: u32 = libc::c_ulong::BITS;
const EMPTY: Mask = [0; (MAX_CPUS / BITS) as usize];

/// What `taskset` and the cpuset leave.
pub fn allowed_cpus() -> Result<Vec<u32>, Error> {
    let mut mask = EMPTY;
    // SAFETY: the kernel writes at most the given size.
    if unsafe { libc::sched_getaffinity(0, size_of::<Mask>(), mask.as_mut_ptr().cast()) } != 0 {
        let failed = Error::os("find out which CPUs this process may use");
        return Err(failed(io::Error::last_os_error()));
    }
    let is_set = |cpu: &u32| mask[(cpu / BITS) as usize] >> (cpu % BITS) & 1 == 1;
    Ok((0..MAX_CPUS).filter(is_set).collect())
}

pub fn pin_to(cpu: u32) -> io::Result<()> {
    confine_to(&[cpu])
}

/// Lets the calling thread run on these CPUs alone.
pub fn confine_to(cpus: &[u32]) -> io::Result<()> {
    let mut mask = EMPTY;
    for cpu in cpus {
        if let Some(word) = mask.get_mut((cpu / BITS) as usize) {
            *word |= 1 << (cpu % BITS);
        }
    }
    // SAFETY: the kernel reads at most the given size.
    match unsafe { libc::sched_setaffinity(0, size_of::<Mask>(), mask.as_ptr().cast()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

pub fn current_cpu() -> Option<u32> {
    // SAFETY: it takes no arguments.
    unsafe { libc::sched_getcpu() }.try_into().ok()
}

pub fn cpu_time() -> Duration {
    let mut time = libc::timespec::default();
    // SAFETY: the pointer is to a `timespec`. Linux always has this clock.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
