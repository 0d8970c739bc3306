//! Properties of the parsers and encoders, on mutated input. `tests/fuzz` runs them for longer.

mod addresses;
mod changes;
mod custom_tools;
mod results;
mod text;
