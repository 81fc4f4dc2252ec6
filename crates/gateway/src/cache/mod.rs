//! The response cache, which all workers share. It is bounded in bytes, and concurrent misses for one response are joined.

mod key;
mod lookup;
mod rules;
mod store;

pub(crate) use key::{CacheRequest, Settings};
pub(crate) use lookup::{Lookup, Miss, look_up};
pub(crate) use store::Cache;
