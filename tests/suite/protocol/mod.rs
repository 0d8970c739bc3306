//! MCP itself: both eras, real clients, schemas that every client accepts, and bad frames.

mod clients;
mod eras;
mod frames;
mod schemas;
