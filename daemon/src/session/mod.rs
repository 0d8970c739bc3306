//! One client of the daemon.

/// A call that may act on this machine.
pub struct Local;
