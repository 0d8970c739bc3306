//! What only Windows has. The tests of pipes need an administrator's rights, which Wine always has.

mod credentials;
mod files;
mod pipe;
mod processes;
mod system;
