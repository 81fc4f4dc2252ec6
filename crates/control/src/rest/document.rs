//! Adds to the OpenAPI document what holds for every route.

use serde_json::{Value, json};
use utoipa::{PartialSchema, ToSchema};

use super::confirm::WAIT_PARAMETER;
use super::problem::Problem;
use super::{LOST_NODES_HEADER, UNCONFIRMED_HEADER};

pub(super) fn complete(routes: &utoipa::openapi::OpenApi) -> Value {
    let mut document = json!(routes);
    document["info"] = json!({
        "title": "Drawgate management API", "version": "1", "license": {"name": "Apache-2.0", "identifier": "Apache-2.0"},
        "description": "Bodies are JSON or YAML. Lists are paged, edits take `If-Match`, and errors are problem documents.",
    });
    document["security"] = json!([{"token": []}, {"password": []}]);
    let components = &mut document["components"];
    components["securitySchemes"] =
        json!({"token": {"type": "http", "scheme": "bearer"}, "password": {"type": "http", "scheme": "basic"}});
    components["schemas"][&*Problem::name()] = json!(Problem::schema());
    let problem = json!({"schema": {"$ref": "#/components/schemas/Problem"}});
    components["responses"]["Problem"] =
        json!({"description": "Refused or failed.", "content": {"application/problem+json": problem}});
    let wait = format!(
        "How long to wait for the connected nodes to serve the change; the default is 30s. \
        The reply's `{UNCONFIRMED_HEADER}` header names those that did not, and `{LOST_NODES_HEADER}` those that are not connected."
    );
    components["parameters"]["Wait"] =
        json!({"name": WAIT_PARAMETER, "in": "query", "schema": {"type": "string"}, "description": wait});
    let paths = document["paths"].as_object_mut().into_iter().flat_map(|paths| paths.values_mut());
    for (method, operation) in paths.filter_map(Value::as_object_mut).flatten() {
        operation["responses"]["default"] = json!({"$ref": "#/components/responses/Problem"});
        if method != "get" {
            let own = operation["parameters"].as_array().cloned().unwrap_or_default();
            operation["parameters"] =
                own.into_iter().chain([json!({"$ref": "#/components/parameters/Wait"})]).collect();
        }
    }
    document
}
