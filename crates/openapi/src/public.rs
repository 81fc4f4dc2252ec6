//! A description as consumers get it: it points at the gateway, asks for the gateway's credentials, and tells nothing
//! of the backend.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Map, Value as Json, json};

use crate::description::{METHODS, target};
use crate::place::Place;
use crate::walk::{Room, described, path_shape};

/// Past this, which only references can bring about, operations are given without their details.
const MOST_COPIED: usize = 128 << 20;
/// Where the targets of references go whose own place is not given out.
const SHARED: &str = "x-shared";

/// How the gateway serves an API.
pub struct Front<'f> {
    pub title: &'f str,
    pub version: &'f str,
    pub url: &'f str,
    pub token_url: &'f str,
    pub api_key_header: &'f str,
    pub operations: Vec<Exposed<'f>>,
}

pub struct Exposed<'f> {
    /// `*` for every method.
    pub method: &'f str,
    pub path: &'f str,
    pub takes_tokens: bool,
    pub takes_keys: bool,
    pub scopes: Vec<&'f str>,
}

/// With no description of the author's, one is made of the operations alone.
pub fn for_consumers(written: Option<Json>, front: &Front<'_>) -> Json {
    let mut root = written.unwrap_or_else(|| json!({"openapi": "3.1.0"}));
    let mut room = Room(MOST_COPIED);
    let (is_swagger, paths) = (root.get("swagger").is_some(), paths(&root, front, &mut room));
    let mut withheld = json!({"paths": std::mem::replace(&mut root["paths"], paths.into())});
    let Json::Object(members) = &mut root else { return root };
    members.iter_mut().filter(|(key, _)| key.starts_with("x-")).for_each(|(key, member)| withheld[key] = member.take());
    members.retain(|key, _| !["security", "host", "basePath", "schemes"].contains(&key.as_str()));
    for section in ["info", if is_swagger { "securityDefinitions" } else { "components" }] {
        if !root[section].is_object() {
            root[section] = json!({});
        }
    }
    // Those in use have been copied to their paths.
    let path_items =
        root.get_mut("components").and_then(Json::as_object_mut).and_then(|all| all.shift_remove("pathItems"));
    withheld["components"] = json!({"pathItems": path_items});
    strip(&mut root, Place::Object);
    keep_targets(&mut root, &withheld, &mut room);
    (root["info"]["title"], root["info"]["version"]) = (front.title.into(), front.version.into());

    let scopes: BTreeSet<_> = front.operations.iter().flat_map(|it| &it.scopes).collect();
    let scopes: Json = scopes.into_iter().map(|scope| (*scope, "")).collect();
    let key = json!({"type": "apiKey", "in": "header", "name": front.api_key_header});
    if is_swagger {
        let token = json!({"type": "oauth2", "flow": "application", "tokenUrl": front.token_url, "scopes": scopes});
        root["securityDefinitions"] = json!({"oauth2": token, "apiKey": key});
        let (scheme, rest) = front.url.split_once("://").unwrap_or_default();
        let (host, base) = rest.split_once('/').unwrap_or((rest, ""));
        (root["schemes"], root["host"], root["basePath"]) = (json!([scheme]), host.into(), format!("/{base}").into());
    } else {
        let token =
            json!({"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": front.token_url, "scopes": scopes}}});
        root["components"]["securitySchemes"] = json!({"oauth2": token, "apiKey": key});
        root["servers"] = json!([{"url": front.url}]);
    }
    root
}

