//! What a check needs in order to run `trialgate judge grade`.

use std::cell::RefCell;
use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;
use trialgate_providers::{Client, Prices, ProviderSpec};

use super::Check;
use crate::{pattern, shell};

pub(super) struct Judging {
    /// The files of the start tree that define its graders.
    pub grader_files: Vec<String>,
    /// The variables that those graders' models read.
    pub variables: BTreeSet<String>,
}

impl Judging {
    /// `None` unless `check`, its files or its scripts speak of `judge grade`. `read` gives the
    /// files of the start tree, so that an agent has no say in which variables are passed.
    pub fn of(check: &Check, read: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let read = |path: &str| read(path.trim_start_matches("./"));
        let hidden =
            || check.files.iter().map(|(path, file)| (path, String::from_utf8_lossy(&file.bytes)));
        let asks = |text: &str| pattern!(r"\bjudge\W{1,4}grade\b").is_match(text);
        let mut callers = vec![check.command.clone()];
        callers.extend(shell::programs(&check.command).iter().filter_map(|path| read(path)));
        callers.retain(|text| asks(text));
        callers.extend(hidden().filter(|(_, text)| asks(text)).map(|(_, text)| text.into()));
        if callers.is_empty() {
            return None;
        }
        let (mut grader_files, mut variables) = (Vec::new(), BTreeSet::new());
        for caller in &callers {
            let inline = shell::words(caller).into_iter().filter(|word| word.starts_with('{'));
            let mut graders: Vec<_> = inline.filter_map(|word| grader_in(&word)).collect();
            for named in pattern!(r"[\w./-]+\.(toml|json)\b").find_iter(caller) {
                // A script may put a variable before the name, as in `$here/judge.toml`.
                let (path, name) = (named.as_str(), named.as_str().rsplit('/').next());
                let alike = hidden().filter(|(path, _)| path.rsplit('/').next() == name);
                graders.extend(alike.filter_map(|(_, text)| grader_in(&text)));
                if let Some(grader) = read(path).as_deref().and_then(grader_in) {
                    grader_files.push(path.trim_start_matches("./").into());
                    graders.push(grader);
                }
            }
            graders.iter().for_each(|grader| add_variables(grader, &mut variables));
        }
        Some(Self { grader_files, variables })
    }
}

fn grader_in(text: &str) -> Option<Value> {
    let value: Option<Value> =
        serde_json::from_str(text).ok().or_else(|| toml::from_str(text).ok());
    value.filter(|value| value["kind"].is_string())
}

/// Adds what a client of each model in `grader` asks of its environment.
fn add_variables(grader: &Value, variables: &mut BTreeSet<String>) {
    if let Ok(spec) = ProviderSpec::deserialize(grader) {
        let asked = RefCell::new(&mut *variables);
        _ = Client::with_env(&spec, &Prices::default(), |name| {
            asked.borrow_mut().insert(name.into());
            None
        });
    }
    let fields = grader.as_object().into_iter().flat_map(|fields| fields.values());
    let parts = fields.chain(grader.as_array().into_iter().flatten());
    parts.filter(|it| it.is_object() || it.is_array()).for_each(|it| add_variables(it, variables));
}
