//! `llm`: one model passes or fails an output by a rubric.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trialgate_providers::{ProviderSpec, object_schema};
use trialgate_records::{Grade, GraderError, Result};

use super::model::{Model, Question};
use super::prompt::Prompt;
use super::reply::{Fields, Said};
use super::{Common, Judge, JudgeRule, default_pass_threshold, keys, require_text};
use crate::code::require_share;
use crate::{Setup, Subject};

const REPLY_FORM: &str = "Grade the output by the rubric. Reply with one JSON object and nothing \
    else. Its keys are \"reason\" (a sentence or two), \"verdict\" (\"pass\" or \"fail\") and \
    \"score\" (from 0 for the worst to 1 for the best).";

/// The settings of `llm` and `pairwise`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rubric {
    rubric: String,
    template: Option<String>,
    #[serde(default = "default_pass_threshold")]
    pass_threshold: f64,
    #[serde(flatten)]
    provider: ProviderSpec,
    #[serde(flatten)]
    common: Common,
}

/// A model with the rubric that it is to apply.
pub(super) struct Briefed {
    pub model: Model,
    pub prompt: Prompt,
    pub rubric: String,
}

impl Rubric {
    pub(super) const FIELDS: &[&str] = &["rubric", "template", "pass_threshold"];

    pub(super) fn brief(
        &self,
        outputs: &[&'static str],
        reply_form: &str,
        setup: &Setup,
    ) -> Result<Briefed> {
        require_text("rubric", &self.rubric, "what a good output does")?;
        require_share("pass_threshold", self.pass_threshold)?;
        Ok(Briefed {
            prompt: Prompt::new(self.template.as_deref(), outputs)?,
            model: Model::new(&self.provider, &self.common, reply_form, setup)?,
            rubric: self.rubric.clone(),
        })
    }
}

impl JudgeRule for Rubric {
    fn common(&self) -> &Common {
        &self.common
    }

    fn compile(&self, setup: &Setup) -> Result<Box<dyn Judge>> {
        Ok(Box::new(ByRubric {
            briefed: self.brief(&["output"], REPLY_FORM, setup)?,
            pass_threshold: self.pass_threshold,
            schema: object_schema(json!({
                "reason": { "type": "string" },
                "verdict": { "type": "string", "enum": ["pass", "fail"] },
                "score": { "type": "number" },
            })),
        }))
    }
}

struct ByRubric {
    briefed: Briefed,
    pass_threshold: f64,
    schema: Value,
}

impl ByRubric {
    /// A verdict that is neither word, such as `unsure`, is not overruled by a score.
    fn read(&self, fields: &Fields) -> Option<(bool, f64)> {
        let score = fields.number("score").filter(|score| (0.0..=1.0).contains(score));
        let pass = match fields.word("verdict").or_else(|| fields.word("pass")).as_deref() {
            Some("pass" | "true") => true,
            Some("fail" | "false") => false,
            Some(_) => return None,
            None => score? >= self.pass_threshold,
        };
        Some((pass, score.unwrap_or(f64::from(pass))))
    }
}

#[async_trait]
impl Judge for ByRubric {
    async fn judge(&self, subject: Subject<'_>) -> Result<Grade, GraderError> {
        let (Briefed { model, prompt, rubric }, outputs) = (&self.briefed, &[subject.output]);
        let prompt = prompt.render(rubric, subject.case, outputs)?;
        let question = Question { prompt, schema: &self.schema, outputs, meter: subject.meter };
        let Said { answer: (pass, score), reason } =
            model.ask(question, |fields| self.read(fields)).await?;
        Ok(Grade { pass, score, reason })
    }

    fn keys(&self) -> Vec<String> {
        keys([&self.briefed.model])
    }
}
