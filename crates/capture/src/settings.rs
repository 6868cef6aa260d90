//! The user's `[capture]` and `[prices]`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use globset::{Glob, GlobSet};
use regex::Regex;
use serde::Deserialize;
use serde::de::IgnoredAny;
use trialgate_experiments::run::{Document, environment_redactor};
use trialgate_records::{Digest, Error, Price, Result};
use trialgate_redact::{Personal, Redactor};
use trialgate_trace::{Prices, RULES_VERSION, Reader};

/// Rises whenever the same file would now be redacted or stored differently.
const VERSION: u32 = 1;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    capture: Section,
    prices: BTreeMap<String, Price>,
    #[serde(rename = "sinks")]
    _sinks: IgnoredAny,
    #[serde(rename = "serve")]
    _serve: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Section {
    redact: Option<Vec<String>>,
    redact_patterns: Vec<String>,
    exclude: Vec<String>,
    mode: Mode,
}

/// How much of a session is kept or sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// All of it, redacted.
    #[default]
    Full,
    /// No prompt, reply, title, argument, output or error text.
    Metadata,
}

/// How transcripts are read, and what is kept of them.
#[derive(Clone, Debug)]
pub struct Settings {
    pub(crate) reader: Reader,
    pub(crate) redactor: Redactor,
    pub(crate) mode: Mode,
    exclude: GlobSet,
    /// Changes whenever stored sessions must be worked out again.
    pub(crate) fingerprint: String,
    /// The `[[sinks]]` section, for whoever sends sessions on.
    pub sinks: Option<Document>,
    /// The `[serve]` section.
    pub serve: Option<Document>,
}

/// The folder that a variable names, unless it is unset or empty.
pub(crate) fn folder_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(Into::into)
}

pub(crate) fn in_home(path: &str) -> PathBuf {
    std::env::home_dir().unwrap_or_default().join(path)
}

impl Settings {
    /// The settings in the user's `config.toml`, or the defaults if there is none.
    ///
    /// # Errors
    ///
    /// If the file is not valid, or the project tries to set what only the user may.
    pub fn discover() -> Result<Self> {
        let shared = || folder_in("XDG_CONFIG_HOME").unwrap_or_else(|| in_home(".config"));
        let folder = folder_in("TRIALGATE_HOME").unwrap_or_else(|| shared().join("trialgate"));
        let (path, here) = (folder.join("config.toml"), Path::new("."));
        // Ignoring it would store what its author believes is redacted.
        let project = Document::load("trialgate.toml", "", here).ok();
        for (key, name) in [("capture", "[capture]"), ("sinks", "[[sinks]]"), ("serve", "[serve]")]
        {
            if let Some(section) = project.as_ref().and_then(|project| project.get(key)) {
                let cause = format!("sessions span projects, so `{name}` is the user's to set");
                return Err(section.error(cause).help(format!("move it to {}", path.display())));
            }
        }
        Self::of(&match path.exists() {
            true => Document::load(&path.to_string_lossy(), "", here)?,
            false => Document::inline(serde_json::json!({}), "", here),
        })
    }

    /// The settings in `document`.
    ///
    /// # Errors
    ///
    /// If it has an unknown key or pack, or a bad pattern or price.
    pub fn of(document: &Document) -> Result<Self> {
        let Config { capture, prices, .. } = document.parse()?;
        let blame = |key| move |error| document.blame(&["capture", key], error);
        let packs = capture.redact.unwrap_or_else(|| vec!["secrets".into(), "env".into()]);
        let mut redactor = redactor(&packs).map_err(blame("redact"))?;
        for pattern in &capture.redact_patterns {
            let rule = rule(pattern).map_err(blame("redact_patterns"))?;
            let find = move |text: &str| rule.find_iter(text).map(|it| it.range()).collect();
            redactor = redactor.with_finder("pattern", find);
        }
        let glob = |glob: &String| match glob.strip_prefix("~/") {
            Some(rest) => Glob::new(&in_home(rest).to_string_lossy()),
            None => Glob::new(glob),
        };
        let globs = capture.exclude.iter().map(glob).collect::<Result<Vec<_>, _>>();
        let exclude =
            globs.and_then(GlobSet::new).map_err(Error::spec).map_err(blame("exclude"))?;
        for (model, price) in &prices {
            let cached = [price.cache_read, price.cache_write, price.cache_write_1h];
            if cached.iter().flatten().chain([&price.input, &price.output]).any(|rate| *rate < 0.0)
            {
                let error = Error::spec("a price is negative").help("give 0 or more");
                return Err(document.blame(&["prices", model], error));
            }
        }
        let versions = format!("{VERSION} {RULES_VERSION}");
        // Where sessions go has no bearing on what is stored.
        let mut document = document.clone();
        Ok(Self {
            sinks: document.take("sinks"),
            serve: document.take("serve"),
            reader: Reader::new(Prices::with_overrides(prices)),
            fingerprint: Digest::default().add_bytes(versions).add_json(&document.value).hex(),
            mode: capture.mode,
            redactor,
            exclude,
        })
    }

    /// The built-in prices, with the user's own.
    pub fn prices(&self) -> &Prices {
        self.reader.prices()
    }

    /// Whether sessions that began in `cwd` are left out.
    pub fn excludes(&self, cwd: &str) -> bool {
        let excludes =
            |folder: &Path| self.exclude.is_match(folder) || self.exclude.is_match(folder.join(""));
        self.excludes_any() && Path::new(cwd).ancestors().any(excludes)
    }

    /// Whether there is any folder whose sessions are not to be captured.
    pub fn excludes_any(&self) -> bool {
        !self.exclude.is_empty()
    }
}

fn redactor(packs: &[String]) -> Result<Redactor> {
    let known = || ["secrets", "env", "pii"].into_iter().chain(Personal::ALL.map(Personal::as_str));
    if let Some(unknown) = packs.iter().find(|pack| !known().any(|name| name == *pack)) {
        return Err(Error::unknown("pack", unknown, known()));
    }
    let has = |name: &str| packs.iter().any(|pack| pack == name);
    let base = if has("env") { environment_redactor() } else { Redactor::default() };
    let base = if has("secrets") { base } else { base.without_shapes() };
    Ok(base.with_personal(Personal::ALL.into_iter().filter(|it| has("pii") || has(it.as_str()))))
}

/// Compiles a pattern that finds secrets. Errors do not quote it, as it may spell one out.
pub(crate) fn rule(pattern: &str) -> Result<Regex> {
    let rule = Regex::new(pattern).map_err(|cause| {
        let cause = cause.to_string();
        let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Error::usage(format!("the pattern is not valid: {cause}"))
            .help("put `\\` before a symbol that stands for itself")
    })?;
    let empty = || Error::usage("the pattern matches empty text").help("use `+` in place of `*`");
    if rule.is_match("") { Err(empty()) } else { Ok(rule) }
}
