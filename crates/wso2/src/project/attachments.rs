//! What a project holds beside its API object: documents, its image, and certificates.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use drawgate_document::{Fault, decode, excerpt};
use drawgate_http::CertificateFacts;
use drawgate_model::manifest::{Document, Logo};
use serde_json::Value;

use super::Project;
use crate::files::Files;
use crate::finding::Place;
use crate::loose::{Loose, to_json};

/// Other descriptions than OpenAPI are shown as documents: the file's end, the title, and the language.
const SCHEMAS: [(&str, &str, &str); 4] = [
    ("schema.graphql", "GraphQL schema", "graphql"),
    ("asyncapi.yaml", "AsyncAPI description", "yaml"),
    ("asyncapi.json", "AsyncAPI description", "json"),
    (".wsdl", "WSDL", "xml"),
];
const READ_ELSEWHERE: [&str; 12] = [
    "APIs/",
    "Client-certificates/",
    "Definitions/",
    "Docs/",
    "Endpoint-certificates/",
    "Image/",
    "Meta-information/",
    "Policies/",
    "Sequences/",
    "WSDL/",
    "Interceptors/",
    "libs/",
];

#[derive(Clone)]
pub(crate) struct EndpointCertificate {
    pub alias: String,
    pub endpoint: String,
    pub pem: String,
    pub place: Place,
}

#[derive(Clone)]
pub(crate) struct ClientCertificate {
    pub alias: String,
    pub tier: Option<String>,
    pub is_sandbox: bool,
    pub pem: String,
    pub place: Place,
}

impl EndpointCertificate {
    pub(super) fn new(entry: &Value, pem: String, place: &Place) -> Self {
        let endpoint = entry.any(&["endpoint", "hostName", "host"]).text().unwrap_or_default();
        Self { alias: entry["alias"].text().unwrap_or_default(), endpoint, pem, place: place.clone() }
    }
}

impl ClientCertificate {
    pub(super) fn new(entry: &Value, pem: String, place: &Place) -> Self {
        let (alias, tier) = (entry["alias"].text().unwrap_or_default(), entry["tierName"].text());
        Self { alias, tier, is_sandbox: entry["keyType"].is("sandbox"), pem, place: place.clone() }
    }
}

/// WSO2 exports PEM, bare base64, DER, and PEM that it has put through base64 again.
pub(super) fn pem(bytes: &[u8]) -> Result<String, String> {
    let mut content = bytes.to_vec();
    for _ in 0..4 {
        let Some(text) = decode(&content).ok().filter(|_| content.first() != Some(&0x30)) else { break };
        if CertificateFacts::read(text.as_bytes()).is_ok() && !text.contains("PRIVATE KEY") {
            return Ok(text.trim().replace("\r\n", "\n"));
        }
        let inner = text.replace("-----BEGIN CERTIFICATE-----", "").replace("-----END CERTIFICATE-----", "");
        content = BASE64_STANDARD.decode(inner.replace(char::is_whitespace, "")).map_err(|_| "it is no certificate")?;
    }
    let pem = format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----", BASE64_STANDARD.encode(content));
    CertificateFacts::read(pem.as_bytes()).map(|_| pem).map_err(|_| "it is no certificate".into())
}

/// An entry of an index, with its certificate and its place.
type Indexed = (Value, String, Place);
fn certificates(files: &Files, folder: &str, index: &str) -> Result<Option<Vec<Indexed>>, Fault> {
    let older = files.data(&format!("Meta-information/{index}"))?.filter(|_| !folder.contains('/'));
    let listed = files.data(&format!("{folder}/{index}"))?.or(older);
    let Some((file, node)) = listed else { return Ok(None) };
    let entry = |node: &drawgate_document::Node| {
        let (entry, fault) = (to_json(node), |why: String| Fault::new(why).at(node.at).in_file(&file));
        let written = entry["certificate"].text().unwrap_or_default();
        let kind = entry["keyType"].text().unwrap_or_default();
        let paths = [format!("{folder}/{written}"), format!("{folder}/{kind}/{written}")];
        let found = paths.iter().find_map(|path| files.0.get(path)).map_or(written.as_bytes(), Vec::as_slice);
        let pem = pem(found).map_err(|why| fault(format!("`{}`: {why}, or its file is missing", excerpt(&written))))?;
        Ok((entry, pem, Place { file: file.clone(), line: Some(node.at.line) }))
    };
    node.items().iter().map(entry).collect::<Result<_, _>>().map(Some)
}

