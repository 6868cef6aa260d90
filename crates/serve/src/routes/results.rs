//! Trials, scores and score configs. Each answer is its command's `--json` document.

use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State as Shared};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use trialgate_capture::{NewScore, ScoreQuery};
use trialgate_datasets::{Saved, ScoreConfig, ScoreSource, ScoreType};
use trialgate_experiments::analysis::{Analysis, Summarised};
use trialgate_records::{Error, Result};
use trialgate_report::scores::{ConfigView, ScoreListView, ScoreView};

use super::Served;
use crate::blocking;
use crate::listener::Refusal;
use crate::receiver::State;

const MAX_SCORE_BYTES: usize = 1 << 20;

type Answer<T> = Result<Json<T>, Refusal>;
type Parameters<T> = Result<Query<T>, QueryRejection>;

/// Runs `work` in turn with the other requests that take memory.
async fn answer<T: Send + 'static>(
    state: Arc<State>,
    work: impl FnOnce(&State) -> Result<T> + Send + 'static,
) -> Answer<T> {
    let turn = state.readers.clone().acquire_owned().await;
    let done = blocking(move || {
        let _turn = turn;
        work(&state)
    });
    Ok(Json(done.await?))
}

fn parameters<T>(given: Parameters<T>) -> Result<T> {
    given.map(|Query(given)| given).map_err(|cause| Error::usage(cause.body_text()))
}

/// The body, with the texts that a person wrote redacted.
fn parse<T: DeserializeOwned>(state: &State, body: &[u8]) -> Result<T> {
    if body.len() > MAX_SCORE_BYTES {
        return Err(Error::input("a score or config is over 1 MiB").help("shorten its text"));
    }
    let invalid = |cause| Error::input(cause).at("the body").help("send one JSON object");
    let (mut fields, redact) =
        (serde_json::from_slice::<Value>(body).map_err(invalid)?, state.live.redactor()?);
    for key in ["value", "comment", "description"] {
        fields.get_mut(key).filter(|field| field.is_string()).map(&redact);
    }
    serde_json::from_value(fields).map_err(invalid)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Import {
    name: Option<String>,
    commit: Option<String>,
    case_column: Option<String>,
    metric: Option<String>,
}

#[derive(Serialize)]
pub(super) struct Imported {
    experiments: Vec<Summarised>,
    status: Saved,
}

pub(super) async fn add_trials(
    Shared(state): Served,
    import: Parameters<Import>,
    body: Bytes,
) -> Answer<Imported> {
    let Import { name, commit, case_column, metric } = parameters(import)?;
    let is_hash =
        |it: &String| [40, 64].contains(&it.len()) && it.bytes().all(|it| it.is_ascii_hexdigit());
    if !commit.iter().all(is_hash) {
        return Err(Error::usage("`commit` is not a whole hash")
            .help("use `git rev-parse HEAD`")
            .into());
    }
    answer(state, move |state| {
        // A compressed format could unpack to any size.
        let text = str::from_utf8(&body)
            .ok()
            .filter(|it| !it.starts_with("PAR1") && !it.starts_with("PK\x03"));
        let text = text.ok_or_else(|| {
            Error::input("the body is not UTF-8 text").help("send JSON, JSONL, CSV or TSV")
        })?;
        let (store, query) = (
            &state.experiments,
            trialgate_datasets::Query { case_column, metric, ..Default::default() },
        );
        let (name, commit) =
            (name.filter(|it| !it.trim().is_empty()), commit.map(|it| it.to_lowercase()));
        let (runs, is_new) = store.import_once(text, &query, name.as_deref(), commit.as_deref())?;
        state.received.runs.add(if is_new { runs.len() } else { 0 });
        let summarise =
            |run| Summarised::stored(store, run, &Default::default(), &Analysis::default());
        Ok(Imported {
            experiments: runs.iter().map(summarise).collect::<Result<_>>()?,
            status: if is_new { Saved::Added } else { Saved::Unchanged },
        })
    })
    .await
}

pub(super) async fn add_score(Shared(state): Served, body: Bytes) -> Answer<ScoreView> {
    answer(state, move |state| {
        let mut new: NewScore = parse(state, &body)?;
        new.source.get_or_insert(ScoreSource::Api);
        let sessions = || State::ingest_now(&state.sessions).and_then(|()| state.sessions.read());
        let (score, status) = new.add(&state.experiments, sessions)?;
        state.received.scores.add(usize::from(status != Saved::Unchanged));
        Ok(ScoreView { score, status })
    })
    .await
}

pub(super) async fn scores(
    Shared(state): Served,
    query: Parameters<ScoreQuery>,
) -> Answer<ScoreListView> {
    let query = parameters(query)?;
    answer(state, move |state| {
        Ok(ScoreListView { scores: query.run(&state.experiments, &state.sessions)? })
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewConfig {
    id: Option<String>,
    name: String,
    #[serde(rename = "type")]
    kind: ScoreType,
    min: Option<f64>,
    max: Option<f64>,
    #[serde(default)]
    categories: Vec<String>,
    description: Option<String>,
}

pub(super) async fn add_config(Shared(state): Served, body: Bytes) -> Answer<ConfigView> {
    answer(state, move |state| {
        let NewConfig { id, name, kind, min, max, categories, description } = parse(state, &body)?;
        let config = ScoreConfig {
            id: id.as_deref().unwrap_or(&name).trim().into(),
            name: name.trim().into(),
            categories: categories.iter().map(|category| category.trim().into()).collect(),
            kind,
            min,
            max,
            description,
        };
        state.experiments.save_score_config(&config).map(|()| ConfigView::Config(config))
    })
    .await
}

pub(super) async fn configs(Shared(state): Served) -> Answer<ConfigView> {
    answer(state, |state| state.experiments.score_configs().map(ConfigView::Configs)).await
}
