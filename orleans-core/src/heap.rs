//! Giving freed memory back to the system.
#![allow(unsafe_code)]

/// Has glibc's allocator release its free pages, which by itself it does only at the top of a heap.
///
/// It takes time in proportion to what has been freed. It does nothing for any other allocator.
pub fn trim() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `malloc_trim` has no preconditions and takes the allocator's own locks.
    unsafe {
        libc::malloc_trim(0);
    }
}
