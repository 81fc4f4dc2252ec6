//! The gateway's errors, with WSO2's statuses, codes and bodies. Clients match these texts, odd spaces included.

use std::time::UNIX_EPOCH;

use drawgate_model::Timestamp;
use drawgate_model::dialect::{Reason, Refused, Throttle, Worded};
use drawgate_model::manifest::{Held, KeyKind};
use http::StatusCode;
use http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use serde_json::json;

const WRONG: &str = "Make sure you have provided the correct security credentials";
const NOT_AUTHORIZED: &str = "User is NOT authorized to access the Resource";
const THROTTLED: &str = "Message throttled out";
const RUNTIME: &str = "Runtime Error";
const REALM: &str = "realm=\"WSO2 API Manager\"";
const REPORT: Option<&str> = Some("Status report");

/// Our codes for what WSO2 calls an endpoint's fault, each with its code and description there.
pub(crate) const BACKEND_FAULTS: [(&str, u32, &str); 3] = [
    ("backend-unreachable", 101_503, "Error connecting to the back end"),
    ("backend-timeout", 101_504, "Send timeout"),
    ("backend-invalid", 101_505, "Connection closed"),
];

struct Error {
    status: u16,
    code: u32,
    of_type: Option<&'static str>,
    message: Option<&'static str>,
    description: String,
    next_access: Option<Timestamp>,
}

fn plain(status: u16, code: u32, message: &'static str, description: impl Into<String>) -> Error {
    Error { status, code, of_type: None, message: Some(message), description: description.into(), next_access: None }
}

fn report(status: u16, code: u32, message: &'static str, description: &str) -> Error {
    Error { of_type: REPORT, ..plain(status, code, message, description) }
}

fn unauthenticated(status: u16, code: u32, message: &'static str) -> Error {
    plain(status, code, message, format!("{message}. {WRONG}"))
}

fn error(refused: &Refused<'_>) -> Error {
    let backend = |index: usize| report(500, BACKEND_FAULTS[index].1, RUNTIME, BACKEND_FAULTS[index].2);
    match refused.reason {
        Reason::Undecided => unauthenticated(500, 900_900, "Unclassified Authentication Failure"),
        Reason::InvalidCredentials => unauthenticated(401, 900_901, "Invalid Credentials"),
        Reason::RevokedToken => plain(401, 900_901, "Invalid Credentials", format!("Invalid JWT token. {WRONG}")),
        Reason::MissingCredentials => {
            let (token, key) =
                (refused.token_header.unwrap_or("Authorization"), refused.key_header.unwrap_or("ApiKey"));
            let advice = format!(
                "Invalid Credentials. Make sure your API invocation call has a header: \
                 '{token} : Bearer ACCESS_TOKEN' or '{token} : Basic ACCESS_TOKEN' or '{key} : API_KEY'"
            );
            plain(401, 900_902, "Missing Credentials", advice)
        }
        Reason::NotSubscribed(Some(Held::Blocked)) => {
            unauthenticated(401, 900_907, "The requested API is temporarily blocked")
        }
        Reason::NotSubscribed(Some(_)) => unauthenticated(401, 900_909, "The subscription to the API is inactive"),
        Reason::NotSubscribed(None) => {
            plain(403, 900_908, "Resource forbidden ", format!("{NOT_AUTHORIZED}. API Subscription validation failed."))
        }
        Reason::OutOfReach => {
            plain(403, 900_908, "Resource forbidden ", format!("{NOT_AUTHORIZED}. {}", refused.detail))
        }
        Reason::InsufficientScope => plain(
            403,
            900_910,
            "The access token does not allow you to access the requested resource",
            format!("{NOT_AUTHORIZED}: {}. Scope validation failed.", refused.operation),
        ),
        Reason::BadCertificate => unauthenticated(
            401,
            900_911,
            "The mutual SSL authentication has failed due to invalid/missing client certificate",
        ),
        Reason::WrongAudience => {
            plain(403, 900_914, "The access token does not allow you to access the requested resource", refused.detail)
        }
        Reason::Throttled { level, until } => throttled(level, until),
        Reason::DeniedByRule => {
            plain(403, 900_805, "Message blocked", "You have been blocked from accessing the resource")
        }
        Reason::NoBackend(KeyKind::Sandbox) => {
            report(403, 900_901, RUNTIME, "Sandbox key offered to the API with no sandbox endpoint")
        }
        Reason::NoBackend(KeyKind::Production) => {
            report(403, 900_901, RUNTIME, "Production key offered to the API with no production endpoint")
        }
        Reason::NoSuchApi => report(404, 404, "Not Found", "The requested resource is not available."),
        Reason::NoSuchOperation => report(404, 404, RUNTIME, "No matching resource found for given API Request"),
        Reason::MethodNotAllowed => report(405, 405, RUNTIME, "Method not allowed for given API resource"),
        Reason::BackendUnreachable => backend(0),
        Reason::BackendTimeout => backend(1),
        Reason::BackendInvalid => backend(2),
        Reason::Violation => {
            plain(400, 400, "Bad Request", format!("Schema validation failed in the Request: {}", refused.detail))
        }
        Reason::ApiBlocked => {
            let text =
                "This API has been blocked temporarily. Please try again later or contact the system administrators.";
            Error { of_type: Some("API blocked"), message: None, ..plain(503, 700_700, "", text) }
        }
        Reason::Other => report(refused.status.as_u16(), refused.status.as_u16().into(), RUNTIME, refused.detail),
    }
}

