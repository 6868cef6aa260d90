//! Swaps instruction files, rules and skills where an agent has pasted them into a request.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;
use serde_json::json;
use trialgate_agents::{Bundle, BundleFile};
use trialgate_providers::Provider;
use trialgate_records::{Error, Result, named_enum, some_of};

use super::Changes;
use crate::Request;

const SKILL_LIST: &str = "skills are available for use with the Skill tool:\n\n";
const CLAUDE_FILE: &str = r"(?m)^Contents of (?<file>(?:/|[A-Z]:)[^\n]*?)(?: \([^()\n]*\))?:\n\n";

/// How Claude Code begins a file and a loaded skill, and Codex a file. Each has what ends it.
static FORMS: LazyLock<[(Regex, Regex); 3]> = LazyLock::new(|| {
    let after_file = r"\n+(?:Contents of (?:/|[A-Z]:)[^\n]*:\n\n|</system-reminder>| +IMPORTANT: this context|# (?:currentDate|userEmail|important-instruction-reminders)\n)";
    [
        (CLAUDE_FILE, after_file),
        (r"^Base directory for this skill: (?<skill>[^\n]+)\n\n", r"\n+ARGUMENTS: "),
        (
            r"^# AGENTS\.md instructions(?: for (?<folder>[^\n]+))?\n\n<INSTRUCTIONS>\n",
            r"\n*</INSTRUCTIONS>",
        ),
    ]
    .map(|(start, end)| [start, end].map(|it| Regex::new(it).expect("a valid pattern")).into())
});

/// A file to put in a request, in place of the one that is there.
#[derive(Clone, Debug, PartialEq)]
pub struct Swap {
    /// Its path from the top of the project, or from the home folder after `~/`.
    pub path: String,
    /// Its new text; `None` drops it.
    pub text: Option<String>,
}

named_enum! {
    /// What became of a file.
    pub enum SwapKind {
        /// Its text was replaced.
        Swapped = "swapped",
        /// It was taken out.
        Dropped = "dropped",
        /// It was not there, and was put in.
        Added = "added",
        /// The request had this very text.
        Unchanged = "unchanged",
    }
}

/// What was done to a request.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Swapped {
    /// The file.
    pub path: String,
    /// What became of it.
    pub change: SwapKind,
}

impl Swap {
    /// Reads `DEST=SRC`. `DEST` alone is the file as it is now, and `DEST=` drops it. A skill may be
    /// named by its folder.
    ///
    /// # Errors
    ///
    /// If the source cannot be read.
    pub fn read(argument: &str) -> Result<Self> {
        let (path, source) = argument.split_once('=').unwrap_or((argument, argument));
        let file = |path: &str| match path.trim_start_matches("./").trim_end_matches('/') {
            path if skill_name(&format!("{path}/SKILL.md")).is_some() => format!("{path}/SKILL.md"),
            path => path.into(),
        };
        let read = || {
            let in_home = source.strip_prefix("~/").zip(std::env::home_dir());
            let path = in_home.map_or_else(|| source.into(), |(rest, home)| home.join(rest));
            let path = if path.is_dir() { path.join("SKILL.md") } else { path };
            std::fs::read_to_string(&path)
                .map_err(|cause| Error::unreadable(&path, cause).at("--with"))
        };
        Ok(Self { path: file(path), text: (!source.is_empty()).then(read).transpose()? })
    }
}

/// A file's place in a text.
struct Section {
    path: PathBuf,
    whole: Range<usize>,
    body: Range<usize>,
}

fn sections(text: &str) -> Vec<Section> {
    let found =
        FORMS.iter().flat_map(|(start, end)| start.captures_iter(text).map(move |it| (it, end)));
    let section = |(head, end): (regex::Captures, &Regex)| {
        let named = |name| head.name(name).map(|it| PathBuf::from(it.as_str()));
        let skill = named("skill").map(|folder| folder.join("SKILL.md"));
        let path = named("file")
            .or(skill)
            .unwrap_or_else(|| named("folder").unwrap_or_default().join("AGENTS.md"));
        let (start, body) = (head.get_match().start(), head.get_match().end());
        let end = end.find_at(text, body).map_or(text.len(), |it| it.start());
        // Codex's file is a whole message, with a closing tag.
        let whole = if text[start..].starts_with('#') { 0..text.len() } else { start..end };
        Section { path, whole, body: body..end }
    };
    found.map(section).collect()
}

