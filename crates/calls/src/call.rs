//! Finds stored calls, and puts their requests together again.

use std::collections::HashMap;

use serde_json::Value;
use trialgate_capture::Sessions;
use trialgate_records::{Error, Reason, Result, counted};
use trialgate_trace::{Body, Event, Exchange, Trace, Usage};

use crate::Request;

/// One proxied call.
#[derive(Clone, Debug)]
pub struct Call {
    /// Its event's id.
    pub id: String,
    /// Its session's id.
    pub session: String,
    /// Its place among the session's calls, from 1.
    pub number: usize,
    /// When it began, in milliseconds since 1970.
    pub ts: i64,
    /// How long it took.
    pub duration_ms: Option<u64>,
    /// Its tokens and cost, if the server counted them.
    pub usage: Option<Usage>,
    /// Where it went, and what came back.
    pub exchange: Exchange,
    /// What was sent, redacted.
    pub request: Request,
}

impl Call {
    /// The call that `reference` names: `SESSION#N`, or the id of the call or of its reply.
    ///
    /// # Errors
    ///
    /// If there is none, or its request was not kept.
    pub fn find(sessions: &Sessions, reference: &str) -> Result<Self> {
        let (calls, number) = Calls::with(sessions, reference)?;
        calls.get(number)
    }

    /// `SESSION#N`.
    pub fn name(&self) -> String {
        format!("{}#{}", self.session, self.number)
    }
}

/// A session that has proxied calls.
#[derive(Clone, Debug)]
pub struct Calls(pub(crate) Trace);

impl Calls {
    /// Those of the session that `reference` names.
    ///
    /// # Errors
    ///
    /// If there is no such session, or none of its calls went through the proxy.
    pub fn of(sessions: &Sessions, reference: &str) -> Result<Self> {
        let entry = sessions.find(reference)?;
        let calls = Self(Trace { session: entry.session.clone(), events: sessions.events(entry)? });
        if calls.exchanges().next().is_none() {
            let message = format!("no call of session `{}` was proxied", entry.session.id);
            return Err(Error::new(Reason::NotFound, message).help(
                "a transcript does not hold the requests: run the agent through `trialgate proxy`",
            ));
        }
        Ok(calls)
    }

    /// The session of the call that `reference` names, and the call's number.
    ///
    /// # Errors
    ///
    /// If there is no such call.
    pub fn with(sessions: &Sessions, reference: &str) -> Result<(Self, usize)> {
        let Some((session, place)) = reference.rsplit_once('#') else {
            return Self::with_id(sessions, reference);
        };
        let calls = Self::of(sessions, session)?;
        let count = calls.exchanges().count();
        let number = match place.strip_prefix('-') {
            Some(back) => back.parse().ok().and_then(|back| (count + 1).checked_sub(back)),
            None => place.parse().ok(),
        };
        let number = number.filter(|it| (1..=count).contains(it)).ok_or_else(|| {
            let message =
                format!("no call `{reference}`: the session has {}", counted(count, "call"));
            Error::new(Reason::NotFound, message).help("`#1` is the first, and `#-1` the last")
        })?;
        Ok((calls, number))
    }

    fn with_id(sessions: &Sessions, id: &str) -> Result<(Self, usize)> {
        for entry in sessions.proxied() {
            let calls = Self::of(sessions, &entry.session.id)?;
            let is_meant = |(event, exchange): (&Event, &Exchange)| {
                event.id == id
                    || exchange.reply.as_ref().and_then(|it| it.id.as_deref()) == Some(id)
            };
            let found = calls.exchanges().position(is_meant);
            if let Some(place) = found {
                return Ok((calls, place + 1));
            }
        }
        Err(Error::new(Reason::NotFound, format!("call not found: `{id}`"))
            .help("name it as SESSION#N; `trialgate show SESSION` lists a session's calls"))
    }

    pub(crate) fn exchanges(&self) -> impl Iterator<Item = (&Event, &Exchange)> {
        self.0.events.iter().filter_map(|event| match &event.body {
            Body::Exchange(exchange) => Some((event, &**exchange)),
            _ => None,
        })
    }

    /// The call with this number, from 1.
    ///
    /// # Errors
    ///
    /// If there is none, or its request was not kept.
    pub fn get(&self, number: usize) -> Result<Call> {
        let session = self.0.session.id.clone();
        let missing = |what| Error::new(Reason::NotFound, what).at(format!("{session}#{number}"));
        let found = number.checked_sub(1).and_then(|place| self.exchanges().nth(place));
        let (event, exchange) = found.ok_or_else(|| missing("there is no such call"))?;
        let request = self.request(exchange).ok_or_else(|| {
            missing("its request is not in the store")
                .help("requests are not kept while `[capture]` has `mode = \"metadata\"`")
        })?;
        Ok(Call {
            id: event.id.clone(),
            session,
            number,
            ts: event.ts,
            duration_ms: event.duration_ms,
            usage: event.usage,
            exchange: exchange.clone(),
            request,
        })
    }

    fn request(&self, exchange: &Exchange) -> Option<Request> {
        let parts = self.0.events.iter().filter_map(|event| match &event.body {
            Body::Part(part) if !part.content.is_null() => Some((&*event.id, &part.content)),
            _ => None,
        });
        let parts: HashMap<_, _> = parts.collect();
        let part = |id: &String| parts.get(&**id).map(|content| Value::clone(content));
        let mut fields = exchange.settings.as_object()?.clone();
        for (name, id) in &exchange.fields {
            fields.insert(name.clone(), part(id)?);
        }
        let messages = exchange.messages.iter().map(part).collect::<Option<_>>()?;
        Some(Request { api: exchange.api, fields, messages })
    }
}
