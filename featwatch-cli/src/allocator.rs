//! Tunes glibc's allocator. That affects the whole process, so no library does it.

/// Until it has seen a large block freed, glibc gives every freed buffer back to the system, and the next one costs a
/// page fault for each 4 KiB. That is a third of the time of a profile or a coverage query.
pub(crate) fn keep_freed_buffers() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(8 << 20)));
}

/// glibc keeps freed memory with the thread that had it. Other threads read the next files, so over many large files an
/// ingest would hold twice what it uses.
pub(crate) fn return_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "the call has no safe wrapper")]
    // SAFETY: it takes an integer, and touches only free memory, under the allocator's own locks.
    unsafe {
        libc::malloc_trim(0);
    }
}
