//! A client of WSO2's REST APIs that checks each reply against their descriptions.

use std::sync::LazyLock;

use super::*;

pub const P: &str = "/api/am/publisher/v4";
pub const D: &str = "/api/am/devportal/v3";
pub const APICTL: &str = "apim:app_import_export apim:api_import_export apim:api_product_import_export apim:app_manage apim:sub_manage apim:api_view \
    apim:api_delete apim:app_owner_change apim:subscribe apim:api_publish apim:admin apim:policies_import_export apim:mcp_server_view";

/// WSO2's own descriptions of the two APIs.
static DESCRIPTIONS: LazyLock<Option<[Value; 2]>> = LazyLock::new(|| {
    let read = |path: PathBuf| {
        drawgate_openapi::to_json(&drawgate_document::parse_one(&std::fs::read(path).unwrap()).unwrap())
    };
    samples()
        .map(|samples| ["publisher", "devportal"].map(|name| read(samples.join(format!("openapi/{name}-api.yaml")))))
});

#[track_caller]
fn check_schema(line: &str, reply: &Message) {
    let Some([publisher, portal]) = &*DESCRIPTIONS else { return };
    let (method, target) = line.split_once(' ').unwrap();
    let path = target.split('?').next().unwrap();
    let (description, path) = path
        .strip_prefix(P)
        .map_or((portal, path.trim_start_matches(D).trim_start_matches("/api/am/devportal")), |path| (publisher, path));
    let fits = |template: &str| {
        template.split('/').count() == path.split('/').count()
            && template.split('/').zip(path.split('/')).all(|(own, given)| own == given || own.starts_with('{'))
    };
    let found = description["paths"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(template, _)| fits(template))
        .min_by_key(|(template, _)| template.matches('{').count());
    let responses = &found.unwrap_or_else(|| panic!("{line} is not described")).1[method.to_lowercase()]["responses"];
    let described =
        responses.get(reply.status().to_string()).unwrap_or(&responses["200"])["content"]["application/json"]["schema"]
            .clone();
    let schema = if reply.status() >= 400 { json!({"$ref": "#/components/schemas/Error"}) } else { described };
    if !schema.is_null() {
        // The description has one deployment where the server has a list of them.
        let shown = if line.contains("deploy-revision") && reply.status() < 400 {
            reply.json()[0].take()
        } else {
            reply.json()
        };
        let schema = if schema["type"] == "array" && !shown.is_array() { schema["items"].clone() } else { schema };
        let validator = jsonschema::draft4::new(
            &json!({"allOf": [schema], "components": {"schemas": description["components"]["schemas"]}}),
        )
        .unwrap();
        // The description says `object` for a policy's parameters, which are texts in all of WSO2's own files.
        let errors =
            validator.iter_errors(&shown).filter(|error| !error.instance_path().as_str().contains("/parameters/"));
        let errors: Vec<_> = errors.map(|error| format!("{}: {error}", error.instance_path())).collect();
        assert!(errors.is_empty(), "{line}: {errors:#?}");
    }
}

pub struct Pipeline<'s> {
    server: &'s Server,
    pub client: Value,
    pub token: String,
}

impl<'s> Pipeline<'s> {
    pub fn new(server: &'s Server, user: &str, scope: &str) -> Self {
        let asked = json!({"callbackUrl": "wso2.org", "clientName": "script", "tokenScope": "Production", "owner": user, "grantType": "password refresh_token", "saasApp": true});
        let [client, again] = [(); 2].map(|()| {
            server
                .control("POST /client-registration/v0.17/register")
                .basic(user, PASSWORD)
                .json(asked.clone())
                .send()
                .json()
        });
        assert_eq!(client, again);
        let client = json!({"client_id": client["clientId"], "client_secret": client["clientSecret"]});
        Self { server, token: text(&server.password_grant(&client, user, scope).json(), "access_token").into(), client }
    }

    #[track_caller]
    pub fn send(&self, line: &str, status: u16, body: impl FnOnce(Request) -> Request) -> Message {
        let reply = body(self.server.control(line).bearer(&self.token)).send();
        assert_eq!(reply.status(), status, "{line}: {}", reply.text());
        if reply.header("content-type") == Some("application/json") {
            check_schema(line, &reply);
        }
        reply
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.send(&format!("GET {path}"), 200, |it| it).json()
    }

    #[track_caller]
    pub fn json(&self, line: &str, status: u16, body: Value) -> Value {
        self.send(line, status, |it| it.json(body)).json()
    }

    #[track_caller]
    pub fn upload(&self, line: &str, status: u16, fields: &[(&str, &[u8])]) -> Value {
        let field = |(name, content): &(&str, &[u8])| {
            let file = if *name == "policySpecFile" { "" } else { "; filename=\"sent.zip\"" };
            [
                format!("--edge\r\nContent-Disposition: form-data; name=\"{name}\"{file}\r\n\r\n").as_bytes(),
                content,
                b"\r\n",
            ]
            .concat()
        };
        let body = [fields.iter().flat_map(field).collect(), b"--edge--\r\n".to_vec()].concat();
        self.send(line, status, |it| it.header("Content-Type", "multipart/form-data; boundary=edge").body(body)).json()
    }

    #[track_caller]
    pub fn import(&self, query: &str, status: u16, archive: &[u8]) -> Value {
        self.upload(
            &format!("POST {P}/apis/import?preserveProvider=true&rotateRevision=false&{query}"),
            status,
            &[("file", archive)],
        )
    }

    #[track_caller]
    pub fn deploy(&self, id: &str) {
        let revision =
            self.json(&format!("POST {P}/apis/{id}/revisions"), 201, json!({"description": "first revision"}));
        let places = json!([{"name": "Default", "vhost": "localhost", "displayOnDevportal": true}]);
        let deployed =
            self.json(&format!("POST {P}/apis/{id}/deploy-revision?revisionId={}", text(&revision, "id")), 201, places);
        assert_eq!(deployed[0]["revisionUuid"], revision["id"]);
    }

    #[track_caller]
    pub fn change(&self, id: &str, action: &str, status: u16) -> Value {
        self.send(&format!("POST {P}/apis/change-lifecycle?action={action}&apiId={id}"), status, |it| it).json()
    }
}

pub fn start(manifests: &str) -> Server {
    Setup::new().set("wso2.rest_api=true").serving(&format!("{}{manifests}", user("ada", "subscriber")))
}

pub fn deployed(mut files: Files) -> Vec<u8> {
    files.push(data(
        "deployment_environments.yaml",
        "deployment_environments",
        json!([{"deploymentEnvironment": "Default"}]),
    ));
    zipped("x-1/", &files)
}
