//! Why a call did not read the one before it from the prompt cache.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;
use serde_json::Value;
use trialgate_providers::{Provider, canonicalise};
use trialgate_records::{named_enum, shorten};

use crate::{Call, Request};

/// Settings that are no part of the prompt, and so cannot cost a cache read.
const HARMLESS: [&str; 19] = [
    "cache_control",
    "client_metadata",
    "frequency_penalty",
    "max_completion_tokens",
    "max_output_tokens",
    "max_tokens",
    "metadata",
    "n",
    "presence_penalty",
    "previous_response_id",
    "seed",
    "stop",
    "stop_sequences",
    "store",
    "stream",
    "stream_options",
    "temperature",
    "top_k",
    "top_p",
];
/// OpenAI caches prompts from this length up, in steps of the next.
const LEAST_CACHED: u64 = 1024;
const CACHE_STEP: u64 = 128;
/// The end of a prompt that opens the reply, which a local server works out again.
const TEMPLATE_TOKENS: u64 = 8;
const EXCERPT_CHARS: usize = 100;

static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
    let forms = r"\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d{2,4}|\d\d?:\d\d(:\d\d([.,]\d+)?)?|\b1\d{9}(\d{3}|\.\d+)?\b";
    Regex::new(forms).expect("a valid pattern")
});

named_enum! {
    /// What is to blame.
    pub enum Cause {
        /// The model changed. Each has its own cache.
        Model = "model",
        /// A setting that is part of the prompt changed.
        Settings = "settings",
        /// The tools changed.
        Tools = "tools",
        /// The system prompt changed.
        System = "system",
        /// An earlier message changed.
        Messages = "messages",
        /// The cache expired between the calls.
        Idle = "idle",
        /// The second call began before the first had ended, and so perhaps before it was cached.
        Overlap = "overlap",
        /// Nothing changed or expired, so the provider presumably dropped it.
        Eviction = "eviction",
        /// Nothing changed, but the first call was never cached.
        Uncached = "uncached",
        /// Nothing changed, and the server did not count tokens.
        Unknown = "unknown",
        /// All that was cached was read, whatever changed after it.
        None = "none",
    }
}

/// How call B differs from call A, in the order in which a prompt is cached.
#[derive(Clone, Debug, Serialize)]
pub struct Diff {
    /// The first change; with none, why the cache was missed all the same.
    pub cause: Cause,
    /// From A's start to B's.
    pub gap_ms: i64,
    /// How much of A was read again, if the server counted tokens.
    pub cache: Option<CacheUse>,
    /// The two models, if they differ.
    pub model: Option<Pair<String>>,
    /// The settings and headers that differ.
    pub settings: Vec<SettingChange>,
    /// How the tools differ.
    pub tools: Option<ToolChanges>,
    /// Where the system prompts part.
    pub system: Option<SystemChange>,
    /// Where the conversations part. New messages at the end are no change.
    pub messages: Option<MessageChange>,
}

/// Something as each call has it.
#[derive(Clone, Debug, Serialize)]
pub struct Pair<T> {
    /// In the first call.
    pub a: T,
    /// In the second.
    pub b: T,
}

/// What B could have read from the cache, and did.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct CacheUse {
    /// What A left there, as far as B is long.
    pub available_tokens: u64,
    /// What B read.
    pub read_tokens: u64,
    /// Whether that was all of it.
    pub hit: bool,
}

/// A setting that differs. It is null where it is absent.
#[derive(Clone, Debug, Serialize)]
pub struct SettingChange {
    /// Its name.
    pub name: String,
    /// Its values.
    #[serde(flatten)]
    pub values: Pair<Value>,
    /// Whether it may cost a cache read, as a sampling setting cannot.
    pub affects_cache: bool,
}

/// The names of the tools that differ. With none, only their order does.
#[derive(Clone, Debug, Serialize)]
pub struct ToolChanges {
    /// Only in B.
    pub added: Vec<String>,
    /// Only in A.
    pub removed: Vec<String>,
    /// Defined differently, if only in the order of their keys.
    pub changed: Vec<String>,
}

