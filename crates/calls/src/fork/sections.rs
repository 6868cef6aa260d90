//! Finds the files that Claude Code and Codex have pasted into a text, by their headings.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

const CLAUDE_FILE: &str = r"(?m)^Contents of (?<file>(?:/|[A-Z]:)[^\n]*?)(?: \([^()\n]*\))?:\n\n";
/// What Codex puts between the user's own file and the project's.
const CODEX_SEPARATOR: &str = "\n\n--- project-doc ---\n\n";
const CODEX_USER_FILE: &str = "~/.codex/AGENTS.md";

/// How Claude Code begins a file and a loaded skill. Each has what ends it.
static CLAUDE_FORMS: LazyLock<[(Regex, Regex); 2]> = LazyLock::new(|| {
    let after_file = r"\n+(?:Contents of (?:/|[A-Z]:)[^\n]*:\n\n|</system-reminder>| +IMPORTANT: this context|# (?:currentDate|userEmail|important-instruction-reminders)\n)";
    [
        (CLAUDE_FILE, after_file),
        (r"^Base directory for this skill: (?<skill>[^\n]+)\n\n", r"\n+ARGUMENTS: "),
    ]
    .map(|(start, end)| [start, end].map(|it| Regex::new(it).expect("a valid pattern")).into())
});

/// Codex's one text for all its files. The folder is where it works, and need hold none of them.
static CODEX_FORM: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^# AGENTS\.md instructions(?: for (?<folder>[^\n]+))?\n\n<INSTRUCTIONS>\n(?:These AGENTS\.md instructions replace [^\n]*\n\n)?(?<body>(?s:.*))\n</INSTRUCTIONS>";
    Regex::new(pattern).expect("a valid pattern")
});

/// A file's place in a text.
pub(super) struct Section {
    pub path: PathBuf,
    /// What goes if the file is dropped.
    pub whole: Range<usize>,
    pub body: Range<usize>,
    /// Whether other files share `body`, with nothing to mark where one ends.
    pub is_joined: bool,
}

/// The files in `text`. `root` is the top of the project, or empty if that is not known.
pub(super) fn sections(text: &str, root: &Path) -> Vec<Section> {
    if let Some(found) = codex_sections(text, root) {
        return found;
    }
    let found = CLAUDE_FORMS
        .iter()
        .flat_map(|(start, end)| start.captures_iter(text).map(move |it| (it, end)));
    let section = |(head, end): (regex::Captures, &Regex)| {
        let path = match head.name("file") {
            Some(file) => file.as_str().into(),
            None => Path::new(&head["skill"]).join("SKILL.md"),
        };
        let (start, body) = (head.get_match().start(), head.get_match().end());
        let end = end.find_at(text, body).map_or(text.len(), |it| it.start());
        Section { path, whole: start..end, body: body..end, is_joined: false }
    };
    found.map(section).collect()
}

fn codex_sections(text: &str, root: &Path) -> Option<Vec<Section>> {
    let head = CODEX_FORM.captures(text)?;
    let Range { start, end } = head.name("body")?.range();
    let users =
        |whole, body| Section { path: CODEX_USER_FILE.into(), whole, body, is_joined: false };
    let Some(folder) = head.name("folder") else {
        return Some(vec![users(0..text.len(), start..end)]);
    };
    let (mut found, whole, body) = match text[start..end].find(CODEX_SEPARATOR) {
        Some(length) => {
            let (own_end, project) = (start + length, start + length + CODEX_SEPARATOR.len());
            // The separator outlasts the project's part, or the user's would be taken for that.
            (vec![users(start..project, start..own_end)], project..end, project..end)
        }
        None => (Vec::new(), 0..text.len(), start..end),
    };
    let files = codex_files(Path::new(folder.as_str()), root);
    let is_joined = files.len() > 1;
    let section = |path| Section { path, whole: whole.clone(), body: body.clone(), is_joined };
    found.extend(files.into_iter().map(section));
    Some(found)
}

/// Codex joins each `AGENTS.md` from the top of the project down to its folder, and names none.
fn codex_files(folder: &Path, root: &Path) -> Vec<PathBuf> {
    let top = if !root.as_os_str().is_empty() && folder.starts_with(root) { root } else { folder };
    let folders = folder.ancestors().take_while(|it| it.starts_with(top));
    let files: Vec<_> = folders.map(|it| it.join("AGENTS.md")).filter(|it| it.is_file()).collect();
    if files.is_empty() { vec![top.join("AGENTS.md")] } else { files }
}
