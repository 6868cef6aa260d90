//! A new suite of cases.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use trialgate_datasets::{CaseColumns, Dataset, ImportedCases, NewCase};
use trialgate_providers::{Endpoint, ProviderSpec, object_schema};
use trialgate_records::{Case, Error, Result, counted, text_of};
use trialgate_redact::environment_redactor;

use super::{Content, Init};
use crate::pattern;
use crate::suite::add::{cases_suite, line_of};
use crate::suite::paths::{CASES_FILE, SUITE_FILE, path_from, shown};
use crate::suite::{DEFAULT_TRIALS, Purpose, SuiteType};

/// The input of the case that stands in for those that the user has yet to write.
pub(in crate::suite) const PLACEHOLDER: &str = "TODO: replace this with a real input";
/// The tag of a case that a model wrote.
pub(in crate::suite) const DRAFT_TAG: &str = "draft";

const SHORT_ANSWER_CHARS: usize = 80;
/// Enough that the suite is not small.
const DRAFTED_CASES: usize = 20;
const EXAMPLES_SHOWN: usize = 5;

/// The thing that a cases suite tests.
#[derive(Clone, Debug)]
pub enum Subject {
    /// A shell line that reads the input on stdin.
    Command(String),
    /// An endpoint that the input is posted to.
    Url(String),
}

/// What a cases suite is made from.
#[derive(Clone, Debug)]
pub struct FromCases {
    /// A table of cases.
    pub file: Option<PathBuf>,
    /// Its columns, where they are not found by name.
    pub columns: CaseColumns,
    /// What the subject should do.
    pub description: Option<String>,
    /// The thing under test.
    pub subject: Subject,
    /// The model that grades, if the answers call for one.
    pub judge: ProviderSpec,
}

impl FromCases {
    pub(super) async fn content(&self, init: &Init, place: &Path) -> Result<Content> {
        let mut content =
            Content::new(SuiteType::Cases, init.purpose.unwrap_or(Purpose::Regression));
        let task = self.task(&init.here, place)?;
        let mut cases = self.read(&mut content)?;
        let given = cases.len();
        if given > 0 {
            // Before a draft is paid for.
            self.grader(&cases)?;
        }
        cases.extend(self.draft(init, &cases).await?);
        content.count = cases.len();
        content.drafts = cases.len() - given;
        if init.author.is_some() && given >= DRAFTED_CASES {
            content
                .notes
                .push(format!("nothing was drafted, as there are {DRAFTED_CASES} cases or more"));
        }
        if cases.is_empty() {
            cases.push(Case::new("example", PLACEHOLDER));
            content.todo = Some(CASES_FILE);
        }
        let (grader, how) = self.grader(&cases)?;
        if grader["kind"] == "llm" {
            content.keys.extend(key_variable(&self.judge));
            let unset = content.keys.iter().filter(|key| std::env::var_os(key).is_none());
            content.notes.extend(unset.map(|key| {
                format!("the judge needs {key}, which is not set; `--judge` names another model")
            }));
        }
        content.grader = Some(how);
        let trials = init.trials.map_or(DEFAULT_TRIALS, Into::into);
        let lines = cases.iter().map(|case| line_of(case).to_string() + "\n").collect();
        content.files = vec![
            (SUITE_FILE, cases_suite(content.purpose, trials, &task, &[grader])?),
            (CASES_FILE, lines),
        ];
        Ok(content)
    }

    fn task(&self, here: &Path, place: &Path) -> Result<Value> {
        let (Subject::Command(text) | Subject::Url(text)) = &self.subject;
        if environment_redactor().redact(text) != *text {
            return Err(Error::usage(
                "the command or URL holds a credential, and a suite is meant to be committed",
            )
            .help("name a variable in its place, as in `${API_TOKEN}`, within single quotes"));
        }
        match &self.subject {
            _ if text.trim().is_empty() => {
                Err(Error::usage("the command or URL is empty").help("name the thing to test"))
            }
            Subject::Command(line) => {
                Ok(json!({ "kind": "command", "command": line, "cwd": path_from(place, here) }))
            }
            Subject::Url(url) => {
                if !url.contains("${") {
                    Endpoint::new(url, Vec::new()).map_err(|error| error.at("--url"))?;
                }
                Ok(json!({ "kind": "http", "url": url }))
            }
        }
    }

    fn read(&self, content: &mut Content) -> Result<Vec<Case>> {
        let Some(file) = &self.file else { return Ok(Vec::new()) };
        let own_flags = |error: Error| Error {
            next: error.next.map(|next| {
                next.replace("trialgate dataset import FILE ", "").replace("dataset import ", "")
            }),
            ..error
        };
        let ImportedCases { dataset, columns } =
            Dataset::import(file, None, &self.columns).map_err(own_flags)?;
        content.notes.extend_from_slice(dataset.notices());
        content.columns = Some(columns);
        Ok(dataset.cases().collect())
    }

