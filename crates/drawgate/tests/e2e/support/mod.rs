mod backend;
mod server;
mod wire;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use backend::{Backend, self_signed};
pub use server::{PASSWORD, Ran, Server, Setup};
pub use wire::{Connection, Message, Request};

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    assert!(
        drawgate_testbed::wait_for(Duration::from_secs(20), || holds().then_some(())).is_some(),
        "never happened: {what}"
    );
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "expected {parts:?} in:\n{text}");
}

/// A published API at `/NAME/1`. `more` is further members of a YAML flow map.
pub fn api(name: &str, backend: &Backend, more: &str) -> String {
    api_at(name, &format!("{{url: '{}'}}", backend.url), more)
}

pub fn api_at(name: &str, backend: &str, more: &str) -> String {
    format!(
        "---\n{{kind: Api, name: {name}, version: 1, context: /{name}, state: published, backend: {backend}, {more}}}\n"
    )
}

/// An application subscribed to version 1 of each API.
pub fn application(name: &str, apis: &[&str]) -> String {
    let subscriptions: String = apis.iter().map(|api| format!("{{api: {api}, version: 1}}, ")).collect();
    format!("---\n{{kind: Application, name: {name}, subscriptions: [{subscriptions}]}}\n")
}

pub fn user(name: &str, roles: &str) -> String {
    format!("---\n{{kind: User, name: {name}, password: '{PASSWORD}', roles: [{roles}]}}\n")
}
