//! Drives the real binary over loopback. One test binary, because linking is what takes the time.
#![allow(clippy::unwrap_used)]

mod accounts;
mod apply;
mod backends;
mod balancing;
mod cache;
mod calls;
mod change;
mod cors;
mod databases;
mod docs;
mod durability;
mod edge;
mod fidelity;
mod framing;
mod import;
mod overload;
mod protocols;
mod quotas;
mod releases;
mod rest;
mod routing;
mod startup;
mod support;
mod tokens;
mod validation;
