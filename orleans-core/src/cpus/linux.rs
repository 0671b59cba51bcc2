//! A thread's affinity, on Linux.
#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::io;

use libc::c_ulong;

use super::{MAX_CPUS, config};
use crate::Result;

const BITS: usize = c_ulong::BITS as usize;
const CURRENT_THREAD: libc::pid_t = 0;

/// Laid out like `cpu_set_t`, which stops at 1,024 CPUs.
type Mask = [c_ulong; MAX_CPUS / BITS];

pub(super) fn affinity() -> Result<BTreeSet<usize>> {
    let mut mask: Mask = [0; _];
    let words = mask.as_mut_ptr().cast();
    // SAFETY: the call writes at most the stated size, which is the mask's.
    if unsafe { libc::sched_getaffinity(CURRENT_THREAD, size_of::<Mask>(), words) } != 0 {
        let cause = io::Error::last_os_error();
        return Err(config(format!("can't learn the allowed CPUs: {cause}")));
    }
    let is_set = |cpu: &usize| mask[cpu / BITS] >> (cpu % BITS) & 1 == 1;
    Ok((0..MAX_CPUS).filter(is_set).collect())
}

pub(super) fn set_affinity(cpus: &BTreeSet<usize>) -> Result<()> {
    let mut mask: Mask = [0; _];
    for cpu in cpus {
        mask[cpu / BITS] |= 1 << (cpu % BITS);
    }
    let words = mask.as_ptr().cast();
    // SAFETY: the call reads at most the stated size, which is the mask's.
    if unsafe { libc::sched_setaffinity(CURRENT_THREAD, size_of::<Mask>(), words) } != 0 {
        let cause = io::Error::last_os_error();
        return Err(config(format!("can't pin a thread: {cause}")));
    }
    Ok(())
}
