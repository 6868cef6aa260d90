//! Writes cases to a suite.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use trialgate_datasets::{CaseColumns, Dataset};
use trialgate_records::{Case, Error, Reason, Result, Split};
use trialgate_redact::environment_redactor;

use super::file::as_toml;
use super::paths::{CASES_FILE, SUITE_FILE, shown, suite_folder, write_text};
use super::{DEFAULT_TRIALS, Purpose, Suite, SuiteType};

/// Adds `case`, without any credentials, to the cases suite `name` under `root`, and returns the
/// file that holds it. It replaces a case of the same id. If there is no such suite, it writes a
/// regression suite with this `task` and these `graders`, each as a spec has them.
///
/// # Errors
///
/// If the suite has another type, kind of task or kind of grader, or cannot be read or written.
pub fn add_case(
    root: &Path,
    name: &str,
    task: &Value,
    graders: &[Value],
    case: &Case,
) -> Result<PathBuf> {
    let folder = suite_folder(root, name)?;
    let (suite_file, cases_file) = (folder.join(SUITE_FILE), folder.join(CASES_FILE));
    let new_suite = match suite_file.exists() {
        true => check_fits(&Suite::load(&folder)?, task, graders).map(|()| None)?,
        false => Some(cases_suite(Purpose::Regression, DEFAULT_TRIALS, task, graders)?),
    };
    let mut added = line_of(case);
    environment_redactor().redact_json(&mut added);
    let mut lines = Vec::new();
    if cases_file.exists() {
        // Reading it as a dataset refuses a damaged file before anything is added to it.
        Dataset::import(&cases_file, None, &CaseColumns::default())?;
        let text = std::fs::read_to_string(&cases_file)
            .map_err(|cause| Error::unreadable(&cases_file, cause))?;
        let is_replaced = |line: &str| {
            serde_json::from_str(line).is_ok_and(|old: Value| old["id"] == added["id"])
        };
        lines.extend(text.lines().filter(|line| !is_replaced(line)).map(String::from));
    }
    lines.push(added.to_string());
    write_text(&cases_file, &(lines.join("\n") + "\n"))?;
    new_suite.iter().try_for_each(|text| write_text(&suite_file, text))?;
    Ok(cases_file)
}

fn check_fits(suite: &Suite, task: &Value, graders: &[Value]) -> Result<()> {
    let own = suite.document.get("graders").map(|all| all.items()).unwrap_or_default();
    let is_listed = |grader: &Value| own.iter().any(|own| own.value["kind"] == grader["kind"]);
    let differs = |key: &&str| suite.document.value["task"][key] != task[key];
    let cause = match suite.kind() {
        SuiteType::Cases if suite.settings.dataset.as_ref().is_some_and(|it| it != CASES_FILE) => {
            format!("does not keep its cases in {CASES_FILE}")
        }
        SuiteType::Cases if suite.document.value["task"]["kind"] != task["kind"] => {
            "has another kind of task".into()
        }
        // A whole request makes sense only to the API and the model that it was meant for.
        SuiteType::Cases
            if task["raw"] == true && ["raw", "provider", "model"].iter().any(differs) =>
        {
            "does not send whole requests to this model".into()
        }
        SuiteType::Cases if !graders.iter().all(is_listed) => "has another kind of grader".into(),
        SuiteType::Cases => return Ok(()),
        other => format!("is a suite of {other}"),
    };
    Err(Error::new(Reason::Conflict, format!("{} {cause}", shown(&suite.folder)))
        .help("name another suite, or a new one"))
}

/// The `suite.toml` of a cases suite. It is also a spec that `exp run` takes.
pub(super) fn cases_suite(
    purpose: Purpose,
    trials: u32,
    task: &Value,
    graders: &[Value],
) -> Result<String> {
    as_toml(&json!({
        "type": SuiteType::Cases, "purpose": purpose, "trials": trials,
        "dataset": CASES_FILE, "task": task, "graders": graders,
    }))
}

/// A line of `cases.jsonl`, without the fields that are at their defaults.
pub(super) fn line_of(case: &Case) -> Value {
    let Case { id, input, expected, split, kind, cluster, tags, metadata } = case;
    let mut line = json!({
        "id": id, "input": input, "expected": expected,
        "split": Some(split).filter(|&&split| split != Split::of(id)),
        "kind": kind, "cluster": cluster,
        "tags": Some(tags).filter(|tags| !tags.is_empty()),
        "metadata": Some(metadata).filter(|metadata| !metadata.is_empty()),
    });
    line.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    line
}
