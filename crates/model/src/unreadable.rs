//! What a node does with a snapshot entry of a later release. It refuses what the entry is about and goes on following,
//! so that it misses no revocation.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Id;
use crate::manifest::State;
use crate::snapshot::{ApiEntry, Denial, Entry, Key, Topic};

/// The members that say where an API is served.
const PLACE: [&str; 5] = ["name", "version", "context", "hosts", "default_version"];
/// A deny rule refuses what fits all its conditions, so leaving a new one out can only make it refuse more.
const CONDITIONS: [&str; 8] =
    ["name", "disabled", "addresses", "except_addresses", "user", "application", "api", "version"];

#[derive(Clone, Debug)]
pub struct Unreadable {
    pub key: Key,
    /// The entry as it came. The copy on disk keeps this, for a release that can read it.
    pub json: Value,
}

impl Entry {
    /// Reads an entry, or else as much of it as says which one it is.
    pub fn salvage(json: Value) -> Self {
        read(&json).unwrap_or_else(|| {
            let (topic, content) = parts(&json);
            let id = read(content.get("id").unwrap_or(&content[0])).unwrap_or_else(Id::generate);
            let key = Key(read(&topic.into()).unwrap_or(Topic::Unknown), id);
            Self::Unreadable(Box::new(Unreadable { key, json }))
        })
    }
}

impl Unreadable {
    /// What it is, for people.
    pub fn title(&self) -> String {
        let (topic, content) = parts(&self.json);
        let places = [&content["deployed"], &content["manifest"], &content[1], content];
        let named = places.into_iter().find(|place| place["name"].is_string()).unwrap_or(&Value::Null);
        let words = [Some(topic), named["name"].as_str(), named["version"].as_str()];
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    /// An entry that admits no call which the real one would refuse. Most need none, because their absence refuses.
    pub fn stand_in(&self) -> Option<Entry> {
        let ((_, content), Key(topic, id)) = (parts(&self.json), self.key);
        Some(match topic {
            Topic::Api => {
                let deployed = Some(read_only(&content["deployed"], &PLACE)?);
                Entry::Api(ApiEntry { deployed, ..ApiEntry::new(id, State::Blocked) })
            }
            Topic::Denial => {
                let (manifest, targets) = (read_only(&content["manifest"], &CONDITIONS)?, read(&content["targets"])?);
                Entry::Denial(Box::new(Denial { id, manifest, targets }))
            }
            Topic::Scope => Entry::Scope(id, read_only(&content[1], &["name", "roles"])?),
            _ => return None,
        })
    }
}

/// An entry is an object with one member, whose name is its topic.
fn parts(json: &Value) -> (&str, &Value) {
    let only = json.as_object().and_then(|members| members.iter().next());
    only.map_or(("", &Value::Null), |(topic, content)| (topic, content))
}

fn read<T: DeserializeOwned>(json: &Value) -> Option<T> {
    T::deserialize(json).ok()
}

fn read_only<T: DeserializeOwned>(json: &Value, members: &[&str]) -> Option<T> {
    read(&members.iter().filter_map(|name| Some((*name, json.get(name)?.clone()))).collect())
}
