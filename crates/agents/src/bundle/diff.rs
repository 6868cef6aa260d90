//! How two bundles differ.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use similar::TextDiff;
use trialgate_records::named_enum;

use super::{Bundle, BundleFile};

named_enum! {
    /// A part of a bundle.
    pub enum Part {
        /// The agent, command, model or flags.
        Setting = "setting",
        /// A variable.
        Env = "env",
        /// An MCP server.
        McpServer = "mcp_server",
        /// A file.
        File = "file",
        /// A path of the tasks' own trees.
        TaskPath = "task_path",
    }
}

named_enum! {
    /// What the second bundle does to a part of the first.
    pub enum ChangeKind {
        /// Only the second has it.
        Added = "added",
        /// Only the first has it.
        Removed = "removed",
        /// Both have it.
        Changed = "changed",
    }
}

/// One difference between two bundles.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    /// What sort of thing differs.
    pub part: Part,
    /// Its name or path.
    pub name: String,
    /// How.
    pub change: ChangeKind,
    /// A setting's two values, or a text's unified diff. Never a variable's or a server's values.
    pub detail: Option<String>,
}

impl Bundle {
    /// What `other` changes. It is empty if the two would set up every trial alike.
    pub fn diff(&self, other: &Self) -> Vec<Change> {
        let (a, b) = (&self.agent, &other.agent);
        let values = |_: &str, a: Option<&String>, b: Option<&String>| {
            let [a, b] = [a, b].map(|value| value.map_or("(none)", String::as_str));
            Some(format!("{a} → {b}"))
        };
        let mut all = changes(Part::Setting, &self.settings(), &other.settings(), values);
        all.extend(changes(Part::Env, &a.env, &b.env, |_, _, _| None));
        all.extend(changes(Part::McpServer, &a.mcp_servers, &b.mcp_servers, |_, _, _| None));
        all.extend(changes(Part::File, &self.files, &other.files, text_diff));
        // A path that one removes is, in effect, had by the other.
        let [kept_by_a, kept_by_b] = [(self, other), (other, self)].map(|(keeper, remover)| {
            let paths = remover
                .removed
                .iter()
                .filter(|path| !keeper.files.keys().any(|file| super::is_under(file, path)));
            paths.map(|path| (path.clone(), ())).collect()
        });
        all.extend(changes(Part::TaskPath, &kept_by_a, &kept_by_b, |_, _, _| None));
        all
    }

    fn settings(&self) -> BTreeMap<String, String> {
        let agent = &self.agent;
        let flags = Some(agent.flags.join(" ")).filter(|_| !agent.flags.is_empty());
        let all = [
            ("agent", Some(agent.kind.to_string())),
            ("command", agent.command.clone()),
            ("model", agent.model.clone()),
            ("flags", flags),
        ];
        all.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
    }
}

fn changes<T: PartialEq>(
    part: Part,
    a: &BTreeMap<String, T>,
    b: &BTreeMap<String, T>,
    detail: impl Fn(&str, Option<&T>, Option<&T>) -> Option<String>,
) -> Vec<Change> {
    let names: BTreeSet<_> = a.keys().chain(b.keys()).collect();
    let change = |name: &String| {
        let (old, new) = (a.get(name), b.get(name));
        let change = match (old, new) {
            _ if old == new => return None,
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Removed,
            _ => ChangeKind::Changed,
        };
        Some(Change { part, name: name.clone(), change, detail: detail(name, old, new) })
    };
    names.into_iter().filter_map(change).collect()
}

fn text_diff(path: &str, old: Option<&BundleFile>, new: Option<&BundleFile>) -> Option<String> {
    // Settings files hold variables' values.
    if path.ends_with(".json") || path.ends_with(".toml") || path.contains(".env") {
        return None;
    }
    let [old, new] = [old, new].map(|file| match file {
        Some(BundleFile::Text { text, .. }) => Some(text.as_str()),
        Some(_) => None,
        None => Some(""),
    });
    let diff = TextDiff::from_lines(old?, new?);
    let diff = diff.unified_diff().context_radius(1).missing_newline_hint(false).to_string();
    Some(diff).filter(|diff| !diff.is_empty())
}
