//! `triggers.toml`.

use std::collections::HashSet;
use std::num::NonZeroU32;
use std::path::Path;

use serde::{Deserialize, Serialize};
use trialgate_experiments::run::Document;
use trialgate_records::{Digest, Error, Result, named_enum};

use crate::suite::paths::shown;
use crate::suite::{DEFAULT_TRIALS, as_toml};

/// The file of prompts, in a skill's folder or a suite's.
pub const TRIGGERS_FILE: &str = "triggers.toml";

named_enum! {
    /// Whether a prompt should load the skill.
    pub enum Side {
        /// It should.
        Should = "should",
        /// It should not.
        ShouldNot = "should_not",
    }
}

/// Something a user might ask.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prompt {
    /// Its text.
    pub prompt: String,
    /// 1, or 0.5 for a borderline one.
    #[serde(default = "whole", skip_serializing_if = "is_whole")]
    pub weight: f64,
    /// The sibling that it should load in this skill's place.
    pub expect_skill: Option<String>,
    /// Where it came from: `session:ID` or `model:NAME`.
    pub source: Option<String>,
    /// Whether it was drafted, and nobody has checked it yet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub draft: bool,
}

fn whole() -> f64 {
    1.0
}

fn is_whole(weight: &f64) -> bool {
    *weight == 1.0
}

impl Prompt {
    /// A prompt of full weight.
    pub fn new(text: &str) -> Self {
        Self { prompt: text.into(), weight: 1.0, expect_skill: None, source: None, draft: false }
    }

    /// Its id in stored runs, which does not depend on its place in the file.
    pub(super) fn id(&self) -> String {
        format!("p{}", &Digest::default().add_bytes(self.prompt.trim()).hex()[..10])
    }

    fn mistake(&self, side: Side) -> Option<(&'static str, &'static str, &'static str)> {
        let text = self.prompt.trim();
        if text.is_empty() {
            Some(("prompt", "the prompt is empty", "write one, or remove the entry"))
        } else if text == "TODO" || text.starts_with("TODO:") {
            Some(("prompt", "the prompt is still a TODO", "write what a user would ask"))
        } else if ![1.0, 0.5].contains(&self.weight) {
            Some(("weight", "`weight` is not 1 or 0.5", "use 0.5 for a borderline prompt"))
        } else if side == Side::Should && self.expect_skill.is_some() {
            Some((
                "expect_skill",
                "`expect_skill` is for `should_not`",
                "remove it, or move the entry",
            ))
        } else {
            None
        }
    }
}

/// The prompts that a skill is tested on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Prompts {
    /// Runs of each prompt.
    pub k: NonZeroU32,
    /// How long a run may take.
    pub timeout_s: NonZeroU32,
    /// Those that should load it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub should: Vec<Prompt>,
    /// Those that should not.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub should_not: Vec<Prompt>,
}

impl Default for Prompts {
    fn default() -> Self {
        let [k, timeout_s] = [DEFAULT_TRIALS, 120].map(|it| NonZeroU32::MIN.saturating_add(it - 1));
        Self { k, timeout_s, should: Vec::new(), should_not: Vec::new() }
    }
}

impl Prompts {
    /// Reads a `triggers.toml`.
    ///
    /// # Errors
    ///
    /// If it has no prompt, a TODO, one prompt twice, or a key or value that it cannot have.
    pub fn read(file: &Path) -> Result<Self> {
        if !file.exists() {
            return Err(Error::unreadable(shown(file).as_ref(), "there is no such file")
                .help("write it, or draft it with `trialgate eval trigger SKILL_DIR --draft`"));
        }
        Self::of(&Document::load(&shown(file), "", ".".as_ref())?)
    }

    pub(crate) fn of(document: &Document) -> Result<Self> {
        let prompts: Self = document.parse()?;
        let mut seen = HashSet::new();
        for &side in Side::ALL {
            for (at, prompt) in prompts.side(side).iter().enumerate() {
                let repeat = (!seen.insert(prompt.id())).then_some((
                    "prompt",
                    "the prompt is there twice",
                    "remove one",
                ));
                if let Some((key, cause, help)) = prompt.mistake(side).or(repeat) {
                    let path = [side.as_str(), &at.to_string(), key];
                    return Err(document.blame(&path, Error::spec(cause).help(help)));
                }
            }
        }
        if seen.is_empty() {
            return Err(document
                .error("there is no prompt")
                .help("add `[[should]]` and `[[should_not]]` entries"));
        }
        Ok(prompts)
    }

    /// Those on one side.
    pub fn side(&self, side: Side) -> &[Prompt] {
        if side == Side::Should { &self.should } else { &self.should_not }
    }

    /// Every prompt, with its side.
    pub fn all(&self) -> impl Iterator<Item = (Side, &Prompt)> {
        Side::ALL.iter().flat_map(|&side| self.side(side).iter().map(move |prompt| (side, prompt)))
    }

    /// Adds `prompt`, unless it is unusable, is there already, or its side has `most`.
    pub(super) fn offer(&mut self, side: Side, prompt: Prompt, most: usize) {
        let is_new = self.all().all(|(_, known)| known.id() != prompt.id());
        let list = if side == Side::Should { &mut self.should } else { &mut self.should_not };
        if is_new && list.len() < most && prompt.mistake(side).is_none() {
            list.push(prompt);
        }
    }

    /// The text of its file.
    pub(crate) fn text(&self) -> Result<String> {
        as_toml(self)
    }
}
