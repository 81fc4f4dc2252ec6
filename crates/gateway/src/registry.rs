//! Runtime state that outlives a redeploy, such as a target's health.
//!
//! A new snapshot is compiled while the old one still holds the state, and finds it here by name. State that no snapshot
//! holds any longer is dropped.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

pub(crate) struct Registry<T>(Mutex<HashMap<String, Weak<T>>>);

impl<T> Default for Registry<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Registry<T> {
    pub(crate) fn get_or_try<E>(&self, name: String, make: impl FnOnce() -> Result<T, E>) -> Result<Arc<T>, E> {
        let mut known = self.0.lock();
        if let Some(state) = known.get(&name).and_then(Weak::upgrade) {
            return Ok(state);
        }
        // Sweeping only when the map would grow keeps the cost of an insertion constant.
        if known.len() == known.capacity() {
            known.retain(|_, state| state.strong_count() > 0);
        }
        let state = Arc::new(make()?);
        known.insert(name, Arc::downgrade(&state));
        Ok(state)
    }

    pub(crate) fn get(&self, name: String) -> Arc<T>
    where
        T: Default,
    {
        let Ok(state) = self.get_or_try(name, || Ok::<_, std::convert::Infallible>(T::default()));
        state
    }
}
