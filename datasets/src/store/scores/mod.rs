//! Typed scores: named values that people, judges and scripts attach to cases, trials and sessions.

mod files;
mod rows;
mod target;
mod value;

use std::fs::File;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use trialgate_records::{Digest, Error, Reason, Result, named_enum, shorten};

pub use self::files::ScoreFilter;
pub use self::target::Target;
pub use self::value::{ScoreConfig, ScoreType, ScoreValue};
use super::{FORMAT, Store, read_manifest, write_manifest};

named_enum! {
    /// Who or what gave a score.
    pub enum ScoreSource {
        /// A person.
        Human = "human",
        /// A model.
        Judge = "judge",
        /// A program.
        Code = "code",
        /// Another service.
        Api = "api",
    }
}

/// One named value on one target.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TypedScore {
    /// Unique in a store. Unless one is chosen, a hash of the target, name, source and author.
    pub id: String,
    /// What it is about.
    pub target: Target,
    /// What it measures. For a label, the criterion.
    pub name: String,
    /// Its type and value.
    #[serde(flatten)]
    pub value: ScoreValue,
    /// Who or what gave it.
    pub source: ScoreSource,
    /// Their name.
    pub author: String,
    /// When it was given, to the millisecond.
    pub created: Timestamp,
    /// Why it was given.
    pub comment: Option<String>,
    /// The session that it belongs to.
    pub session: Option<String>,
    /// The version of the judge that gave it.
    pub judge_version: Option<String>,
    /// A hash of the output that was scored, so that a label never passes to another.
    pub output_id: Option<String>,
    /// Whether its trial was drawn at random from the whole run, as a correction requires.
    pub sampled: bool,
}

impl TypedScore {
    /// A score given now, with nothing else said of it.
    pub fn new(
        target: Target,
        name: &str,
        value: ScoreValue,
        source: ScoreSource,
        author: &str,
    ) -> Self {
        let parts = [&target.to_string(), name, source.as_str(), author];
        let now = Timestamp::now();
        Self {
            id: parts.iter().fold(Digest::default(), Digest::add_bytes).hex(),
            session: if let Target::Session(id) = &target { Some(id.clone()) } else { None },
            target,
            name: name.into(),
            value,
            source,
            author: author.into(),
            created: Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now),
            comment: None,
            judge_version: None,
            output_id: None,
            sampled: false,
        }
    }
}

/// What a user said of a new score's type.
#[derive(Clone, Copy, Debug, Default)]
pub struct Typing<'a> {
    /// The type itself.
    pub kind: Option<ScoreType>,
    /// The id of the config to follow, in place of the newest one of the score's name.
    pub config: Option<&'a str>,
}

named_enum! {
    /// What adding a score did.
    pub enum Saved {
        /// There was none with its id.
        Added = "added",
        /// It took another's place.
        Replaced = "replaced",
        /// It was already there.
        Unchanged = "unchanged",
    }
}

#[derive(Serialize, Deserialize)]
struct Configs {
    format: u32,
    configs: Vec<ScoreConfig>,
}

impl Store {
    /// Adds a score whose value is still as it was typed. Its type comes from `typing`, else the
    /// config of its name, else how the value looks.
    ///
    /// # Errors
    ///
    /// If the value does not fit its type or config, or would change a stored score's type unasked.
    pub fn add_score(&self, typed: TypedScore, typing: Typing<'_>) -> Result<(TypedScore, Saved)> {
        let (text, config) =
            (typed.value.to_string(), self.config_for(&typed.name, typing.config)?);
        let stated = typing.kind.or(config.as_ref().map(|config| config.kind));
        let mut value = stated.unwrap_or(ScoreType::of(&text)).read(&text)?;
        config.iter().try_for_each(|config| config.admit(&value))?;

        let _lock = self.lock_scores()?;
        let filter = ScoreFilter { id: Some(typed.id.clone()), ..ScoreFilter::default() };
        let old = self.scores(&filter, 1)?.pop();
        match old.as_ref().map(|old| old.value.kind()).filter(|_| stated.is_none()) {
            // Nothing looks like text, and anything is.
            Some(ScoreType::Text) => value = ScoreValue::Text(text),
            Some(kind) if kind != value.kind() => return Err(retyped(&typed, kind, &value)),
            _ => {}
        }
        let mut score = TypedScore { value, ..typed };
        let Some(old) = old else {
            return self.write_scores(std::slice::from_ref(&score)).map(|()| (score, Saved::Added));
        };
        // A corrected label stays in the sample that it was drawn for.
        if score.target == old.target && score.output_id.is_none() {
            (score.output_id, score.sampled) = (old.output_id.clone(), old.sampled);
        }
        let mut again = TypedScore { created: old.created, ..score.clone() };
        again.comment = again.comment.or(old.comment.clone());
        if again == old {
            return Ok((old, Saved::Unchanged));
        }
        self.write_scores(std::slice::from_ref(&score)).map(|()| (score, Saved::Replaced))
    }

