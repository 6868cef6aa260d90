//! `llm-checklist`: one model answers yes-or-no questions about an output, and its trace answers
//! those that have a `check`.

use std::path::Path;

use async_trait::async_trait;
use futures_util::future::join_all;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::{Map, Value, json};
use trialgate_providers::{ProviderSpec, object_schema};
use trialgate_records::{Error, Grade, GraderError, Result};

use super::model::{Model, Question};
use super::prompt::Prompt;
use super::reply::Fields;
use super::{Common, Judge, JudgeRule, default_pass_threshold, keys, require_text};
use crate::code::{Check, Halt, Rule, Sample, require, require_share};
use crate::trace::{CheckSpec, TraceCheck};
use crate::{Setup, Subject};

const UNDECIDED: &str = "cannot_decide";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Checklist {
    items: Vec<Item>,
    #[serde(default)]
    mode: Mode,
    #[serde(default)]
    abstain: bool,
    #[serde(default = "default_pass_threshold")]
    pass_threshold: f64,
    #[serde(flatten, deserialize_with = "provider_if_any")]
    provider: Option<ProviderSpec>,
    #[serde(flatten)]
    common: Common,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Item {
    id: String,
    question: String,
    #[serde(default)]
    critical: bool,
    #[serde(default = "default_weight")]
    weight: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    dimension: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    violation_example: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    check: Option<CheckSpec>,
}

/// A flattened `Option` would take a mistake in these fields for their absence.
fn provider_if_any<'de, D: Deserializer<'de>>(from: D) -> Result<Option<ProviderSpec>, D::Error> {
    let fields = Map::deserialize(from)?;
    fields
        .contains_key("model")
        .then(|| serde_json::from_value(fields.into()))
        .transpose()
        .map_err(de::Error::custom)
}

fn default_weight() -> f64 {
    1.0
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Mode {
    #[default]
    PerItem,
    Batched,
}

/// Yes, no or undecided, and why.
type Answer = (Option<bool>, String);

impl Item {
    fn text(&self) -> String {
        let example = self.violation_example.iter();
        let example: String = example.map(|it| format!("\nAn example of a \"no\": {it}")).collect();
        format!("Question \"{}\": {}{example}", self.id, self.question)
    }

    fn complaint(&self, (answer, reason): &Answer) -> String {
        let notes =
            self.dimension.as_deref().into_iter().chain(self.critical.then_some("critical"));
        let notes: String = notes.map(|note| format!(" ({note})")).collect();
        let answer = if answer.is_some() { "no" } else { "undecided" };
        format!("{}{notes}: {answer}. {reason}", self.id).trim_end().into()
    }
}

impl Checklist {
    pub(super) const FIELDS: &[&str] = &["items", "mode", "abstain", "pass_threshold"];

    pub(crate) fn needs_model(&self) -> bool {
        self.items.is_empty() || self.asked().next().is_some()
    }

    /// The items that the model answers.
    fn asked(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(|item| item.check.is_none())
    }

    fn checked(&self) -> Result<ByChecks> {
        self.validate()?;
        let compile = |item: &Item| {
            let check = item.check.as_ref().map(CheckSpec::compile).transpose();
            check.map_err(|error| error.at(format!("item `{}`", item.id)))
        };
        Ok(ByChecks {
            checks: self.items.iter().map(compile).collect::<Result<_>>()?,
            list: self.clone(),
        })
    }

    fn validate(&self) -> Result<()> {
        require(!self.items.is_empty(), "items", "empty", "a list of `id` and `question`")?;
        require_share("pass_threshold", self.pass_threshold)?;
        for (at, item) in self.items.iter().enumerate() {
            require_text("id", &item.id, "a short name")?;
            require_text("question", &item.question, "a question whose good answer is yes")?;
            require(item.weight > 0.0 && item.weight < 1e9, "weight", item.weight, "more than 0")?;
            if self.items[..at]
                .iter()
                .any(|other| other.id.to_lowercase() == item.id.to_lowercase())
            {
                return Err(
                    Error::spec(format!("two items have the id `{}`", item.id)).help("rename one")
                );
            }
        }
        Ok(())
    }

    fn reply_form(&self) -> String {
        let answers = match self.abstain {
            true => format!(
                "\"yes\", \"no\", or \"{UNDECIDED}\" if evidence is missing, which the reason must name"
            ),
            false => "\"yes\" or \"no\"".into(),
        };
        let keys = match self.mode {
            Mode::PerItem => "Its keys are",
            Mode::Batched => "It has each question's id as a key, whose value is an object with",
        };
        format!(
            "Answer what is asked about the output. Reply with one JSON object and nothing else. \
             {keys} \"reason\" (a sentence) and \"verdict\" ({answers})."
        )
    }

    fn schema(&self) -> Value {
        let answers: Vec<_> =
            ["yes", "no"].into_iter().chain(self.abstain.then_some(UNDECIDED)).collect();
        let one = object_schema(json!({
            "reason": { "type": "string" },
            "verdict": { "type": "string", "enum": answers },
        }));
        let each = self.asked().map(|item| (item.id.clone(), one.clone()));
        if self.mode == Mode::Batched { object_schema(Map::from_iter(each).into()) } else { one }
    }

    fn read(&self, fields: &Fields) -> Option<Option<bool>> {
        match fields.word("verdict").or_else(|| fields.word("answer"))?.as_str() {
            "yes" | "true" => Some(Some(true)),
            "no" | "false" => Some(Some(false)),
            UNDECIDED if self.abstain => Some(None),
            _ => None,
        }
    }

    fn read_batch(&self, fields: &Fields) -> Option<Vec<Answer>> {
        let answer = |item: &Item| {
            let own = Fields::of(fields.get(&item.id.to_lowercase())?)?;
            Some((self.read(&own)?, own.reason()))
        };
        self.asked().map(answer).collect()
    }

    fn grade(&self, answers: &[(&Item, Answer)]) -> Result<Grade, GraderError> {
        if answers.is_empty() {
            return Err(GraderError(
                "no check applies: there is no trace, or it does not tell".into(),
            ));
        }
        let all = || answers.iter();
        let weight = |wanted| {
            all()
                .filter(|(_, answer)| answer.0 == Some(wanted))
                .fold(0.0, |sum, (item, _)| sum + item.weight)
        };
        let missed = || all().filter(|(_, answer)| answer.0 != Some(true));
        let reason =
            missed().map(|(item, answer)| item.complaint(answer)).collect::<Vec<_>>().join("; ");
        let (decided, is_vetoed) =
            (weight(true) + weight(false), missed().any(|(item, _)| item.critical));
        if decided == 0.0 && !is_vetoed {
            return Err(GraderError(format!("the judge decided no item: {reason}")));
        }
        let score = if decided > 0.0 { weight(true) / decided } else { 0.0 };
        Ok(Grade { pass: !is_vetoed && score >= self.pass_threshold - 1e-12, score, reason })
    }
}

impl JudgeRule for Checklist {
    fn common(&self) -> &Common {
        &self.common
    }

    fn compile(&self, setup: &Setup) -> Result<Box<dyn Judge>> {
        let checked = self.checked()?;
        let provider = self.provider.as_ref().ok_or_else(|| {
            Error::spec("missing field `model`")
                .help("name the model to ask, or give every item a `check`")
        })?;
        Ok(Box::new(ByChecklist {
            model: Model::new(provider, &self.common, &self.reply_form(), setup)?,
            prompt: Prompt::new(None, &["output"])?,
            schema: self.schema(),
            checked,
        }))
    }
}

impl Rule for Checklist {
    fn compile(&self, _folder: &Path) -> Result<Box<dyn Check>> {
        Ok(Box::new(self.checked()?))
    }
}

struct ByChecks {
    list: Checklist,
    /// One for each item.
    checks: Vec<Option<TraceCheck>>,
}

impl ByChecks {
    /// The answers of the checks that apply.
    fn answers(&self, subject: Subject<'_>) -> Result<Vec<(&Item, Answer)>, GraderError> {
        let is_wanted = self.checks.iter().any(Option::is_some);
        let reading = if is_wanted { subject.sessions()? } else { None };
        let answers = self.list.items.iter().zip(&self.checks).filter_map(|(item, check)| {
            let (yes, evidence) = check.as_ref()?.answer(reading.as_ref()?)?;
            Some((item, (Some(yes), evidence)))
        });
        Ok(answers.collect())
    }
}

#[async_trait]
impl Check for ByChecks {
    async fn check(&self, sample: Sample<'_>) -> Result<Grade, Halt> {
        Ok(self.list.grade(&self.answers(sample.subject)?)?)
    }
}

struct ByChecklist {
    checked: ByChecks,
    model: Model,
    prompt: Prompt,
    schema: Value,
}

#[async_trait]
impl Judge for ByChecklist {
    async fn judge(&self, subject: Subject<'_>) -> Result<Grade, GraderError> {
        let (Self { checked, model, schema, .. }, outputs) = (self, &[subject.output]);
        let (list, mut all) = (&checked.list, checked.answers(subject)?);
        let question = |asked: String| {
            let prompt = self.prompt.render(&asked, subject.case, outputs)?;
            Ok::<_, GraderError>(Question { prompt, schema, outputs, meter: subject.meter })
        };
        let texts: Vec<_> = list.asked().map(Item::text).collect();
        let answers: Vec<Answer> = match list.mode {
            Mode::Batched => {
                model.ask(question(texts.join("\n\n"))?, |it| list.read_batch(it)).await?.answer
            }
            // All are awaited though one fails, so that what was paid for is metered and cached.
            Mode::PerItem => {
                let ask = |text| async {
                    let said = model.ask(question(text)?, |fields| list.read(fields)).await?;
                    Ok((said.answer, said.reason))
                };
                let answers = join_all(texts.into_iter().map(ask)).await;
                answers.into_iter().collect::<Result<_, GraderError>>()?
            }
        };
        all.extend(list.asked().zip(answers));
        list.grade(&all)
    }

    fn keys(&self) -> Vec<String> {
        keys([&self.model])
    }
}
