//! Drives the real binary over loopback. One test binary, because linking is what takes the time.
#![allow(clippy::unwrap_used)]

mod accounts;
mod apply;
mod calls;
mod databases;
mod docs;
mod durability;
mod import;
mod quotas;
mod releases;
mod rest;
mod routing;
mod startup;
mod support;
mod tokens;
