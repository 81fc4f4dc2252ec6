//! The settings of statistics, metrics, traces and the access log.

use std::path::PathBuf;

use drawgate_control::Retention;
use drawgate_gateway::{Observing, StatisticsConfig, Tracing};
use drawgate_model::{Endpoint, Span};
use http::{HeaderMap, HeaderName, HeaderValue};

use super::sources::Sources;
use super::values::{Parsed, at_least, count, read_word, size};
use crate::failure::{Failure, Place, Result};
use crate::files;

pub enum AccessLogPlace {
    Output,
    File(PathBuf),
}

/// Without the two files, which wait until the data directory is there.
pub(super) fn observing(sources: &Sources) -> Result<Observing> {
    let statistics = StatisticsConfig {
        interval: sources.require("statistics.interval", at_least(Span::seconds(1)))?,
        spool: sources.require("statistics.spool", size(1..=1 << 36))?,
        most_metered: sources.require("metrics.max_operations", count(0..=1_000_000))?,
        file: None,
    };
    let ca = sources.path("tracing.ca").map(|path| files::read_text(&path)).transpose().place("tracing.ca")?;
    ca.as_ref().map(|pem| drawgate_http::read_certificates(pem.as_bytes())).transpose().place("tracing.ca")?;
    let (share, headers) = (sources.require("tracing.sample", share)?, sources.read("tracing.headers", headers)?);
    let (follows_callers, service) =
        (sources.require("tracing.follow_callers", read_word)?, sources.require("tracing.service_name", str::parse)?);
    let tracing = sources.read("tracing.url", collector)?.map(|endpoint| Tracing {
        endpoint,
        headers: headers.unwrap_or_default(),
        ca,
        share,
        follows_callers,
        service,
    });
    Ok(Observing {
        statistics: sources.require::<bool, _>("statistics.enabled", read_word)?.then_some(statistics),
        recent_failures: sources.require("gateway.recent_failures", count(0..=1_000_000))?,
        access_log: None,
        tracing,
    })
}

pub(super) fn access_log(sources: &Sources) -> Result<Option<AccessLogPlace>> {
    Ok(match &*sources.require("log.access", str::parse::<String>)?.to_ascii_lowercase() {
        "off" | "false" | "no" => None,
        "stdout" | "-" | "on" | "true" | "yes" => Some(AccessLogPlace::Output),
        _ => sources.path("log.access").map(AccessLogPlace::File),
    })
}

pub(super) fn retention(sources: &Sources) -> Result<Retention> {
    let read = |key| sources.require(key, at_least(Span::seconds(60)));
    let days = read("statistics.retention")?;
    let finer = |key| match read(key)? {
        own if own > days && sources.is_given(key) => {
            Err(Failure::new(format!("{key} is longer than statistics.retention")))
        }
        own => Ok(own.min(days)),
    };
    Ok(Retention([finer("statistics.keep_minutes")?, finer("statistics.keep_hours")?, days]))
}

/// A URL with no path means OTLP's own.
fn collector(text: &str) -> Parsed<Endpoint> {
    let mut endpoint: Endpoint = text.parse()?;
    if matches!(&*endpoint.url.path, "" | "/") {
        endpoint.url.path = "/v1/traces".into();
    }
    Ok(endpoint)
}

fn share(text: &str) -> Parsed<f64> {
    let (number, whole) = text.trim().strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let share = number.trim().parse::<f64>().ok().map(|number| number / whole);
    share
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or_else(|| "expected a share from 0 to 1, such as 0.01 or 1%".into())
}

/// As OpenTelemetry's own variable has them. An error does not repeat the text, which may be a secret.
fn headers(text: &str) -> Parsed<HeaderMap> {
    let header = |(index, pair): (usize, &str)| {
        let read = pair.split_once('=').and_then(|(name, value)| {
            let value: Vec<u8> = percent_encoding::percent_decode_str(value.trim()).collect();
            name.trim().parse::<HeaderName>().ok().zip(HeaderValue::from_bytes(&value).ok())
        });
        read.ok_or_else(|| format!("item {} is not NAME=VALUE", index + 1))
    };
    text.split([',', '\n']).filter(|pair| !pair.trim().is_empty()).enumerate().map(header).collect()
}
