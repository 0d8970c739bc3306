//! What the shim and the daemon agree on.