/// Makes the changes to files, and says what came of each.
pub(super) fn apply(
    request: &mut Request,
    root: Option<PathBuf>,
    changes: &Changes,
) -> Result<Vec<Swapped>> {
    let mut paths = Vec::new();
    request.visit_texts(|text| paths.extend(sections(text).into_iter().map(|it| it.path)));
    let is_at_top = |path: &&PathBuf| !path.components().any(|it| it.as_os_str() == ".claude");
    let root = root.or_else(|| Some(paths.iter().find(is_at_top)?.parent()?.into()));
    let mut editor = Editor { request, root: root.unwrap_or_default() };
    let present: Vec<_> = paths.iter().map(|path| editor.name(path)).collect();

    let mut done = Vec::new();
    for swap in changes.harness.iter().flat_map(|bundle| swaps_of(bundle, &present)) {
        let change = editor.swap(&swap).filter(|change| *change != SwapKind::Unchanged);
        done.extend(change.map(|change| Swapped { path: swap.path, change }));
    }
    for swap in &changes.swaps {
        let swap = Swap { path: editor.name(swap.path.as_ref()), text: swap.text.clone() };
        let change = editor.swap(&swap).or_else(|| editor.swap_text(&swap)).ok_or_else(|| {
            let error = Error::usage(format!("`{}` is not in the request", swap.path)).at("--with");
            match present.is_empty() {
                true => error
                    .help("it holds no instruction file; `--system` replaces its system prompt"),
                false => error.help(format!("it holds {}", some_of(&present))),
            }
        })?;
        done.push(Swapped { path: swap.path, change });
    }
    Ok(done)
}

/// The swaps that turn the files `present` into the bundle's.
fn swaps_of(bundle: &Bundle, present: &[String]) -> Vec<Swap> {
    let text_of = |path: &str| bundle.texts().find(|it| it.0 == path).map(|it| it.1.to_owned());
    let own = bundle.files.iter().filter_map(|(path, file)| {
        let text = match file {
            BundleFile::Link { target } => {
                text_of(&Path::new(path).with_file_name(target).to_string_lossy())
            }
            _ => text_of(path),
        };
        Some(Swap { path: path.clone(), text: Some(text?) })
    });
    let has_home = bundle.files.keys().any(|path| path.starts_with("~/"));
    let is_lacking = |path: &&String| {
        let is_covered = (has_home || !path.starts_with("~/")) && !Path::new(path).is_absolute();
        let is_standard = ["CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "SKILL.md"]
            .iter()
            .any(|it| Path::new(path).ends_with(it));
        is_covered && (is_standard || is_rule(path)) && !bundle.files.contains_key(*path)
    };
    let lacking = present.iter().filter(is_lacking).cloned();
    let removed = bundle.removed.iter().flat_map(|path| [path.clone(), format!("{path}/SKILL.md")]);
    own.chain(lacking.chain(removed).map(|path| Swap { path, text: None })).collect()
}

fn is_rule(path: &str) -> bool {
    path.trim_start_matches("~/").starts_with(".claude/rules/") && path.ends_with(".md")
}

fn skill_name(path: &str) -> Option<&str> {
    let (folder, name) = path.strip_suffix("/SKILL.md")?.rsplit_once('/')?;
    (folder.ends_with(".claude/skills") || folder == "skills").then_some(name)
}

/// A file's front matter, and the rest.
fn front_matter(text: &str) -> (&str, &str) {
    let split = text.strip_prefix("---").and_then(|rest| rest.split_once("\n---"));
    split.map_or(("", text.trim()), |(front, rest)| (front, rest.trim()))
}

/// The `description` of a skill, on one line.
fn description(front: &str) -> String {
    let mut lines = front.lines().skip_while(|line| !line.starts_with("description:"));
    let first = lines.next().unwrap_or_default().trim_start_matches("description:");
    let first = first.trim().trim_start_matches(['>', '|', '-']);
    let lines = [first].into_iter().chain(lines.take_while(|line| line.starts_with(' ')));
    lines.map(str::trim).collect::<Vec<_>>().join(" ").trim().trim_matches(['"', '\'']).into()
}

struct Editor<'a> {
    request: &'a mut Request,
    root: PathBuf,
}