/// Where two system prompts part.
#[derive(Clone, Debug, Serialize)]
pub struct SystemChange {
    /// The line, from 1.
    pub first_change_line: usize,
    /// The share of A's characters from there on.
    pub wasted_prefix_frac: f64,
    /// Whether the change is within a date or a time.
    pub timestamp: bool,
    /// The text around it.
    #[serde(flatten)]
    pub text: Pair<String>,
}

/// Where two conversations part.
#[derive(Clone, Debug, Serialize)]
pub struct MessageChange {
    /// The message, from 1, not counting the system prompt.
    pub first_change: usize,
    /// Its JSON around the change.
    #[serde(flatten)]
    pub text: Pair<String>,
}

impl Diff {
    /// Compares `b` with the earlier call `a`.
    pub fn new(a: &Call, b: &Call) -> Self {
        let (old, new) = (as_cached(a), as_cached(b));
        let models = Pair { a: old.model().to_owned(), b: new.model().to_owned() };
        let mut diff = Self {
            cause: Cause::None,
            gap_ms: b.ts.saturating_sub(a.ts),
            cache: cache_use(a, b),
            model: (models.a != models.b).then_some(models),
            settings: settings(a, b),
            tools: tools(&old, &new),
            system: system(&old.system(), &new.system()),
            messages: messages(&old, &new),
        };
        diff.cause = match diff.cache {
            _ if diff.model.is_some() => Cause::Model,
            Some(CacheUse { hit: true, available_tokens: 1.., .. }) => Cause::None,
            _ if diff.settings.iter().any(|it| it.affects_cache) => Cause::Settings,
            _ if diff.tools.is_some() => Cause::Tools,
            _ if diff.system.is_some() => Cause::System,
            _ if diff.messages.is_some() => Cause::Messages,
            Some(CacheUse { hit: true, .. }) => Cause::None,
            _ if diff.gap_ms > lifetime_ms(a) => Cause::Idle,
            Some(CacheUse { available_tokens: 0, .. }) => Cause::Uncached,
            Some(_) if b.ts < a.ts.saturating_add_unsigned(a.duration_ms.unwrap_or(0)) => {
                Cause::Overlap
            }
            Some(_) => Cause::Eviction,
            None => Cause::Unknown,
        };
        diff
    }
}

/// The request without what the provider's cache never sees.
fn as_cached(call: &Call) -> Request {
    let mut request = call.request.clone();
    // Claude Code's first block differs from call to call. Only Anthropic's own servers drop it.
    if let Some(Value::Array(blocks)) = request.fields.get_mut("system")
        && call.exchange.upstream == "https://api.anthropic.com"
    {
        let is_billing = |text: &str| text.starts_with("x-anthropic-billing-header:");
        blocks
            .iter_mut()
            .filter(|it| it["text"].as_str().is_some_and(is_billing))
            .for_each(|block| block["text"] = "".into());
    }
    request.fields.values_mut().chain(&mut request.messages).for_each(canonicalise);
    request
}