/// Only what the gateway lets through.
fn paths(root: &Json, front: &Front<'_>, room: &mut Room) -> Map<String, Json> {
    let exposed: HashMap<_, _> = front.operations.iter().map(|it| ((it.method, path_shape(it.path)), it)).collect();
    let wildcards: Vec<_> =
        front.operations.iter().filter_map(|it| Some((it, it.path.strip_suffix('*')?))).take(100).collect();
    let (mut paths, mut told) = (Map::new(), BTreeSet::new());
    let mut add = |method: &str, path: &str, mut operation: Json, exposed: &Exposed<'_>| {
        let ways =
            [(exposed.takes_tokens, json!({"oauth2": exposed.scopes})), (exposed.takes_keys, json!({"apiKey": []}))];
        operation["security"] = ways.into_iter().filter_map(|(is_taken, way)| is_taken.then_some(way)).collect();
        let (item, lower) = (paths.entry(path).or_insert(json!({})), method.to_ascii_lowercase());
        *(if METHODS.contains(&&*lower) { &mut item[lower] } else { &mut item["additionalOperations"][method] }) =
            operation;
    };
    for it in described(root) {
        let exact = [&*it.method, "*"].into_iter().find_map(|method| exposed.get(&(method, path_shape(it.path))));
        let covering = wildcards
            .iter()
            .filter(|(own, start)| [&*it.method, "*"].contains(&own.method) && it.path.starts_with(start));
        let Some(exposed) = exact.or(covering.max_by_key(|(_, start)| start.len()).map(|(own, _)| own)) else {
            continue;
        };
        let mut operation = room.copy(it.operation).filter(Json::is_object).unwrap_or(json!({}));
        let mut named = BTreeSet::new();
        let once = it
            .written_parameters
            .iter()
            .zip(&it.parameters)
            .filter(|(_, it)| named.insert(["in", "name"].map(|key| it[key].as_str())));
        if !it.parameters.is_empty() {
            operation["parameters"] = once.map_while(|(written, _)| room.copy(written)).collect();
        }
        add(&it.method, it.path, operation, exposed);
        told.insert((exposed.method, exposed.path));
    }
    for exposed in front.operations.iter().filter(|it| !told.contains(&(it.method, it.path))) {
        let path = exposed.path.strip_suffix('*').map_or(exposed.path.into(), |start| format!("{start}{{rest}}"));
        let names = path.split('{').skip(1).filter_map(|piece| piece.split('}').next());
        let parameter = |name| match root.get("swagger") {
            Some(_) => json!({"name": name, "in": "path", "required": true, "type": "string"}),
            None => json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}),
        };
        let parameters: Vec<_> = names.map(parameter).collect();
        let operation =
            json!({"parameters": parameters, "responses": {"default": {"description": "The backend's reply."}}});
        let methods =
            if exposed.method == "*" { vec!["GET", "POST", "PUT", "PATCH", "DELETE"] } else { vec![exposed.method] };
        methods.into_iter().for_each(|method| add(method, &path, operation.clone(), exposed));
    }
    paths
}

/// Copies what references lead to out of the parts that are withheld.
fn keep_targets(root: &mut Json, withheld: &Json, room: &mut Room) {
    let (mut wanted, mut shared) = (Wanted { withheld, numbers: HashMap::new(), targets: Vec::new() }, Map::new());
    wanted.redirect(root, Place::Object);
    while let Some((target, place)) = wanted.targets.get(shared.len()).copied() {
        let mut copy = room.copy(target).unwrap_or(json!({}));
        strip(&mut copy, place);
        wanted.redirect(&mut copy, place);
        shared.insert(format!("part{}", shared.len()), copy);
    }
    if !shared.is_empty() {
        root[SHARED] = shared.into();
    }
}

struct Wanted<'j> {
    withheld: &'j Json,
    numbers: HashMap<String, usize>,
    targets: Vec<(&'j Json, Place)>,
}

impl Wanted<'_> {
    fn redirect(&mut self, json: &mut Json, place: Place) {
        match json {
            _ if place == Place::Data => {}
            Json::Array(items) => items.iter_mut().for_each(|item| self.redirect(item, place.item())),
            Json::Object(members) => {
                if let Some(Json::String(reference)) = members.get_mut("$ref")
                    && !matches!(reference.as_str(), "#" | "#/components")
                    && let Some(found) = target(self.withheld, reference)
                {
                    let number = self.numbers.entry(reference.clone()).or_insert_with(|| {
                        self.targets.push((found, place));
                        self.targets.len() - 1
                    });
                    *reference = format!("#/{SHARED}/part{number}");
                }
                members.iter_mut().for_each(|(key, member)| self.redirect(member, place.member(key)));
            }
            _ => {}
        }
    }
}

/// Extensions often hold backends' addresses and credentials. Those of schemas guide code generators, and stay.
fn strip(json: &mut Json, place: Place) {
    match json {
        _ if !matches!(place, Place::Object | Place::Objects | Place::Components) => {}
        Json::Array(items) => items.iter_mut().for_each(|item| strip(item, place.item())),
        Json::Object(members) => {
            members.retain(|key, _| {
                place == Place::Objects || !(key.starts_with("x-") || key == "servers" || key == "server")
            });
            members.iter_mut().for_each(|(key, member)| strip(member, place.member(key)));
        }
        _ => {}
    }
}