impl Editor<'_> {
    /// A path as bundles spell it.
    fn name(&self, path: &Path) -> String {
        name_from(&self.root, path)
    }

    /// `None` if the file has no place in the request.
    fn swap(&mut self, Swap { path, text }: &Swap) -> Option<SwapKind> {
        let (before, mut found) = (self.request.clone(), false);
        let parts = text.as_deref().map(front_matter);
        self.request.visit_texts(|text| {
            let mut own = sections(text);
            own.retain(|section| name_from(&self.root, &section.path) == *path);
            found |= !own.is_empty();
            for Section { whole, body, .. } in own.into_iter().rev() {
                match parts {
                    Some((_, new)) if text[body.clone()].trim() == new => {}
                    Some((_, new)) => text.replace_range(body, new),
                    // The APIs refuse an empty text.
                    None if whole.len() == text.len() => *text = "(none)".into(),
                    None => text.replace_range(whole, ""),
                }
            }
            let listed = skill_name(path).map(|name| relist(text, name, parts.map(|it| it.0)));
            found |= listed == Some(true);
        });
        if let Some((front, body)) = parts.filter(|_| !found) {
            // A rule with `paths` is loaded only when one of them is read.
            (!front.contains("paths:")).then(|| self.add(path, body));
        }
        match (found, *self.request != before) {
            (true, true) if text.is_none() => Some(SwapKind::Dropped),
            (true, true) => Some(SwapKind::Swapped),
            (true, false) => Some(SwapKind::Unchanged),
            (false, is_added) => is_added.then_some(SwapKind::Added),
        }
    }

    /// Puts in a file that the agent would have read at its start, as the agent would have.
    fn add(&mut self, path: &str, body: &str) {
        let always = ["CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", "~/.claude/CLAUDE.md"];
        let text = match self.request.api {
            Provider::Anthropic if always.contains(&path) || is_rule(path) => {
                let file = if path.starts_with('~') { path.into() } else { self.root.join(path) };
                let head = format!("Contents of {} (project instructions):", file.display());
                format!("<system-reminder>\n{head}\n\n{body}\n</system-reminder>")
            }
            Provider::OpenAiResponses if path == "AGENTS.md" => {
                let head = format!("# AGENTS.md instructions for {}", self.root.display());
                format!("{head}\n\n<INSTRUCTIONS>\n{body}\n</INSTRUCTIONS>")
            }
            _ => return,
        };
        let first = self.request.messages.iter().position(|message| message["role"] == "user");
        let (messages, first) = (&mut self.request.messages, first.unwrap_or(0));
        match messages.get_mut(first).and_then(|message| message.get_mut("content")) {
            Some(content) if self.request.api == Provider::Anthropic => {
                let block = |text| json!({ "type": "text", "text": text });
                let old =
                    content.as_array().cloned().unwrap_or_else(|| vec![block(content.take())]);
                *content = [block(text.into())].into_iter().chain(old).collect();
            }
            _ => messages.insert(first, json!({ "role": "user", "content": text })),
        }
    }

    /// For a program that pastes a file in with no heading: finds it by its text as it is now.
    fn swap_text(&mut self, Swap { path, text: new }: &Swap) -> Option<SwapKind> {
        let old = std::fs::read_to_string(self.root.join(path))
            .ok()
            .filter(|it| !it.trim().is_empty())?;
        let (old, new, mut found) = (old.trim(), new.as_deref().map(str::trim), false);
        self.request.visit_texts(|text| {
            found |= text.contains(old);
            *text = text.replace(old, new.unwrap_or_default());
        });
        found.then_some(match new {
            None => SwapKind::Dropped,
            Some(new) if new == old => SwapKind::Unchanged,
            Some(_) => SwapKind::Swapped,
        })
    }
}

pub(super) fn name_from(root: &Path, path: &Path) -> String {
    let name = path.strip_prefix(root).unwrap_or(path);
    let text = name.to_string_lossy().replace('\\', "/");
    match text.split_once("/.claude/").filter(|_| name.is_absolute()) {
        Some((_, rest)) => format!("~/.claude/{rest}"),
        None => text,
    }
}

/// Changes, adds or drops a skill's line in the list on offer. Returns whether it had one.
fn relist(text: &mut String, name: &str, front: Option<&str>) -> bool {
    let Some(list) = text.find(SKILL_LIST).map(|at| at + SKILL_LIST.len() - 1) else {
        return false;
    };
    let end = text[list..].find("\n\n").map_or(text.len(), |at| list + at);
    let line = front.map(|front| format!("\n- {name}: {}", description(front))).unwrap_or_default();
    let old = text[list..end].find(&format!("\n- {name}: ")).map(|at| {
        let rest = &text[list + at + 1..end];
        let length = ["\n- ", "\n</"].iter().filter_map(|next| rest.find(next)).min();
        list + at..list + at + 1 + length.unwrap_or(rest.len())
    });
    let was_listed = old.is_some();
    text.replace_range(old.unwrap_or(list..list), &line);
    was_listed
}
