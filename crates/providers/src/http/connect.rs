//! Checks a URL and its headers, and sets up the HTTP client for them.

use std::net::IpAddr;

use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::redirect::{Action, Attempt, Policy};
use reqwest::{Client, Url};
use trialgate_records::{Error, Reason, Result};
use trialgate_redact::Redactor;

const MAX_REDIRECTS: usize = 5;

/// The error does not quote `text`: where a URL does not parse, its password cannot be found.
pub(crate) fn parse_url(text: &str) -> Result<Url> {
    let invalid = |why: String| {
        Error::spec(format!("the URL is not valid: {why}"))
            .help("write it like `http://127.0.0.1:8080/v1`")
    };
    let url = Url::parse(text.trim()).map_err(|error| invalid(error.to_string()))?;
    match url.scheme() {
        "http" | "https" => Ok(url),
        _ => Err(invalid("it starts with neither http:// nor https://".into())),
    }
}

pub(super) fn header_map(headers: impl IntoIterator<Item = (String, String)>) -> Result<HeaderMap> {
    let mut map = HeaderMap::new();
    for (name, value) in headers {
        let name = HeaderName::try_from(&name).map_err(|_| {
            // A whole header line given as a name has its value after the colon.
            let start = name.split([':', ' ', '=']).next().unwrap_or_default();
            Error::spec(format!("the header name that starts `{start}` is not valid"))
                .help("use letters, digits and hyphens")
        })?;
        let mut value = HeaderValue::try_from(value.trim()).map_err(|_| {
            Error::spec(format!("the value of header `{name}` cannot be sent"))
                .help("remove its line breaks and control characters")
        })?;
        let public = ["accept", "anthropic-version", "content-type", "host", "user-agent"];
        value.set_sensitive(!public.contains(&name.as_str()));
        map.try_insert(name, value).map_err(|_| Error::spec("there are too many headers"))?;
    }
    if !map.contains_key(CONTENT_TYPE) {
        map.try_insert(CONTENT_TYPE, HeaderValue::from_static("application/json")).ok();
    }
    Ok(map)
}

/// A redactor for everything in a request that may be a credential.
pub(super) fn redactor(client: &Client, url: &Url, headers: &HeaderMap) -> Redactor {
    // Building a request turns the URL's login into a header.
    let request = client.post(url.clone()).build();
    let all = headers.iter().chain(request.iter().flat_map(|request| request.headers()));
    let sent = all.filter(|(_, value)| value.is_sensitive()).filter_map(|(name, value)| {
        let value = value.to_str().ok()?;
        Some(if name == AUTHORIZATION { value.rsplit(' ').next()? } else { value })
    });
    let decoded: Vec<_> = url.query_pairs().map(|(_, value)| value).collect();
    let raw = url
        .query()
        .unwrap_or_default()
        .split('&')
        .map(|pair| pair.split_once('=').map_or(pair, |it| it.1));
    let in_url =
        raw.chain(decoded.iter().map(AsRef::as_ref)).chain([url.username()]).chain(url.password());
    Redactor::new([]).with_secrets(sent.chain(in_url))
}

pub(crate) fn client(url: &Url, headers: HeaderMap) -> Result<Client> {
    let mut builder = Client::builder()
        .user_agent(concat!("trialgate/", env!("CARGO_PKG_VERSION")))
        .default_headers(headers)
        .redirect(Policy::custom(redirect))
        .referer(false)
        .retry(reqwest::retry::never());
    let local = is_loopback(url);
    if local {
        builder = builder.no_proxy();
    }
    // Loading the system's root certificates costs as much as hundreds of calls.
    if url.scheme() == "http" && (local || !proxy_speaks_tls()) {
        builder = builder.tls_certs_only([]);
    }
    builder.build().map_err(|error| {
        let cause = std::error::Error::source(&error)
            .map_or_else(|| error.to_string(), ToString::to_string);
        Error::new(Reason::Io, format!("cannot set up HTTPS: {cause}"))
            .help("install the system's CA certificates, or point SSL_CERT_FILE at a bundle")
    })
}

/// Any other redirect would drop the body, or carry the headers to someone else.
fn redirect(attempt: Attempt) -> Action {
    let keeps_body = matches!(attempt.status().as_u16(), 307 | 308);
    let same_origin =
        attempt.previous().first().is_some_and(|first| first.origin() == attempt.url().origin());
    if keeps_body && same_origin && attempt.previous().len() <= MAX_REDIRECTS {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

fn proxy_speaks_tls() -> bool {
    let proxies = ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"].map(std::env::var);
    proxies.into_iter().flatten().any(|proxy| proxy.to_ascii_lowercase().starts_with("https:"))
}
