//! Properties of the parsers and encoders, on mutated input. `tests/fuzz` runs them for longer.

mod addresses;
mod results;
mod text;
