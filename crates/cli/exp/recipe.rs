//! The flags that every command that runs trials shares.

use std::num::NonZeroU32;
use std::time::Duration;

use trialgate::Result;
use trialgate::datasets::Selection;
use trialgate::records::{History, RequestPart, Split};
use trialgate::run::{LlmOptions, Recipe, SeqOptions, UpstreamOptions};

use super::execute::Limiting;

/// The value of `--resume` that starts a run if there is none to resume.
pub const AUTO: &str = "auto";

#[derive(clap::Args)]
pub struct Planning {
    /// A stored dataset (NAME or NAME@VERSION), or a file of cases
    #[arg(short, long)]
    dataset: Option<String>,
    /// Run only this arm or matrix cell, beside the baseline
    #[arg(long = "cell", value_name = "NAME")]
    cells: Vec<String>,
    #[command(flatten)]
    grading: Grading,
    /// Trials of each case [default: 1]
    #[arg(short = 'k', long, value_name = "N")]
    trials: Option<NonZeroU32>,
    /// Fail an attempt that takes longer
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    trial_timeout: Option<Duration>,
    /// Make no call; print the number of trials and their likely cost
    #[arg(long, conflicts_with_all = ["resume"])]
    pub dry_run: bool,
    /// Carry on run ID, or the newest unfinished run of this plan; `auto` starts one if there is none
    #[arg(long, value_name = "ID", num_args = 0..=1)]
    pub resume: Option<Option<String>>,
    #[command(flatten)]
    choosing: Choosing,
    #[command(flatten)]
    replaying: Replaying,
    #[command(flatten)]
    revising: Revising,
    #[command(flatten)]
    limiting: Limiting,
}

impl Planning {
    /// A recipe with no task yet.
    pub fn recipe(&self, seed: Option<u64>) -> Result<Recipe> {
        let Choosing { split, failing, errors_from, cases, sample, first_n } =
            self.choosing.clone();
        Ok(Recipe {
            dataset: self.dataset.clone(),
            cells: self.cells.clone(),
            trials: self.trials,
            llm: self.replaying.options(),
            seq: self.revising.seq.map(|k| SeqOptions {
                k,
                feedback: self.revising.feedback.clone(),
                history: self.revising.seq_history,
            }),
            selection: Selection {
                split,
                failing,
                errors_from,
                cases,
                sample,
                sample_seed: seed,
                first_n,
                ..Selection::default()
            },
            seed,
            trial_timeout: self.trial_timeout,
            ..self.grading.add_to(self.limiting.recipe()?)
        })
    }
}

// The flags that a run shares with a regrade.
#[derive(clap::Args)]
pub struct Grading {
    /// Add a grader: a SPEC, or a bare kind such as `exact`
    #[arg(short, long = "grader", value_name = "SPEC")]
    graders: Vec<String>,
    /// Use only the graders given with -g
    #[arg(long)]
    replace_graders: bool,
    /// The experiment's name
    #[arg(long)]
    name: Option<String>,
}

impl Grading {
    pub fn add_to(&self, recipe: Recipe) -> Recipe {
        Recipe {
            graders: self.graders.clone(),
            replace_graders: self.replace_graders,
            name: self.name.clone(),
            ..recipe
        }
    }
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Choosing cases")]
struct Choosing {
    /// Only this split: train, dev or test
    #[arg(long)]
    split: Option<Split>,
    /// Only cases that failed in that run
    #[arg(long, value_name = "EXP")]
    failing: Option<String>,
    /// Only cases that had a task or infra error in that run
    #[arg(long, value_name = "EXP")]
    errors_from: Option<String>,
    /// Only ids that match: globs with * and ?, repeated or separated by commas
    #[arg(long = "case", value_name = "PATTERN")]
    cases: Vec<String>,
    /// A seeded random sample: a count, or a share such as 0.1
    #[arg(long, value_name = "N|SHARE")]
    sample: Option<String>,
    /// Only the first N
    #[arg(long, visible_alias = "limit", value_name = "N")]
    first_n: Option<usize>,
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Recording and replaying")]
struct Replaying {
    /// Record the task's model calls
    #[arg(long)]
    record: bool,
    /// Answer unchanged model calls from that recorded run, and compare with its task
    #[arg(long, value_name = "EXP")]
    replay: Option<String>,
    /// Replay only the first N calls of each trial
    #[arg(long, value_name = "N")]
    replay_until: Option<u64>,
    /// Replay despite edits to these: system, tools, model. A gate then holds
    #[arg(long, value_name = "PARTS", value_delimiter = ',')]
    replay_ignore: Vec<RequestPart>,
    /// Do not run the recorded task as the baseline
    #[arg(long)]
    no_control: bool,
    /// Where live Anthropic calls go [default: where the task would have sent them]
    #[arg(long, value_name = "URL")]
    upstream_anthropic: Option<String>,
    /// Where live OpenAI calls go
    #[arg(long, value_name = "URL")]
    upstream_openai: Option<String>,
}

impl Replaying {
    fn options(&self) -> LlmOptions {
        let Self {
            record,
            replay,
            replay_until: until,
            replay_ignore: ignore,
            no_control,
            upstream_anthropic: anthropic,
            upstream_openai: openai,
        } = self.clone();
        LlmOptions {
            record,
            replay,
            until,
            ignore,
            upstream: UpstreamOptions { anthropic, openai },
            no_control,
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Sequential attempts")]
struct Revising {
    /// Try a failing trial again with feedback, up to K attempts in all (2 to 10)
    #[arg(long, value_name = "K")]
    seq: Option<u32>,
    /// What the task is told: bit, reasons or critic=SPEC
    #[arg(long, value_name = "KIND", default_value = "reasons", requires = "seq")]
    feedback: String,
    /// Which earlier attempts it is shown: full or last
    #[arg(long, value_name = "WHICH", default_value = "full", requires = "seq")]
    seq_history: History,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let limit = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    limit.filter(|limit| !limit.is_zero()).ok_or("write a positive number of seconds")
}