    /// The grader that suits the answers, and what it does in a phrase.
    fn grader(&self, cases: &[Case]) -> Result<(Value, String)> {
        let answers: Vec<_> =
            cases.iter().filter_map(|case| case.expected.as_ref()).map(text_of).collect();
        let judge = |rubric: String, against: &str| {
            let mut grader = json!({ "kind": "llm", "rubric": rubric });
            let fields = serde_json::to_value(&self.judge).unwrap_or_default();
            fields.as_object().into_iter().flatten().for_each(|(key, it)| grader[key] = it.clone());
            (grader, format!("a judge, {}, against {against}", self.judge.model))
        };
        let job =
            self.description.iter().map(|text| format!("\n\nThe system's job: {}", text.trim()));
        let job: String = job.collect();
        let agrees = "Pass the output if it agrees in substance with the expected answer. Wording, \
            length and extra detail that is correct do not matter. Fail it if it contradicts the \
            answer or leaves out its main point.";
        let does_job = "Pass the output if it does the system's job for this input, correctly and \
            completely.";
        // A worked solution, as GSM8K writes them. Its final number is the answer.
        let is_worked = |answer: &str| pattern!(r"\n#### *-?[0-9][0-9,.]*\s*$").is_match(answer);
        Ok(match answers.len() {
            some if some < cases.len() && job.is_empty() => return Err(self.unanswered(cases)),
            0 => judge(format!("{does_job}{job}"), "the description"),
            some if some < cases.len() => judge(
                format!(
                    "{does_job} Where an expected answer is given, it must agree with that.{job}"
                ),
                "the description, and the answer where there is one",
            ),
            _ if answers.iter().all(|answer| is_worked(answer)) => (
                json!({ "kind": "numeric" }),
                "numeric: the output's last number is the one after `####`".into(),
            ),
            _ if answers.iter().all(|answer| answer.chars().count() <= SHORT_ANSWER_CHARS) => (
                json!({ "kind": "exact", "normalize": { "case_insensitive": true, "collapse_whitespace": true } }),
                "exact, ignoring case and spacing".into(),
            ),
            _ => judge(format!("{agrees}{job}"), "the answer"),
        })
    }

    fn unanswered(&self, cases: &[Case]) -> Error {
        let lacking: Vec<_> = cases.iter().filter(|case| case.expected.is_none()).collect();
        let describe = "say what a good output is with `--describe TEXT`";
        let error = if lacking.len() < cases.len() {
            let first = trialgate_redact::excerpt(&text_of(&lacking[0].input), 60).into_owned();
            let count = counted(lacking.len(), "case");
            Error::input(format!("there is no answer for {count}, such as `{first}`"))
                .help(format!("fill them in, or {describe}"))
        } else {
            let others: Vec<_> = cases[0].metadata.keys().map(String::as_str).collect();
            let others = Some(others.join(", ")).filter(|names| !names.is_empty());
            let others = others.map(|names| format!("; the other columns are: {names}"));
            Error::input(format!(
                "no column is named expected, answer or target{}",
                others.unwrap_or_default()
            ))
            .help(format!("name the answer with `--expected COLUMN`, or {describe}"))
        };
        self.file.iter().fold(error, |error, file| error.at(shown(file)))
    }

    /// The cases that a model writes, if one was asked to, to make up the number.
    async fn draft(&self, init: &Init, given: &[Case]) -> Result<Vec<Case>> {
        #[derive(Deserialize)]
        struct Draft {
            cases: Vec<Drafted>,
        }
        #[derive(Deserialize)]
        struct Drafted {
            input: String,
            #[serde(default)]
            expected: String,
        }
        let wanted = DRAFTED_CASES.saturating_sub(given.len());
        let Some(author) = init.author.as_ref().filter(|_| wanted > 0) else {
            return Ok(Vec::new());
        };
        // A judge on the description needs no answers, and a model's own would only be guesses.
        let has_answers = !given.is_empty() && given.iter().all(|case| case.expected.is_some());
        let examples = given.iter().take(EXAMPLES_SHOWN).map(|case| {
            format!(
                "<example>{}</example>\n",
                json!({ "input": case.input, "expected": case.expected })
            )
        });
        let prompt = format!(
            "Write {wanted} varied, realistic test inputs for this system, some of them hard. Put \
            them in \"cases\", each with \"input\"{}.\n\n<system>{}</system>\n{}",
            if has_answers { " and \"expected\", in the form of the examples" } else { "" },
            self.description.as_deref().unwrap_or("It answers as the examples show."),
            examples.collect::<String>(),
        );
        let mut fields = json!({ "input": { "type": "string" } });
        if has_answers {
            fields["expected"] = json!({ "type": "string" });
        }
        let fields = json!({ "cases": { "type": "array", "items": object_schema(fields) } });
        let is_whole = |case: &Drafted| {
            !(case.input.trim().is_empty() || has_answers && case.expected.trim().is_empty())
        };
        let draft: Draft =
            author.write(&prompt, fields, |it: &Draft| it.cases.iter().any(is_whole)).await?;
        let mut seen: Vec<_> = given.iter().map(|case| case.input.clone()).collect();
        let mut added = Vec::new();
        for Drafted { input, expected } in draft.cases.into_iter().filter(is_whole) {
            let input = match given.first() {
                Some(case) if !case.input.is_string() => {
                    serde_json::from_str(&input).unwrap_or(input.into())
                }
                _ => Value::from(input),
            };
            if added.len() < wanted && !seen.contains(&input) {
                seen.push(input.clone());
                added.push(NewCase {
                    input,
                    expected: has_answers.then(|| expected.into()),
                    tags: vec![DRAFT_TAG.into()],
                    metadata: [("source".into(), author.source().into())].into_iter().collect(),
                    ..NewCase::default()
                });
            }
        }
        if added.is_empty() {
            return Ok(Vec::new());
        }
        Ok(Dataset::extend("drafts", None, added)?.cases().collect())
    }
}

/// The variable that a CI job must set for `model` to be called.
fn key_variable(model: &ProviderSpec) -> Option<String> {
    let usual = || model.provider.base_variable().replace("BASE_URL", "API_KEY");
    model.api_key_env.clone().or_else(|| model.base_url.is_none().then(usual))
}
