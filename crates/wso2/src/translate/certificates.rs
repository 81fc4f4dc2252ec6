//! Endpoint certificates become a backend's authority, and each client certificate an application.

use drawgate_document::{Fault, excerpt};
use drawgate_http::CertificateFacts;
use drawgate_model::manifest::{Kind, Subscription};
use drawgate_model::{HttpUrl, name_key};
use serde_json::{Value, json};

use super::api::Work;
use crate::loose::{Loose, without_nulls};
use crate::project::EndpointCertificate;

/// A certificate is one application's, though it may be on many APIs, so that is named after its fingerprint.
pub(crate) const HOLDER_PREFIX: &str = "certificate-";

pub(crate) fn authority_name(api: &str, kind: &str) -> String {
    format!("{api} {kind} CA")
}

fn is_for(certificate: &EndpointCertificate, url: &HttpUrl) -> bool {
    let host = certificate.endpoint.rsplit("://").next().and_then(|rest| rest.split('/').next()).unwrap_or_default();
    url.tls && [&url.authority, &url.host].iter().any(|own| own.eq_ignore_ascii_case(host.trim_end_matches(":443")))
}

/// A backend's `tls`.
pub(super) fn authority(work: &mut Work<'_>, kind: &str, urls: &[HttpUrl]) -> Result<Value, Fault> {
    let all = &work.project.endpoint_certificates;
    let mut own: Vec<_> = all.iter().filter(|it| urls.iter().any(|url| is_for(it, url))).collect();
    own.dedup_by_key(|it| &it.pem);
    if own.is_empty() {
        return Ok(Value::Null);
    }
    if urls.iter().any(|url| url.tls && !own.iter().any(|it| is_for(it, url))) {
        work.out
            .findings
            .note(&own[0].place, "a backend trusts only its own certificates, and one of its endpoints has none");
    }
    for it in own
        .iter()
        .filter(|it| CertificateFacts::read(it.pem.as_bytes()).is_ok_and(|it| it.expires_at <= work.catalog.now))
    {
        work.out.findings.note(&it.place, format!("the certificate `{}` has expired", excerpt(&it.alias)));
    }
    let (name, pem) =
        (authority_name(&work.project.label(), kind), own.iter().map(|it| &*it.pem).collect::<Vec<_>>().join("\n"));
    work.out
        .add(Kind::Certificate, without_nulls(json!({"name": name, "team": work.catalog.team, "certificate": pem})))?;
    Ok(json!({"ca": name}))
}

pub(super) fn note_unused(work: &mut Work<'_>) {
    let is_used = |pem: &str| {
        work.out
            .manifests
            .iter()
            .any(|it| matches!(it, drawgate_model::manifest::Manifest::Certificate(it) if it.certificate.contains(pem)))
    };
    for it in work.project.endpoint_certificates.iter().filter(|it| !is_used(&it.pem)).collect::<Vec<_>>() {
        work.out.findings.note(
            &it.place,
            format!("the certificate `{}` is for no endpoint of this API, and is left out", excerpt(&it.alias)),
        );
    }
}

pub(super) fn of_clients(work: &mut Work<'_>) -> Result<(), Fault> {
    let (Some(certificates), label) = (&work.project.client_certificates, name_key(&work.project.label())) else {
        return Ok(());
    };
    let is_here = |it: &Subscription| name_key(&format!("{} {}", it.api, it.version)) == label;
    let (catalog, mut names) = (work.catalog, Vec::new());
    let without_this = |name: &str| {
        let mut holder = catalog.holders.get(name).cloned()?;
        holder.subscriptions.iter_mut().for_each(|all| all.retain(|it| !is_here(it)));
        Some(without_nulls(json!(holder)))
    };
    for certificate in certificates {
        let facts = CertificateFacts::read(certificate.pem.as_bytes()).map_err(|why| Fault::new(why.to_string()))?;
        let (alias, place) = (excerpt(&certificate.alias), &certificate.place);
        let name = format!("{HOLDER_PREFIX}{}", drawgate_tokens::to_hex(&drawgate_tokens::digest(&facts.der)[..8]));
        if !(facts.starts_at..facts.expires_at).contains(&catalog.now) {
            work.out.findings.note(place, format!("the certificate `{alias}` is not valid today, and is left out"));
            continue;
        }
        let tier = certificate.tier.clone().unwrap_or("Unlimited".into());
        if let Err(why) = work.has_plan(&tier)? {
            work.out.findings.block(place, why);
        } else if !names.contains(&name) {
            let mut holder = without_this(&name).unwrap_or(json!({"name": name, "description": alias, "grants": []}));
            let subscription =
                json!({"api": work.data["name"], "version": work.data["version"], "plan": tier, "carried_over": true});
            holder["subscriptions"] = holder["subscriptions"].list().iter().cloned().chain([subscription]).collect();
            holder["credentials"] = json!([{"certificate": certificate.pem, "sandbox": certificate.is_sandbox}]);
            work.out.add(Kind::Application, holder)?;
            names.push(name);
        }
    }
    let dropped = catalog
        .holders
        .iter()
        .filter(|(name, it)| !names.contains(name) && it.subscriptions.iter().flatten().any(is_here));
    dropped.filter_map(|(name, _)| without_this(name)).try_for_each(|holder| work.out.add(Kind::Application, holder))
}
