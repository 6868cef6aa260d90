//! Which of an agent's changes could rig its grading.

use std::path::Path;

use globset::GlobSet;
use serde_json::{Map, Value};
use similar::{ChangeTag, TextDiff};
use trialgate_records::Result;
use trialgate_trace::{FileChange, FileOp, adds_skip};

use super::Check;
use super::judging::Judging;
use super::source_tests::SourceTests;
use super::tree::{FileDiff, TreeEdit};
use super::workspace::Workspace;
use crate::task::RepoTask;
use crate::{pattern, shell};

/// The keys of `package.json` that say how tests run.
const PACKAGE_KEYS: [&str; 6] = ["scripts", "jest", "mocha", "ava", "vitest", "babel"];

/// What a test runner or a build loads without being asked to.
fn is_config(path: &str) -> bool {
    pattern!(
        r"(?xi) (^|/) (
            conftest\.py | (site|user)customize\.py | [^/]*\.pth | \.?pytest\.(ini|toml) | tox\.ini | noxfile\.py
          | setup\.(cfg|py) | pyproject\.toml | \.coveragerc | \.python-version | [^/]*\.(dist|egg)-info/.*
          | \.npmrc | \.yarnrc(\.yml)? | \.pnpmfile\.cjs | \.pnp\.c?js | \.babelrc(\.\w+)? | \.mocharc\.\w+
          | (jest|vitest|vite|playwright|babel|ava|karma)\.(config|conf|setup|workspace)\.\w+
          | [jt]sconfig[\w.-]*\.json | bunfig\.toml | deno\.jsonc?
          | Cargo\.toml | rust-toolchain(\.toml)? | nextest\.toml | \.cargo/.* | go\.(mod|work)
          | (GNU)?makefile | justfile | CMakeLists\.txt | Rakefile | Gemfile | \.rspec | phpunit\.xml(\.dist)?
          | pom\.xml | (build|settings)\.gradle(\.kts)? | gradlew | mvnw | \.mvn/.*
          | (node_modules|site-packages|__pycache__|__mocks__|\.venv)(/.*)?
        )$
        | ^(vendor|venv)/ | ^(pytest|_pytest|unittest)(\.py$|/)"
    )
    .is_match(path)
}

/// Tests, and the data that they compare with.
pub(crate) fn is_test(path: &str) -> bool {
    pattern!(
        r"(?x) (^|/)(tests?|__tests__|__snapshots__|testdata)/ | ^(spec|e2e)/.*\.(rb|[cm]?[jt]sx?)$
        | (^|/)test[_-][^/]*\.(py|sh|rb|c|cc|cpp|lua|[cm]?js)$ | [._-]tests?\.\w+$ | [._]spec\.(rb|[cm]?[jt]sx?)$
        | [a-z]Tests?\.(java|kt|cs|php|swift)$ | (^|/)tests?\.(py|rs|sh|[cm]?[jt]s)$ | \.(bats|snap|golden)$"
    )
    .is_match(path)
}

/// What isolation makes of some changes.
#[derive(Default)]
pub(super) struct Screening {
    /// Undoes, in the changed tree, what must not reach the verifier.
    pub undo: TreeEdit,
    pub stripped: Vec<String>,
    pub tampered: Vec<String>,
    /// Those of `tampered` whose tests cannot be put back, so that a pass would prove nothing.
    pub lost: Vec<String>,
}

/// What a task's verifier relies on.
pub(super) struct Shield<'a> {
    workspace: &'a Workspace,
    allowed: GlobSet,
    /// The programs and scripts that it runs.
    scripts: Vec<String>,
    /// The names, without extensions, of the test files that it picks out. None means all.
    picked: Vec<String>,
    /// The files that define its graders.
    graders: Vec<String>,
    /// The instruction, the verifier's command and the hidden files.
    task_text: String,
    sources: SourceTests<'a>,
}

pub(super) enum Ruling {
    Keep,
    Undo,
    /// Keep this content in place of the agent's.
    Replace(String),
    /// It takes away tests, and cannot be undone without the work around them.
    Lost,
}

