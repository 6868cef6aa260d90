//! Where a session's shell is, and which of the repository's files a path means there.

use crate::shell::Stage;
use crate::{Session, Step};

/// Its paths have forward slashes, and no `.` or `..`.
#[derive(Clone, Debug)]
pub struct Place {
    root: String,
    start: String,
    folder: String,
}

impl Place {
    pub fn of(session: &Session) -> Self {
        let root = session.repo.as_ref().and_then(|repo| repo.root.as_deref());
        let tidy = |path: Option<&str>| join("", path.unwrap_or_default());
        let start = tidy(session.cwd.as_deref().or(root));
        Self { root: tidy(root.or(session.cwd.as_deref())), folder: start.clone(), start }
    }

    pub fn folder(&self) -> &str {
        &self.folder
    }

    /// Moves to where a call starts. Only Claude Code's shell stays where the last call left it.
    pub fn begin(&mut self, step: &Step) {
        if step.stages.is_empty() && step.call.tool != "apply_patch" {
            return;
        }
        // Agents write `cd sub && …` for the top, and the shell is put back if it leaves the project.
        let goes_down = step.stages.first().is_some_and(|first| {
            first.program() == "cd" && first.operands().all(|to| !to.starts_with(".."))
        });
        if step.call.tool != "Bash" || goes_down || self.within(".").is_none() {
            self.folder = join(&self.start, step.call.input["workdir"].as_str().unwrap_or("."));
        }
    }

    pub fn follow(&mut self, stage: &Stage) {
        if stage.program() == "cd" {
            self.folder = join(&self.folder, stage.operands().next().unwrap_or("~"));
        }
    }

    /// `path` from the repository's top; `None` if it is outside, in `.git`, or not literal.
    pub fn within(&self, path: &str) -> Option<String> {
        let whole = join(&self.folder, path);
        let rest =
            whole.strip_prefix(&self.root).filter(|it| it.is_empty() || it.starts_with('/'))?;
        let is_hidden =
            rest.split('/').any(|it| it.eq_ignore_ascii_case(".git") || it.starts_with('~'));
        let is_variable = !path.starts_with('/') && rest.contains('$');
        (!is_hidden && !is_variable).then(|| rest.trim_start_matches('/').into())
    }
}

fn join(folder: &str, path: &str) -> String {
    let is_absolute = path.starts_with(['/', '\\']) || path.get(1..2) == Some(":");
    let mut parts = Vec::new();
    for part in (if is_absolute { "" } else { folder }).split('/').chain(path.split(['/', '\\'])) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop(),
            part => parts.push(part),
        }
    }
    parts.iter().flat_map(|part| ["/", part]).collect()
}
