//! Keeps out other machines without the token, and web pages.

use std::net::IpAddr;

use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{StatusCode, header};
use trialgate_records::{Digest, Error, Result};

use super::{ListenOptions, Refusal};

const MIN_TOKEN_CHARS: usize = 8;

impl ListenOptions {
    pub(super) fn check_token(&self) -> Result<()> {
        let cause = match &self.token {
            None if !self.address.ip().to_canonical().is_loopback() => {
                format!("other machines can reach {}, and there is no token", self.address.ip())
            }
            Some(token) if token.len() < MIN_TOKEN_CHARS => {
                format!("the token has fewer than {MIN_TOKEN_CHARS} characters")
            }
            _ => return Ok(()),
        };
        Err(Error::usage(cause).help(
            "set TRIALGATE_TOKEN to a long random text, which clients send as `Authorization: Bearer`",
        ))
    }

    pub(super) fn check_access(&self, head: &mut Parts) -> Result<(), Refusal> {
        let text = |name: &str| head.headers.get(name).map(|it| it.to_str().unwrap_or("?"));
        let forbidden =
            |cause, help| Err(Refusal(StatusCode::FORBIDDEN, Error::usage(cause).help(help)));
        let host = text("host").unwrap_or("localhost");
        let is_own = |origin: &str| origin.split_once("://").is_some_and(|it| it.1 == host);
        if text("origin").is_some_and(|origin| !is_own(origin))
            || matches!(text("sec-fetch-site"), Some("cross-site" | "same-site"))
        {
            return forbidden(
                "a web page of another origin may not call this server",
                "call it from a program",
            );
        }
        let Some(token) = &self.token else {
            // A page whose own name is made to resolve to loopback has the same origin.
            return match is_loopback_name(host) {
                true => Ok(()),
                false => forbidden(
                    "the request's host name is not a loopback name",
                    "call 127.0.0.1 or localhost, or start the server with TRIALGATE_TOKEN",
                ),
            };
        };
        let bearer = text("authorization").and_then(|value| value.split_once(' '));
        let bearer = bearer.filter(|it| it.0.eq_ignore_ascii_case("bearer")).map(|it| it.1);
        // Comparing hashes takes a time that says nothing of the token.
        let hash = |text: &str| Digest::default().add_bytes(text.trim()).number();
        let is_token = |given: Option<&str>| given.is_some_and(|it| hash(it) == hash(token));
        let (in_bearer, in_own) = (is_token(bearer), is_token(text("x-trialgate-token")));
        head.headers.remove("x-trialgate-token");
        if in_bearer {
            head.headers.remove(header::AUTHORIZATION);
        } else if !in_own && self.open_path != Some(head.uri.path()) {
            let error = Error::usage("the token is missing or wrong")
                .help("send it as `Authorization: Bearer TOKEN` or `x-trialgate-token: TOKEN`");
            return Err(Refusal(StatusCode::UNAUTHORIZED, error));
        }
        Ok(())
    }
}

fn is_loopback_name(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        let address = name.parse::<IpAddr>();
        name.eq_ignore_ascii_case("localhost")
            || address.is_ok_and(|it| it.to_canonical().is_loopback())
    })
}