fn throttled(level: Throttle, until: Timestamp) -> Error {
    let code = match level {
        Throttle::Backend => return plain(503, 900_801, "API Limit Reached", "API not accepting requests"),
        Throttle::PlanBurst => return plain(429, 900_807, THROTTLED, "You have exceeded your quota"),
        Throttle::Api => 900_800,
        Throttle::Operation => 900_802,
        Throttle::Application => 900_803,
        Throttle::Plan => 900_804,
    };
    let until = Timestamp::from_seconds(Timestamp(until.0 + 999).seconds());
    let description = format!("You have exceeded your quota .You can access API after {}", access_time(until));
    Error { next_access: Some(until), ..plain(429, code, THROTTLED, description) }
}

fn http_date(at: Timestamp) -> String {
    httpdate::fmt_http_date(UNIX_EPOCH + at.since(Timestamp(0)))
}

/// As in `2026-Mar-05 10:15:00+0000 UTC`.
fn access_time(at: Timestamp) -> String {
    let date = http_date(at);
    format!("{}-{}-{} {}+0000 UTC", &date[12..16], &date[8..11], &date[5..7], &date[17..25])
}

pub(super) fn word(refused: &Refused<'_>) -> Worded {
    let Error { status, code, of_type, message, description, next_access } = error(refused);
    let mut headers = Vec::from_iter(next_access.map(|at| (RETRY_AFTER, http_date(at))));
    if status == 401 {
        let key = refused.key_header.map(|_| format!("API Key {REALM}, ")).unwrap_or_default();
        let bearer = refused.token_header.map(|_| format!("Bearer {REALM}, ")).unwrap_or_default();
        let why = "error=\"invalid_token\", error_description=\"The provided token is invalid\"";
        headers.push((WWW_AUTHENTICATE, format!("Internal API Key {REALM}, {key}{bearer}{why}")));
    }
    let (media_type, body) = if refused.is_soap {
        let side = if status < 500 { "Client" } else { "Server" };
        let [reason, detail] = [message.or(of_type).unwrap_or_default(), &description].map(|text| {
            let mut escaped = String::new();
            drawgate_content::xml::escape(&text.replace(char::is_control, " "), &mut escaped)
                .map(|()| escaped)
                .unwrap_or_default()
        });
        ("text/xml; charset=UTF-8", soap_fault(&format!("soapenv:{side}"), &reason, &detail))
    } else {
        let mut body = json!({
            "code": code.to_string(),
            "type": of_type,
            "message": message,
            "description": description,
            "nextAccessTime": next_access.map(access_time),
        });
        body.as_object_mut().into_iter().for_each(|members| members.retain(|_, value| !value.is_null()));
        ("application/json; charset=UTF-8", body.to_string())
    };
    headers.push((CONTENT_TYPE, media_type.into()));
    Worded { status: StatusCode::from_u16(status).unwrap_or(refused.status), headers, body }
}

/// A SOAP 1.1 fault, of parts that are escaped already.
pub(crate) fn soap_fault(code: &str, reason: &str, detail: &str) -> String {
    let detail = if detail.is_empty() { String::new() } else { format!("<detail>{detail}</detail>") };
    format!(
        "<soapenv:Envelope xmlns:soapenv=\"http://schemas.xmlsoap.org/soap/envelope/\"><soapenv:Body><soapenv:Fault>\
         <faultcode>{code}</faultcode><faultstring>{reason}</faultstring>{detail}\
         </soapenv:Fault></soapenv:Body></soapenv:Envelope>"
    )
}
