//! Swaps instruction files, rules and skills where an agent has pasted them into a request.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;
use trialgate_agents::{Bundle, BundleFile};
use trialgate_providers::Provider;
use trialgate_records::{Error, Result, named_enum, some_of};

use super::Changes;
use super::sections::{Section, sections};
use crate::Request;

const SKILL_LIST: &str = "skills are available for use with the Skill tool:\n\n";
/// Tags by which a request shows that it is Claude Code's or Codex's, even if it holds no file.
const AGENT_TAGS: [&str; 2] = ["<system-reminder>", "<environment_context>"];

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

/// Makes the changes to files, and says what came of each.
pub(super) fn apply(
    request: &mut Request,
    root: Option<PathBuf>,
    changes: &Changes,
) -> Result<Vec<Swapped>> {
    let (mut found, mut has_headings) = (Vec::new(), false);
    request.visit_texts(|text| {
        has_headings |= AGENT_TAGS.iter().any(|tag| text.contains(tag));
        found.extend(sections(text, root.as_deref().unwrap_or(Path::new(""))));
    });
    has_headings |= !found.is_empty();
    let is_at_top = |path: &&PathBuf| {
        !path.starts_with("~") && !path.components().any(|it| it.as_os_str() == ".claude")
    };
    let guess = || Some(found.iter().map(|it| &it.path).find(is_at_top)?.parent()?.into());
    let root = root.or_else(guess).unwrap_or_default();
    let name = |section: &Section| name_from(&root, &section.path);
    let present: Vec<_> = found.iter().map(name).collect();
    let joined = found.iter().filter(|it| it.is_joined).map(name).collect();
    let mut editor = Editor { request, root, has_headings, joined };

    let mut done = Vec::new();
    for swap in changes.harness.iter().flat_map(|bundle| swaps_of(bundle, &present)) {
        let change = editor.swap(&swap)?.filter(|change| *change != SwapKind::Unchanged);
        done.extend(change.map(|change| Swapped { path: swap.path, change }));
    }
    for swap in &changes.swaps {
        let swap = Swap { path: editor.name(swap.path.as_ref()), text: swap.text.clone() };
        let change = editor.swap(&swap)?.or_else(|| editor.swap_text(&swap)).ok_or_else(|| {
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
        is_covered && is_instructions(path) && !bundle.files.contains_key(*path)
    };
    let lacking = present.iter().filter(is_lacking).cloned();
    let removed = bundle.removed.iter().flat_map(|path| [path.clone(), format!("{path}/SKILL.md")]);
    own.chain(lacking.chain(removed).map(|path| Swap { path, text: None })).collect()
}

fn is_instructions(path: &str) -> bool {
    let names = ["CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "SKILL.md"];
    is_rule(path) || names.iter().any(|name| Path::new(path).ends_with(name))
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
    /// Whether the request is from an agent that gives its files headings.
    has_headings: bool,
    /// The files that share one heading.
    joined: Vec<String>,
}

impl Editor<'_> {
    /// A path as bundles spell it.
    fn name(&self, path: &Path) -> String {
        name_from(&self.root, path)
    }

    /// `None` if the file has no place in the request.
    fn swap(&mut self, swap: &Swap) -> Result<Option<SwapKind>> {
        if self.joined.contains(&swap.path) {
            return self.swap_text(swap).map(Some).ok_or_else(|| {
                let all = some_of(&self.joined);
                Error::usage(format!("Codex joined {all}, and `{}` has changed since", swap.path))
                    .help("put it back as it was, and give the new text with `--with DEST=SRC`")
            });
        }
        // Were it added instead, the model would be sent the old text as well.
        let is_pasted = !self.has_headings && is_instructions(&swap.path);
        let pasted = is_pasted.then(|| self.swap_text(swap)).flatten();
        Ok(pasted.or_else(|| self.swap_section(swap)))
    }

    fn swap_section(&mut self, Swap { path, text }: &Swap) -> Option<SwapKind> {
        let (before, mut found) = (self.request.clone(), false);
        let parts = text.as_deref().map(front_matter);
        self.request.visit_texts(|text| {
            let mut own = sections(text, &self.root);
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

    /// For a file that was pasted in with no heading of its own: finds it by its text as it is now.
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
