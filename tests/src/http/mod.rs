//! Plain blocking HTTP/1.1: the server under the mock and the stand-in, and a client for set-up.
//!
//! The server is written out by hand because tests need what a framework hides: the request line
//! exactly as sent, and answers that hang, break off or never end.

mod client;
mod request;
mod response;
mod server;

pub use client::{fetch, fetch_json};
pub use request::Request;
pub use response::{Latch, Response};
pub use server::{ClosedPort, Server, unused_port};
