//! Operations, for each type of API.

use drawgate_document::excerpt;
use drawgate_model::name_key;
use serde_json::{Value, json};

use super::api::Work;
use super::security::refusal;
use crate::loose::Loose;
use crate::project::{FLOWS, SECURED};

/// One of ours, without its policies, and the entry that names those.
pub(super) struct Translated<'t> {
    pub operation: Value,
    pub checks: Vec<Value>,
    pub written: &'t Value,
    pub field: String,
}

pub(super) fn translate<'w>(work: &mut Work<'w>) -> Vec<Translated<'w>> {
    let (data, mut all) = (work.data, Vec::new());
    let listed = data["operations"].list();
    match data["type"].as_str().unwrap_or_default() {
        _ if work.project.is_product() => return of_product(work),
        "GRAPHQL" => return of_graphql(work),
        "HTTP" | "SOAP" | "WS" | "SSE" => {}
        other => work.block("type", format!("an API of the type {} has no counterpart", excerpt(other))),
    }
    let (is_stream, mut seen) =
        (!["HTTP", "SOAP"].contains(&data["type"].as_str().unwrap_or_default()), std::collections::HashSet::new());
    for (index, written) in listed.iter().enumerate() {
        let field = format!("operations[{index}]");
        let method = if is_stream { "GET".into() } else { written["verb"].clone() };
        let mut operation = json!({"method": method, "path": path(work, &field, &written["target"])});
        if !seen.insert(drawgate_openapi::path_shape(&format!("{} {}", operation["method"], operation["path"]))) {
            let earlier = all.iter().map(|it: &Translated<'_>| it.written).find(|it| it["target"] == written["target"]);
            let is_alike = |it: &Value| {
                ["authType", "scopes", "throttlingPolicy", "operationPolicies"]
                    .iter()
                    .all(|name| it[name] == written[name])
            };
            if !earlier.is_some_and(is_alike) {
                work.block(&field, "an earlier operation takes the same calls, with other settings");
            }
            continue;
        }
        let checks = protect(work, &field, written, &mut operation);
        all.push(Translated { operation, checks, written, field });
    }
    if all.is_empty() {
        let operation = json!({"method": "*", "path": "/*"});
        all.push(Translated { operation, checks: Vec::new(), written: &Value::Null, field: "operations".into() });
    }
    all
}

/// Our template for one of RFC 6570.
fn path(work: &mut Work<'_>, field: &str, target: &Value) -> String {
    let target = target.text().unwrap_or_default();
    let path = target.split("{?").next().and_then(|it| it.split('?').next()).unwrap_or_default();
    if path != target {
        work.note(field, "the query takes no part in choosing an operation");
    }
    let path = match path.rsplit_once("/{+").filter(|(_, last)| last.ends_with('}') && !last.contains('/')) {
        Some((start, _)) => format!("{start}/*"),
        None => path.replace("{+", "{"),
    };
    if path.starts_with('/') { path } else { format!("/{path}") }
}

fn protect(work: &mut Work<'_>, field: &str, written: &Value, operation: &mut Value) -> Vec<Value> {
    operation["limits"] = work.limits(field, &written["throttlingPolicy"]).into();
    // An API's own tier takes the place of its operations'.
    if !work.api["limits"].list().is_empty() {
        operation["limits"] = json!([]);
    }
    let wrong_kind = |when: &str| {
        let message = "Incorrect Access Token Type is provided";
        vec![refusal(when.into(), 401, json!({"code": "900905", "message": message, "description": message}))]
    };
    match written["authType"].as_str() {
        Some("None") if needs_certificate(work) => return Vec::new(),
        Some("None") => {
            operation["auth"] = json!(["none"]);
            work.api["anonymous_limits"] =
                super::tiers::limits(work.catalog, crate::project::TierLevel::Subscription, "Unauthenticated")
                    .unwrap_or_default()
                    .into();
            return Vec::new();
        }
        _ => {
            (operation["scopes"], operation["any_scope"]) =
                (written["scopes"].clone(), (written["scopes"].list().len() > 1).into())
        }
    }
    if !written["scopes"].list().is_empty() && work.api["auth"] != json!(["oauth2"]) {
        work.note("securityScheme", "where an operation needs a scope, API keys and certificates need it too");
    }
    match written["authType"].as_str() {
        Some("Application") => wrong_kind("user.name != null"),
        Some("Application User") => wrong_kind("user.name == null"),
        _ => Vec::new(),
    }
}

/// Queries pass unread, so their fields can only be protected all alike.
fn of_graphql<'w>(work: &mut Work<'w>) -> Vec<Translated<'w>> {
    let listed = work.data["operations"].list();
    let is_open = !listed.is_empty() && listed.iter().all(|it| it["authType"] == "None");
    for (index, it) in listed.iter().enumerate() {
        let has_policies = FLOWS.iter().any(|flow| !it["operationPolicies"][flow].list().is_empty());
        let is_usual = (is_open || it["authType"] == SECURED)
            && it["scopes"].list().is_empty()
            && it["throttlingPolicy"].is("Unlimited");
        if has_policies || !is_usual {
            work.block(
                &format!("operations[{index}]"),
                "a GraphQL field cannot have security, a tier or policies of its own",
            );
        }
    }
    work.note("type", "queries pass unread: they are not checked against the schema, nor for depth or complexity");
    let one = |method: &str| {
        let operation = crate::loose::without_nulls(
            json!({"method": method, "path": "/", "auth": (is_open && !needs_certificate(work)).then_some(["none"])}),
        );
        Translated { operation, checks: Vec::new(), written: &Value::Null, field: "operations".into() }
    };
    vec![one("POST"), one("GET")]
}

fn of_product<'w>(work: &mut Work<'w>) -> Vec<Translated<'w>> {
    let mut all = Vec::new();
    for (index, member) in work.data["apis"].list().iter().enumerate() {
        let (field, label) = (format!("apis[{index}]"), crate::project::label(member));
        let outline = work.catalog.apis.get(&name_key(&label)).copied().unwrap_or_default();
        if outline.is_unfinished {
            work.block(&field, format!("the member {} is not translated whole", excerpt(&label)));
        }
        for written in member["operations"].list() {
            let from = json!({"api": member["name"], "version": member["version"]});
            let mut operation =
                json!({"method": written["verb"], "path": path(work, &field, &written["target"]), "from": from});
            let checks = protect(work, &field, written, &mut operation);
            // It is open only if both the product and the member say so.
            let is_open = operation["auth"].take().is_array();
            if !is_open && outline.is_partly_open {
                operation["auth"] = work.api["auth"].clone();
            }
            all.push(Translated {
                operation: crate::loose::without_nulls(operation),
                checks,
                written: &Value::Null,
                field: field.clone(),
            });
        }
    }
    if all.is_empty() {
        work.block("apis", "the product has no operations");
    }
    all
}

/// Then WSO2 asks for it also on an operation that has no other security.
fn needs_certificate(work: &Work<'_>) -> bool {
    work.api["auth"] == json!(["mutual-tls"])
}
