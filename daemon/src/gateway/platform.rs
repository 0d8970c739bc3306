//! What the gateway needs of each system.

/// A service usually starts with room for 1,024 open files, so idle clients could leave none for the
/// backend. Where the system allows no more, connections wait for one.
#[cfg(unix)]
pub fn allow_open_files(count: usize) {
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: both calls are given a valid structure, and keep no pointer to it.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit
                .rlim_cur
                .max(limit.rlim_max.min(count as libc::rlim_t));
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}

#[cfg(not(unix))]
pub fn allow_open_files(_: usize) {}
