//! Scores as a user gives and asks for them, where a session may go by the start of its id.

use serde::{Deserialize, Deserializer};
use serde_json::Value;
use trialgate_datasets::{
    Saved, ScoreFilter, ScoreSource, ScoreType, ScoreValue, Store, Target, TypedScore, Typing,
};
use trialgate_experiments::run::environment_redactor;
use trialgate_records::{Error, Result};

use crate::{SessionStore, Sessions, moment};

const LISTED: usize = 50;

/// A score to add. The fields are the arguments of `trialgate score add`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewScore {
    /// `case:ID`, `trial:EXPERIMENT:CASE:NUMBER`, `event:ID` or a session's id.
    pub target: String,
    /// What it measures.
    pub name: String,
    /// Its value, as it would be typed.
    #[serde(deserialize_with = "scalar")]
    pub value: String,
    /// Its type, in place of its config's or the one that its value looks like.
    #[serde(rename = "type")]
    pub kind: Option<ScoreType>,
    /// Why it is given.
    pub comment: Option<String>,
    /// Who or what gives it; a person, unless it says.
    pub source: Option<ScoreSource>,
    /// Their name.
    pub author: Option<String>,
    /// The id of the config to follow.
    pub config: Option<String>,
    /// The session that it belongs to.
    pub session: Option<String>,
    /// The version of the judge that gives it.
    pub judge_version: Option<String>,
    /// Its id, which decides what it replaces.
    pub id: Option<String>,
}

fn scalar<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    match Value::deserialize(from)? {
        Value::String(text) => Ok(text),
        value @ (Value::Number(_) | Value::Bool(_)) => Ok(value.to_string()),
        _ => Err(serde::de::Error::custom("`value` must be a number, true, false or text")),
    }
}

impl NewScore {
    /// Stores it. `sessions` is called only if it is about a session or an event.
    ///
    /// # Errors
    ///
    /// If its target is not stored, or its value does not fit its type or config.
    pub fn add(
        self,
        store: &Store,
        sessions: impl FnOnce() -> Result<Sessions>,
    ) -> Result<(TypedScore, Saved)> {
        if self.name.trim().is_empty() || self.id.as_ref().is_some_and(|id| id.trim().is_empty()) {
            return Err(Error::usage("the score's name or id is empty").help("give it one"));
        }
        let (target, session) = locate(store.find_target(&self.target)?, self.session, sessions)?;
        let redactor = environment_redactor();
        let value = ScoreValue::Text(redactor.redact(&self.value).into());
        let source = self.source.unwrap_or(ScoreSource::Human);
        let author = self.author.as_deref().unwrap_or("unknown");
        let plain = TypedScore::new(target, self.name.trim(), value, source, author);
        let score = TypedScore {
            id: self.id.unwrap_or(plain.id),
            session,
            comment: self.comment.map(|comment| redactor.redact(&comment).into()),
            judge_version: self.judge_version,
            ..plain
        };
        store.add_score(score, Typing { kind: self.kind, config: self.config.as_deref() })
    }
}

/// The target and the session that it belongs to, both of which must be stored.
fn locate(
    target: Target,
    session: Option<String>,
    sessions: impl FnOnce() -> Result<Sessions>,
) -> Result<(Target, Option<String>)> {
    if session.is_none() && !matches!(target, Target::Session(_) | Target::Event(_)) {
        return Ok((target, None));
    }
    let sessions = sessions()?;
    let find = |reference: &str| sessions.find(reference).map(|entry| entry.session.id.clone());
    let (own, target) = match target {
        Target::Session(id) => find(&id).map(|id| (id.clone(), Target::Session(id)))?,
        Target::Event(id) => (sessions.session_of(&id)?, Target::Event(id)),
        other => return Ok((other, session.as_deref().map(find).transpose()?)),
    };
    if let Some(other) = session.filter(|other| find(other).as_ref() != Ok(&own)) {
        let cause = format!("`{target}` belongs to session `{own}`, and `--session` is `{other}`");
        return Err(Error::usage(cause).help("drop `--session`"));
    }
    Ok((target, Some(own)))
}

/// Which scores to list. The fields are the flags of `trialgate score list`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScoreQuery {
    /// Only those about this.
    pub target: Option<String>,
    /// Only those of this name.
    pub name: Option<String>,
    /// Only those from this source.
    pub source: Option<ScoreSource>,
    /// Only those of this session.
    pub session: Option<String>,
    /// Only those made at this [`moment`] or later.
    pub since: Option<String>,
    /// At most this many; 50 unless it says.
    pub limit: Option<usize>,
}

impl ScoreQuery {
    /// The scores, newest first.
    ///
    /// # Errors
    ///
    /// If the target is not one, or the scores cannot be read.
    pub fn run(self, store: &Store, sessions: &SessionStore) -> Result<Vec<TypedScore>> {
        let Self { target, name, source, session, since, limit } = self;
        let unclear = |text: &str| {
            Error::usage(format!("`{text}` is not a time"))
                .help("write a date such as 2026-03-31, or a while such as 2h or 7d")
        };
        let since = since.map(|text| moment(&text).ok_or_else(|| unclear(&text))).transpose()?;
        let whole_id = |reference: String| {
            let found =
                sessions.read().and_then(|all| Ok(all.find(&reference)?.session.id.clone()));
            found.unwrap_or(reference)
        };
        // Scores outlive their experiment, and are then found by the target as it is stored.
        let target = target.map(|text| store.find_target(&text).or_else(|_| text.parse()));
        let target = target.transpose()?.map(|target| match target {
            Target::Session(id) => Target::Session(whole_id(id)),
            other => other,
        });
        let session = session.map(whole_id);
        let filter = ScoreFilter { id: None, target, name, source, session, since };
        store.scores(&filter, limit.unwrap_or(LISTED))
    }
}