fn lifetime_ms(call: &Call) -> i64 {
    let body = Value::from(call.request.body()).to_string();
    match () {
        () if body.contains(r#""prompt_cache_retention":"24h""#) => 86_400_000,
        () if body.contains(r#""ttl":"1h""#) => 3_600_000,
        () => 300_000,
    }
}

fn cache_use(a: &Call, b: &Call) -> Option<CacheUse> {
    let (old, new) = a.usage.zip(b.usage)?;
    // Local servers cache any prefix, unasked. That shows in counts that no vendor would give.
    let (read, prompt) = (new.cache_read_tokens, old.prompt_tokens());
    let caches_all = match a.request.api {
        Provider::Anthropic => {
            read > old.cache_read_tokens
                && old.cache_write_tokens == 0
                && new.cache_write_tokens == 0
        }
        _ => read % CACHE_STEP != 0,
    };
    let left = match a.request.api {
        _ if caches_all => {
            prompt.min(new.prompt_tokens()).saturating_sub(TEMPLATE_TOKENS).max(read.min(prompt))
        }
        Provider::Anthropic => prompt - old.input_tokens,
        _ if prompt < LEAST_CACHED => 0,
        _ => (prompt - 1) / CACHE_STEP * CACHE_STEP,
    };
    let (available_tokens, read_tokens) = (left.min(new.prompt_tokens()), new.cache_read_tokens);
    Some(CacheUse { available_tokens, read_tokens, hit: read_tokens >= available_tokens.max(1) })
}

fn settings(a: &Call, b: &Call) -> Vec<SettingChange> {
    let [old, new] = [a, b].map(|call| {
        let mut settings = call.request.settings();
        let headers = call.exchange.headers.clone().into_iter();
        settings.extend(headers.map(|(name, value)| (name, value.into())));
        settings.insert("upstream".into(), call.exchange.upstream.as_str().into());
        Value::from(settings)
    });
    let names = [&old, &new].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
    let names: BTreeSet<_> = names.filter(|name| old[name] != new[name]).collect();
    let change = |name: &String| SettingChange {
        name: name.clone(),
        values: Pair { a: old[name].clone(), b: new[name].clone() },
        affects_cache: !HARMLESS.contains(&name.as_str()),
    };
    names.into_iter().map(change).collect()
}

fn tools(a: &Request, b: &Request) -> Option<ToolChanges> {
    // As text, because the model reads the keys in their order.
    let [old, new] = [a, b].map(|request| {
        request.tools().map(|(name, tool)| (name.to_owned(), tool.to_string())).collect::<Vec<_>>()
    });
    if old == new {
        return None;
    }
    let [old, new] = [old, new].map(BTreeMap::from_iter);
    let only_in = |these: &BTreeMap<String, String>, those: &BTreeMap<String, String>| {
        these.keys().filter(|name| !those.contains_key(*name)).cloned().collect()
    };
    let is_changed = |name: &&String| new.get(*name).is_some_and(|tool| *tool != old[*name]);
    Some(ToolChanges {
        added: only_in(&new, &old),
        removed: only_in(&old, &new),
        changed: old.keys().filter(is_changed).cloned().collect(),
    })
}

fn system(a: &str, b: &str) -> Option<SystemChange> {
    let at = first_difference(a, b)?;
    let line_start = a[..at].rfind('\n').map_or(0, |end| end + 1);
    let is_in_time = |text: &str| {
        let line = text[line_start..].lines().next().unwrap_or_default();
        TIMESTAMP.find_iter(line).any(|time| time.range().contains(&(at - line_start)))
    };
    Some(SystemChange {
        first_change_line: a[..at].matches('\n').count() + 1,
        wasted_prefix_frac: a[at..].chars().count() as f64 / a.chars().count().max(1) as f64,
        timestamp: is_in_time(a) && is_in_time(b),
        text: excerpts(&a[line_start..], &b[line_start..], at - line_start),
    })
}

fn messages(a: &Request, b: &Request) -> Option<MessageChange> {
    // The server holds B's history, and B has only what is new.
    if b.fields.get("previous_response_id").is_some_and(Value::is_string) {
        return None;
    }
    let mut pairs = a.conversation().iter().zip(b.conversation()).zip(1..);
    let ((old, new), first_change) = pairs.find(|((old, new), _)| old != new)?;
    let (old, new) = (old.to_string(), new.to_string());
    Some(MessageChange { first_change, text: excerpts(&old, &new, first_difference(&old, &new)?) })
}

/// The byte at which the first character that differs begins.
fn first_difference(a: &str, b: &str) -> Option<usize> {
    let shared = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
    (a != b).then(|| a.floor_char_boundary(shared))
}

/// The first line of each text, around the byte at which they part.
fn excerpts(a: &str, b: &str, at: usize) -> Pair<String> {
    let start = a.floor_char_boundary(at.saturating_sub(EXCERPT_CHARS / 2));
    let [a, b] = [a, b].map(|text| {
        let line = text[start..].lines().next().unwrap_or_default();
        format!("{}{}", if start > 0 { "…" } else { "" }, shorten(line, EXCERPT_CHARS))
    });
    Pair { a, b }
}
