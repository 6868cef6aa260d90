//! `llm-panel`: models of several providers each score an output from 1 to 10.

use async_trait::async_trait;
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trialgate_providers::{ProviderSpec, object_schema};
use trialgate_records::{Error, Grade, GraderError, Result};

use super::model::{Model, Question, server};
use super::prompt::Prompt;
use super::reply::{Fields, Said};
use super::{Common, Judge, JudgeRule, keys, require_text};
use crate::code::require;
use crate::{Setup, Subject};

const SCALE: std::ops::RangeInclusive<f64> = 1.0..=10.0;
const REPLY_FORM: &str = "Score the output by the rubric. Reply with one JSON object and nothing \
    else. Its keys are \"reason\" (a sentence or two) and \"score\" (a whole number from 1 for \
    the worst to 10 for the best).";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Panel {
    rubric: String,
    members: Vec<Member>,
    #[serde(default = "default_target")]
    target: f64,
    #[serde(default)]
    aggregate: Aggregate,
    #[serde(flatten)]
    common: Common,
}

fn default_target() -> f64 {
    7.0
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Member {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    #[serde(default)]
    advisory: bool,
    #[serde(flatten)]
    provider: ProviderSpec,
}

impl Member {
    fn id(&self) -> &str {
        self.id.as_deref().unwrap_or(&self.provider.model)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Aggregate {
    #[default]
    Median,
    Mean,
}

impl Aggregate {
    fn of(self, mut scores: Vec<f64>) -> f64 {
        scores.sort_by(f64::total_cmp);
        let count = scores.len();
        match self {
            Self::Median => f64::midpoint(scores[(count - 1) / 2], scores[count / 2]),
            Self::Mean => scores.iter().sum::<f64>() / count as f64,
        }
    }
}

impl Panel {
    pub(super) const FIELDS: &[&str] = &["rubric", "members", "target", "aggregate"];
    pub(super) const MEMBER_FIELDS: &[&str] = &["id", "advisory"];

    fn check(&self) -> Result<()> {
        require_text("rubric", &self.rubric, "what a good output does")?;
        require(SCALE.contains(&self.target), "target", self.target, "a score from 1 to 10")?;
        if self.members.iter().all(|member| member.advisory) {
            return Err(Error::spec("no member has a vote").help("list one that is not `advisory`"));
        }
        for (at, member) in self.members.iter().enumerate() {
            let is_twin = |other: &&Member| server(&other.provider) == server(&member.provider);
            if let Some(twin) = self.members[..at].iter().find(is_twin) {
                let cause =
                    format!("members `{}` and `{}` share a provider", twin.id(), member.id());
                return Err(Error::spec(cause).help(
                    "models of one maker err alike: give each member its own `provider` or `base_url`",
                ));
            }
        }
        Ok(())
    }
}

impl JudgeRule for Panel {
    fn common(&self) -> &Common {
        &self.common
    }

    fn compile(&self, setup: &Setup) -> Result<Box<dyn Judge>> {
        self.check()?;
        let model = |member: &Member| {
            Model::new(&member.provider, &self.common, REPLY_FORM, setup)
                .map_err(|error| error.at(format!("member `{}`", member.id())))
        };
        Ok(Box::new(ByPanel {
            models: self.members.iter().map(model).collect::<Result<_>>()?,
            prompt: Prompt::new(None, &["output"])?,
            schema: object_schema(json!({
                "reason": { "type": "string" },
                "score": { "type": "integer", "enum": Vec::from_iter(1..=10) },
            })),
            panel: self.clone(),
        }))
    }
}

struct ByPanel {
    panel: Panel,
    models: Vec<Model>,
    prompt: Prompt,
    schema: Value,
}

fn read(fields: &Fields) -> Option<f64> {
    fields.number("score").filter(|score| SCALE.contains(score))
}

#[async_trait]
impl Judge for ByPanel {
    async fn judge(&self, subject: Subject<'_>) -> Result<Grade, GraderError> {
        let (Self { panel, schema, .. }, outputs) = (self, &[subject.output]);
        let prompt = self.prompt.render(&panel.rubric, subject.case, outputs)?;
        let question =
            || Question { prompt: prompt.clone(), schema, outputs, meter: subject.meter };
        let mut asked = Vec::new();
        self.models.iter().for_each(|model| asked.push(model.ask(question(), read)));
        let (mut votes, mut reasons) = (Vec::new(), Vec::new());
        for (member, reply) in panel.members.iter().zip(join_all(asked).await) {
            let (id, role) = (member.id(), if member.advisory { " (advisory)" } else { "" });
            reasons.push(match reply {
                Ok(Said { answer, reason }) => {
                    votes.extend((!member.advisory).then_some(answer));
                    format!("{id}{role}: {answer}/10. {reason}").trim_end().into()
                }
                Err(GraderError(cause)) if member.advisory => format!("{id}{role}: {cause}"),
                // The others alone would be another panel than the one that was calibrated.
                Err(GraderError(cause)) => return Err(GraderError(format!("{id}: {cause}"))),
            });
        }
        let score = panel.aggregate.of(votes);
        Ok(Grade { pass: score >= panel.target, score: score / 10.0, reason: reasons.join("; ") })
    }

    fn keys(&self) -> Vec<String> {
        keys(&self.models)
    }
}
