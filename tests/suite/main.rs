//! Every test that drives the real binaries, in one executable so that it is linked once.

mod harness;
