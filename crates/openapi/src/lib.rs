//! Reads Swagger 2.0 and OpenAPI 3.0 to 3.2.
//!
//! [`bundle`] joins a description's files into one value, and [`Description::read`] takes from that value what a
//! gateway needs. Neither contacts any host.

mod bundle;
mod description;
mod place;
mod reference;
mod servers;

pub use bundle::bundle;
pub use description::{Description, Operation};
