//! Tells a process that is working from one that is waiting for something.

/// Whether the process is computing, waiting for a core or reading from disk at this instant.
#[cfg(target_os = "linux")]
pub fn is_busy(process_id: u32) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{process_id}/stat")).unwrap_or_default();
    status.rsplit_once(") ").is_some_and(|(_, state)| state.starts_with(['R', 'D']))
}

/// Whether any thread of the process is computing or waiting for a core at this instant.
#[cfg(target_os = "macos")]
pub fn is_busy(process_id: u32) -> bool {
    let (id, size) = (process_id.cast_signed(), size_of::<libc::proc_taskinfo>() as libc::c_int);
    // SAFETY: the struct holds only integers, and the call writes at most `size` bytes to it.
    unsafe {
        let mut task: libc::proc_taskinfo = std::mem::zeroed();
        libc::proc_pidinfo(id, libc::PROC_PIDTASKINFO, 0, (&raw mut task).cast(), size) == size
            && task.pti_numrunning > 0
    }
}