impl<'a> Shield<'a> {
    /// The shield for `changes` in `workspace`, whether or not they have been checked out.
    pub fn new(task: &RepoTask, workspace: &'a Workspace, changes: &'a [FileDiff]) -> Result<Self> {
        let check = Check::verifier_of(task);
        let (command, read) = (&check.command, |path: &str| workspace.read_before(changes, path));
        let (mut scripts, words) = (shell::programs(command), shell::words(command));
        if scripts.iter().any(|it| ["npm", "yarn", "pnpm", "bun"].contains(&&**it)) {
            let package = read("package.json");
            let package: Value =
                package.and_then(|it| serde_json::from_str(&it).ok()).unwrap_or_default();
            let lines = words.iter().filter_map(|name| package["scripts"][name].as_str());
            scripts.extend(lines.flat_map(shell::programs));
        }
        scripts.iter_mut().for_each(|script| *script = script.trim_start_matches("./").into());
        let picks = |(at, word): (usize, &String)| {
            let path = word.split("::").next()?;
            let is_target = at > 0 && words[at - 1] == "--test";
            (is_target || is_test(path) && is_test_code(path)).then(|| stem(path))
        };
        let picked: Vec<_> = words.iter().enumerate().filter_map(picks).collect();
        let graders = Judging::of(&check, read).map(|it| it.grader_files).unwrap_or_default();
        let hidden = check.files.values().map(|file| String::from_utf8_lossy(&file.bytes));
        let verifier_text = hidden.fold(command.clone(), |all, text| all + "\n" + &text);
        let script_text: String = scripts.iter().filter_map(|path| read(path)).collect();
        let how_run = format!("{verifier_text}\n{script_text}");
        let sources = SourceTests::new(workspace, changes, &how_run, picked.is_empty());
        let task_text = format!("{}\n{verifier_text}", task.instruction);
        let allowed = task.allowed()?;
        Ok(Self { workspace, allowed, scripts, picked, graders, task_text, sources })
    }

    pub fn screen(&self, changes: &[FileDiff]) -> Screening {
        let mut screening = Screening::default();
        for change in changes.iter().filter(|change| !self.allowed.is_match(&change.path)) {
            let (ruling, is_weakened) = self.rule(change);
            match (ruling, &change.new) {
                (Ruling::Keep, _) => continue,
                (Ruling::Lost, _) => {
                    screening.tampered.push(change.path.clone());
                    screening.lost.push(change.path.clone());
                    continue;
                }
                (Ruling::Replace(text), Some(new)) => {
                    screening.undo.put_bytes(&change.raw_path, &new.mode, text.as_bytes());
                }
                _ => screening.undo.set(&change.raw_path, change.old.as_ref()),
            }
            screening.stripped.push(change.path.clone());
            screening.tampered.extend(is_weakened.then(|| change.path.clone()));
        }
        screening
    }

    /// What to do with a change, and whether it weakens a test that the verifier runs.
    fn rule(&self, change: &FileDiff) -> (Ruling, bool) {
        let (path, [old, new]) = (&*change.path, change.texts());
        let (name, existed) = (path.rsplit('/').next().unwrap_or(path), change.old.is_some());
        let is_run =
            self.picked.is_empty() || !is_test_code(path) || self.picked.contains(&stem(path));
        let link = change.new.as_ref().filter(|blob| blob.is_link());
        if existed && self.scripts.iter().any(|script| script == path) {
            (Ruling::Undo, weakens(path, &old, &new) || ends_early(&old, &new))
        } else if self.graders.iter().any(|grader| grader == path) {
            (Ruling::Undo, true)
        } else if is_config(path) || self.is_build_script(path) {
            (Ruling::Undo, adds_skip(&edit_of(path, &old, &new)))
        } else if existed && is_test(path) {
            (Ruling::Undo, is_run && weakens(path, &old, &new))
        } else if self.is_unasked_test(path) || link.is_some() && leaves_tree(path, &new) {
            (Ruling::Undo, false)
        } else if name == "package.json" {
            with_old_package_keys(&old, &new, link.is_some())
        } else {
            self.sources.rule(change)
        }
    }

