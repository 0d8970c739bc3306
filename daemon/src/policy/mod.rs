//! What may be changed: the loopback gate, the policies and approvals with which a person moves it,
//! and the log of what happened.

mod approvals;
pub mod changes;
pub mod database;
mod gate;
mod levels;
mod reach;

pub use approvals::{Approvals, Waiting};
pub use gate::{admit, describe, open_targets, readmit};
pub use levels::{Binding, Level, Policy};
pub use reach::{bindings, lasting_bindings};
