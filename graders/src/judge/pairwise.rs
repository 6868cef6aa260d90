//! `pairwise`: one model says which of two outputs is better.

use serde_json::{Value, json};
use trialgate_providers::object_schema;
use trialgate_records::{Case, GraderError, Meter, Result};

use super::model::Question;
use super::reply::Fields;
use super::rubric::Briefed;
use super::{JudgeRule, Rubric, keys};
use crate::Setup;
use crate::code::Extract;

const REPLY_FORM: &str = "Say which of the two outputs is better by the rubric. Their order and \
    their length mean nothing. Reply with one JSON object and nothing else. Its keys are \
    \"reason\" (a sentence or two) and \"verdict\" (\"first\", \"second\" or \"tie\").";

/// Which of two outputs a judge prefers, by where it was shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// The one shown first.
    First,
    /// The one shown second.
    Second,
    /// Neither.
    Tie,
}

/// A model that compares two outputs of a case. Make one with [`GraderSpec::build_pairwise`].
///
/// [`GraderSpec::build_pairwise`]: crate::GraderSpec::build_pairwise
pub struct PairwiseJudge {
    /// Its id in reports.
    pub name: String,
    /// Changes whenever its verdicts could.
    pub version: String,
    /// How many calls it makes at a time.
    pub concurrency: usize,
    extract: Extract,
    briefed: Briefed,
    schema: Value,
}

impl PairwiseJudge {
    pub(crate) fn new(
        name: String,
        version: String,
        extract: Extract,
        rubric: &Rubric,
        setup: &Setup,
    ) -> Result<Self> {
        Ok(Self {
            name,
            version,
            concurrency: rubric.common().concurrency,
            extract,
            briefed: rubric.brief(&["output_1", "output_2"], REPLY_FORM, setup)?,
            schema: object_schema(json!({
                "reason": { "type": "string" },
                "verdict": { "type": "string", "enum": ["first", "second", "tie"] },
            })),
        })
    }

    /// Whether the same provider's server answers for both.
    pub fn shares_provider(&self, other: &Self) -> bool {
        self.briefed.model.server == other.briefed.model.server
    }

    /// The API keys that it sends, for the caller to redact from its errors.
    pub fn secrets(&self) -> Vec<String> {
        keys([&self.briefed.model])
    }

    /// Shows the model `outputs` in this order, once.
    ///
    /// # Errors
    ///
    /// If there is no reply, or it holds no verdict.
    pub async fn prefer(
        &self,
        case: &Case,
        outputs: [&str; 2],
        meter: &Meter,
    ) -> Result<Position, GraderError> {
        let outputs = &outputs.map(|output| self.extract.apply(output).unwrap_or_default());
        let Briefed { model, prompt, rubric } = &self.briefed;
        let prompt = prompt.render(rubric, case, outputs)?;
        let question = Question { prompt, schema: &self.schema, outputs, meter };
        Ok(model.ask(question, read).await?.answer)
    }
}

fn read(fields: &Fields) -> Option<Position> {
    match fields.word("verdict").or_else(|| fields.word("winner"))?.as_str() {
        "first" | "1" | "output_1" | "a" => Some(Position::First),
        "second" | "2" | "output_2" | "b" => Some(Position::Second),
        "tie" => Some(Position::Tie),
        _ => None,
    }
}