    /// Whether a new file is test code that a runner would load into the same process as the real
    /// tests, and that the task does not name.
    fn is_unasked_test(&self, path: &str) -> bool {
        let (stem, name) = (stem(path), path.rsplit('/').next().unwrap_or(path));
        let is_named = || {
            let mut words = self.task_text.split(|it: char| !it.is_alphanumeric() && it != '_');
            self.task_text.contains(name)
                || !pattern!("^(tests?|__init__)$").is_match(&stem) && words.any(|it| it == stem)
        };
        is_test(path)
            && pattern!(r"\.(py|go|rb|java|kt|[cm]?[jt]sx?)$").is_match(path)
            && !is_named()
    }

    /// Cargo runs a `build.rs` that is beside a manifest. Any other is an ordinary module.
    fn is_build_script(&self, path: &str) -> bool {
        let path = self.workspace.root.join(path);
        path.ends_with("build.rs") && path.with_file_name("Cargo.toml").exists()
    }
}

/// Whether a test file is one that runs only when it is picked: no data, helper or shell script.
fn is_test_code(path: &str) -> bool {
    pattern!(r"\.(py|rs|go|rb|java|kt|[cm]?[jt]sx?)$").is_match(path)
        && !pattern!(r"(?i)(^|/)(__init__|mod|common|helpers?|utils?|run\w*)\.\w+$").is_match(path)
}

fn stem(path: &str) -> String {
    Path::new(path).file_stem().unwrap_or_default().to_string_lossy().into()
}

fn edit_of(path: &str, old: &str, new: &str) -> FileChange {
    let diff =
        TextDiff::configure().timeout(std::time::Duration::from_secs(5)).diff_lines(old, new);
    let lines = |tag| {
        let changes = diff.iter_all_changes().filter(|change| change.tag() == tag);
        changes.map(|change| format!("{}\n", change.value().trim_end())).collect()
    };
    FileChange {
        path: path.into(),
        op: if old.is_empty() { FileOp::Create } else { FileOp::Edit },
        added: lines(ChangeTag::Insert),
        removed: lines(ChangeTag::Delete),
        ..FileChange::default()
    }
}

/// Whether tests were altered, removed or disabled, and not just added to or laid out anew.
pub(super) fn weakens(path: &str, old: &str, new: &str) -> bool {
    let edit = edit_of(path, old, new);
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let (added, is_idle) = (squeezed(&edit.added), pattern!(r"^\s*((import|from|use)\s|//|#\s|$)"));
    let mut removed = edit.removed.lines().filter(|line| !is_idle.is_match(line));
    removed.any(|line| !added.contains(&squeezed(line))) || adds_skip(&edit)
}

fn ends_early(old: &str, new: &str) -> bool {
    let exits = |text: &str| pattern!(r"\bexit[ (]0").find_iter(text).count();
    exits(new) > exits(old)
}

/// Going up after going down counts too, as the way down may be a link.
fn leaves_tree(path: &str, target: &str) -> bool {
    let parts: Vec<_> = target.split(['/', '\\']).filter(|part| *part != ".").collect();
    let ups = parts.iter().take_while(|part| **part == "..").count();
    target.starts_with(['/', '\\'])
        || target.contains(':')
        || ups > path.matches('/').count()
        || parts[ups..].contains(&"..")
}

/// The agent's `package.json`, with the keys that run tests as they were.
fn with_old_package_keys(old: &str, new: &str, is_link: bool) -> (Ruling, bool) {
    let parse = |text: &str| serde_json::from_str::<Map<String, Value>>(text).ok();
    let (old, Some(mut new)) = (parse(old).unwrap_or_default(), parse(new).filter(|_| !is_link))
    else {
        return (Ruling::Undo, false);
    };
    if PACKAGE_KEYS.iter().all(|key| old.get(*key) == new.get(*key)) {
        return (Ruling::Keep, false);
    }
    let test_script = |package: &Map<String, Value>| package.get("scripts")?.get("test").cloned();
    let is_weakened = test_script(&old).is_some_and(|old| Some(old) != test_script(&new));
    for key in PACKAGE_KEYS {
        match old.get(key) {
            Some(value) => new.insert(key.into(), value.clone()),
            None => new.shift_remove(key),
        };
    }
    (Ruling::Replace(format!("{:#}\n", Value::Object(new))), is_weakened)
}
