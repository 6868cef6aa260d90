//! Runs the `console` blocks of the tutorials and the README, so that what they show is true.
//!
//! A line that starts with `$ ` is a command, and what follows is its output. `…` stands for any
//! text within a line, or alone on a line for any lines. `[exit N]` ends a failing command's output.

use std::path::Path;

use crate::support::{Project, files, repository};

/// Runs `page` in a copy of the tutorials' folder, inside `project`.
pub fn follow(page: &str, project: &Project) {
    for (path, bytes) in files(&repository().join("notebooks-md")) {
        project.write(&format!("notebooks-md/{}", path.display()), bytes);
    }
    let text = std::fs::read_to_string(repository().join(page)).unwrap();
    let blocks = text.split("```console").skip(1).map(|rest| rest.split("```").next().unwrap());
    let steps: Vec<_> = blocks.flat_map(|block| block.split("\n$ ").skip(1)).collect();
    assert!(!steps.is_empty(), "{page} runs nothing");
    let mut folder = Path::new(page).parent().unwrap().to_owned();
    for step in steps {
        let step = step.replace("\\\n", "");
        let (command, expected) = step.split_once('\n').unwrap_or((&step, ""));
        let line = command.replace("cargo run --release --", "trialgate");
        if let Some(other) = line.strip_prefix("cd ").filter(|other| !other.contains(' ')) {
            folder.push(other);
            continue;
        }
        let output =
            project.shell(&line).current_dir(project.path("").join(&folder)).output().unwrap();
        let mut actual = String::from_utf8(output.stdout).unwrap();
        match output.status.code() {
            Some(0) => {}
            Some(2) => actual += &format!("{}[exit 2]", String::from_utf8_lossy(&output.stderr)),
            code => actual += &format!("[exit {}]", code.unwrap_or(-1)),
        }
        let pattern = expected.trim_end().lines().map(|line| match line.trim_end() {
            "…" => "(?:.*\n)*".into(),
            line => regex::escape(line).replace('…', ".*").replace("  ", " +") + " *\n",
        });
        let is_shown = regex::Regex::new(&format!("^{}\n?$", pattern.collect::<String>())).unwrap();
        let hides_failure = !output.status.success() && !expected.contains("[exit");
        assert!(
            !hides_failure && is_shown.is_match(&format!("{}\n", actual.trim_end())),
            "{page}: `{command}` printed:\n{actual}"
        );
    }
}

#[test]
fn the_readme_shows_what_its_commands_print() {
    follow("README.md", &Project::new());
}

#[test]
fn the_quickstart_shows_what_its_commands_print() {
    follow("notebooks-md/quickstart.md", &Project::new());
}