impl Project {
    pub(super) fn attach(&mut self, files: &Files) -> Result<(), Fault> {
        let endpoints = certificates(files, "Endpoint-certificates", "endpoint_certificates")?.unwrap_or_default();
        self.endpoint_certificates =
            endpoints.into_iter().map(|(it, pem, place)| EndpointCertificate::new(&it, pem, &place)).collect();
        let mut clients = None;
        for folder in ["Client-certificates", "Client-certificates/PRODUCTION", "Client-certificates/SANDBOX"] {
            for (entry, pem, place) in certificates(files, folder, "client_certificates")?.into_iter().flatten() {
                let certificate = ClientCertificate::new(&entry, pem, &place);
                let is_sandbox = certificate.is_sandbox || folder.ends_with("SANDBOX");
                clients.get_or_insert_with(Vec::new).push(ClientCertificate { is_sandbox, ..certificate });
            }
        }
        // Our own exports have none, since only their digests are kept.
        self.client_certificates = clients.or(self.own.is_none().then(Vec::new));

        self.read_documents(files)?;
        if let Some(path) = files.paths_in("Image/").next() {
            let logo = Logo::from_bytes(files.0[path].clone()).map(|logo| logo.to_url());
            self.logo =
                logo.inspect_err(|why| self.findings.note(&Place::file(path), format!("it is left out: {why}"))).ok();
        }
        for path in files.paths_in("Interceptors/").chain(files.paths_in("libs/")) {
            self.findings.block(&Place::file(path), "interceptors and their libraries cannot be run");
        }
        for path in
            files.0.keys().filter(|path| path.contains('/') && !READ_ELSEWHERE.iter().any(|it| path.starts_with(it)))
        {
            self.findings.note(
                &Place::file(format!("{}/", path.split('/').next().unwrap_or_default())),
                "this folder is not read",
            );
        }
        Ok(())
    }

    fn read_documents(&mut self, files: &Files) -> Result<(), Fault> {
        let mut listed = Vec::new();
        if let Some((file, node)) = files.data("Docs/docs")? {
            listed.extend(node.items().iter().map(|it| (file.clone(), to_json(it))));
        }
        for stem in files
            .paths_in("Docs/")
            .filter_map(|path| Some(path.rsplit_once('.')?.0))
            .filter(|it| it.ends_with("/document"))
        {
            listed.extend(files.data(stem)?.map(|(file, node)| (file, to_json(&node))));
        }
        let mut documents = Vec::new();
        for (file, about) in listed {
            match document(files, &file, &about) {
                Ok(document) if documents.len() < 45 => documents.push(document),
                outcome => {
                    let (name, why) =
                        (about["name"].text().unwrap_or_default(), outcome.err().unwrap_or("there are too many"));
                    self.findings
                        .note(&Place::file(file), format!("the document `{}` is left out: {why}", excerpt(&name)));
                }
            }
        }
        for (end, title, language) in SCHEMAS {
            let Some(path) = files
                .0
                .keys()
                .find(|path| path.ends_with(end) && !path.starts_with("APIs/") && !path.starts_with("Docs/"))
            else {
                continue;
            };
            match files.text(path)?.filter(|text| text.len() < 1_000_000) {
                _ if documents.iter().any(|it: &Document| it.title == title) => {}
                Some(text) => documents.push(Document {
                    title: title.into(),
                    content: format!("````{language}\n{}\n````\n", text.trim()),
                }),
                None => self.findings.note(&Place::file(path), "it is left out: a document has at most 1 MiB"),
            }
        }
        self.documents = Some(documents).filter(|all| !all.is_empty());
        Ok(())
    }
}

fn document(files: &Files, index: &str, about: &Value) -> Result<Document, &'static str> {
    if about["visibility"].text().is_some() && !about["visibility"].is("API_LEVEL") {
        return Err("it is private, and ours are for all who see the API");
    }
    let (title, folder) = (about["name"].text().ok_or("it has no name")?, index.rsplit_once('/').unwrap_or_default().0);
    let file = about.any(&["fileName", "filePath"]).text().unwrap_or_default();
    let file = file.rsplit('/').next().unwrap_or_default();
    let paths = match about["sourceType"].is("FILE") {
        true if ![".md", ".markdown", ".txt"].iter().any(|end| file.to_lowercase().ends_with(end)) => {
            return Err("only text can be shown");
        }
        true => vec![format!("{folder}/{file}"), format!("Docs/FileContents/{file}")],
        false => {
            vec![format!("{folder}/{title}"), format!("{folder}/{title}.md"), format!("Docs/InlineContents/{title}")]
        }
    };
    // An export may have had to change the name of the content's file.
    let only_other =
        files.paths_in(folder).find(|path| folder != "Docs" && path[folder.len()..].starts_with('/') && *path != index);
    let path = paths.iter().map(String::as_str).find(|path| files.0.contains_key(*path)).or(only_other);
    let text = path.map(|path| files.text(path).map_err(|_| "it is not text")).transpose()?.flatten();
    let link = about["sourceUrl"].text().filter(|_| about["sourceType"].is("URL")).map(|url| format!("<{url}>"));
    let content = about["summary"].text().into_iter().chain(link.or(text)).collect::<Vec<_>>().join("\n\n");
    match content.len() {
        0..=0x10_0000 if !content.contains('\0') => Ok(Document { title, content }),
        _ => Err("it is not text of at most 1 MiB"),
    }
}