    /// Stores scores as they are, each in place of any with its id.
    ///
    /// # Errors
    ///
    /// If one is outside the config of its name, or the store cannot be written.
    pub fn save_scores(&self, scores: &[TypedScore]) -> Result<()> {
        self.check_scores(scores)?;
        let _lock = self.lock_scores()?;
        self.write_scores(scores)
    }

    /// Checks scores against the configs of their names.
    ///
    /// # Errors
    ///
    /// If one is outside its config.
    pub fn check_scores(&self, scores: &[TypedScore]) -> Result<()> {
        let configs = self.score_configs()?;
        scores.iter().try_for_each(|score| {
            let config = configs.iter().rfind(|config| config.name == score.name);
            config.map_or(Ok(()), |config| config.admit(&score.value))
        })
    }

    /// Every config, oldest first.
    ///
    /// # Errors
    ///
    /// If their file is damaged, or of a newer format.
    pub fn score_configs(&self) -> Result<Vec<ScoreConfig>> {
        let stored: Option<Configs> = read_manifest(&self.configs_file())?;
        Ok(stored.map(|stored| stored.configs).unwrap_or_default())
    }

    /// Stores a config, in place of any with its id. It governs later values only.
    ///
    /// # Errors
    ///
    /// If its limits do not fit its type or each other, or the store cannot be written.
    pub fn save_score_config(&self, config: &ScoreConfig) -> Result<()> {
        config.check()?;
        let _lock = self.lock_scores()?;
        let mut configs = self.score_configs()?;
        configs.retain(|other| other.id != config.id);
        configs.push(config.clone());
        write_manifest(&self.configs_file(), &Configs { format: FORMAT, configs })
    }

    fn config_for(&self, name: &str, id: Option<&str>) -> Result<Option<ScoreConfig>> {
        let configs = self.score_configs()?;
        let Some(id) = id else { return Ok(configs.into_iter().rfind(|it| it.name == name)) };
        let unknown = || {
            Error::unknown("score config", id, configs.iter().map(|config| &*config.id))
                .or_help("make one with `trialgate score config`")
        };
        configs.iter().find(|config| config.id == id).cloned().map(Some).ok_or_else(unknown)
    }

    fn lock_scores(&self) -> Result<File> {
        self.create(&self.scores_folder())?;
        let file = self.lock_file("@scores")?;
        file.lock().map(|()| file).map_err(|cause| Error::unwritable(&self.root, cause))
    }

    fn configs_file(&self) -> PathBuf {
        self.scores_folder().join("configs.json")
    }

    fn scores_folder(&self) -> PathBuf {
        self.root.join("scores")
    }
}

fn retyped(score: &TypedScore, was: ScoreType, value: &ScoreValue) -> Error {
    let (TypedScore { name, target, .. }, now) = (score, value.kind());
    let cause = format!(
        "`{name}` on {target} is {was}, and `{}` is {now}",
        shorten(&value.to_string(), 60)
    );
    Error::new(Reason::Conflict, cause).help(
        "correct the value; to change the type, pass `--type` or use `trialgate score config`",
    )
}
