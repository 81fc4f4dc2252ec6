//! Serves the web application: one page for the Store, the Publisher and Admin, and its assets.

use std::io::Read;

use axum::Router;
use axum::body::Bytes;
use axum::http::header::{
    ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, VARY,
    X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;

/// By name, and gzipped.
static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

const AREAS: [&str; 4] = ["store", "publisher", "admin", "account"];
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

pub fn routes() -> Router {
    let page = get(async |headers: HeaderMap| serve("index.html", "no-cache", &headers));
    // An asset's name holds the hash of its content.
    let asset = async |uri: Uri, headers: HeaderMap| serve(&uri.path()[1..], "max-age=31536000, immutable", &headers);
    let paths = AREAS.iter().flat_map(|area| ["", "/", "/{*rest}"].map(|rest| format!("/{area}{rest}")));
    paths
        .fold(Router::new(), |router, path| router.route(&path, page.clone()))
        .route("/", get(async || Redirect::temporary("/store")))
        .route("/assets/{name}", get(asset))
}

fn packed(name: &str) -> Option<Bytes> {
    // So that work on the application needs no new binary.
    #[cfg(debug_assertions)]
    if let Some(folder) = std::env::var_os("DRAWGATE_CONSOLE_FOLDER") {
        let (file, mut packed) = (std::fs::File::open(std::path::Path::new(&folder).join(name)).ok()?, Vec::new());
        flate2::read::GzEncoder::new(file, flate2::Compression::default()).read_to_end(&mut packed).ok()?;
        return Some(packed.into());
    }
    FILES.iter().find(|(own, _)| *own == name).map(|(_, packed)| Bytes::from_static(packed))
}

fn takes_gzip(request: &HeaderMap) -> bool {
    let codings = request.get_all(ACCEPT_ENCODING).iter().filter_map(|value| value.to_str().ok());
    codings.flat_map(|list| list.split(',')).any(|coding| {
        let (name, weight) = coding.split_once(';').unwrap_or((coding, "q=1"));
        name.trim().eq_ignore_ascii_case("gzip") && weight.contains(|digit| matches!(digit, '1'..='9'))
    })
}

fn serve(name: &str, caching: &'static str, request: &HeaderMap) -> Result<Response, StatusCode> {
    let packed = packed(name).ok_or(StatusCode::NOT_FOUND)?;
    let media_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "application/octet-stream",
    };
    let mut response = if takes_gzip(request) {
        ([(CONTENT_ENCODING, "gzip")], packed).into_response()
    } else {
        let mut plain = Vec::new();
        flate2::read::GzDecoder::new(&*packed)
            .read_to_end(&mut plain)
            .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
        plain.into_response()
    };
    let headers = [
        (CONTENT_TYPE, media_type),
        (CACHE_CONTROL, caching),
        (VARY, "Accept-Encoding"),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "same-origin"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    Ok(response)
}
