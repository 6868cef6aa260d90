//! What a shell line does, as far as its words tell.

mod edits;
mod split;
mod summary;

pub use summary::test_summary;

use crate::pattern::found;

/// Task runners and build tools.
const RUNNERS: [&str; 31] = [
    "cargo",
    "go",
    "npm",
    "pnpm",
    "yarn",
    "bun",
    "deno",
    "make",
    "just",
    "mise",
    "task",
    "mvn",
    "mvnw",
    "gradle",
    "gradlew",
    "dotnet",
    "swift",
    "mix",
    "rake",
    "rails",
    "bazel",
    "turbo",
    "nx",
    "zig",
    "flutter",
    "dart",
    "composer",
    "playwright",
    "vite",
    "next",
    "docker",
];

/// One simple command of a shell line, without wrappers such as `sudo` or `uv run`.
#[derive(Clone, Debug, Default)]
pub struct Stage {
    /// The program and its arguments, unquoted.
    pub words: Vec<String>,
    /// Where its output goes, and whether it is appended.
    pub writes: Vec<(String, bool)>,
    pub heredoc: String,
    /// The keywords, assignments and wrappers before the program.
    pub wrappers: Vec<String>,
    /// Whether its output goes into a pipe, which hides its exit code.
    pub is_piped: bool,
}

/// The stages of `line`, in order.
pub fn stages(line: &str) -> Vec<Stage> {
    let mut all = Vec::new();
    add_stages(line, 0, &mut all);
    all
}

fn add_stages(line: &str, depth: u8, all: &mut Vec<Stage>) {
    for mut stage in split::split(line) {
        stage.wrappers = stage.words.drain(..wrappers(&stage.words)).collect();
        let is_shell = matches!(stage.program(), "bash" | "sh" | "zsh" | "dash");
        match stage.args() {
            [flag, script, ..]
                if is_shell && depth < 3 && flag.starts_with('-') && flag.ends_with('c') =>
            {
                let first = all.len();
                add_stages(script, depth + 1, all);
                for inner in &mut all[first..] {
                    inner.wrappers.splice(..0, stage.wrappers.iter().take(16).cloned());
                    inner.is_piped |= stage.is_piped;
                }
            }
            _ if stage.words.is_empty() && stage.writes.is_empty() => {}
            _ => all.push(stage),
        }
    }
}

/// How many leading words only set up the real command.
fn wrappers(words: &[String]) -> usize {
    let mut at = 0;
    while let Some(word) = words.get(at) {
        let next = words.get(at + 1).map_or("", String::as_str);
        at += match (file_name(word), next) {
            _ if word.split_once('=').is_some_and(|(name, _)| !name.contains('/')) => 1,
            ("uv" | "poetry" | "pipenv" | "pdm" | "hatch" | "coverage", "run")
            | ("bundle" | "pnpm" | "npm" | "yarn" | "mise", "exec" | "dlx")
            | ("--with" | "--extra" | "--group" | "--python" | "--project" | "-u", _) => 2,
            (python, "-m") if python.starts_with("python") => 2,
            ("command", "-v") => break,
            ("sudo" | "env" | "time" | "timeout" | "nice" | "nohup" | "command" | "exec", _)
            | ("npx" | "bunx" | "uvx" | "xvfb-run" | "xargs", _)
            | ("if" | "then" | "else" | "elif" | "do" | "while" | "until" | "!" | "{", _)
            | ("fi" | "done" | "}", _) => 1,
            _ if at > 0 && word.starts_with(|it: char| it == '-' || it.is_ascii_digit()) => 1,
            _ => break,
        };
    }
    at.min(words.len())
}

pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

impl Stage {
    pub fn program(&self) -> &str {
        self.words.first().map_or("", |word| file_name(word))
    }

    pub fn args(&self) -> &[String] {
        self.words.get(1..).unwrap_or_default()
    }

    /// The arguments that are not options.
    pub fn operands(&self) -> impl Iterator<Item = &str> + Clone {
        self.args().iter().map(String::as_str).filter(|it| !it.is_empty() && !it.starts_with('-'))
    }

    pub fn has(&self, word: &str) -> bool {
        self.args().iter().any(|it| it == word)
    }

    /// Whether a one-letter option is given, alone or in a cluster.
    pub fn has_short(&self, letter: char) -> bool {
        let clusters = self.args().iter().filter_map(|it| it.strip_prefix('-'));
        clusters.filter(|it| !it.starts_with('-')).any(|it| it.contains(letter))
    }

    /// What git is told to do.
    pub fn git_verb(&self) -> Option<&str> {
        let mut args = self.args().iter().filter(|_| self.program() == "git");
        loop {
            match args.next()?.as_str() {
                "-C" | "-c" => _ = args.next(),
                option if option.starts_with('-') => {}
                verb => return Some(verb),
            }
        }
    }

    pub fn runs_tests(&self) -> bool {
        let is_test =
            |name: &str| found!(r"(?i)(^|[^a-z])(tests?|nextest|spec|e2e)([^a-z]|$)", name);
        match self.program() {
            _ if self.has("--version") || self.has("--help") || self.has("--collect-only") => false,
            "test" => self.words[0].contains('/'),
            "node" if self.has("--test") => true,
            "docker" | "docker-compose" | "podman" => {
                (self.has("run") || self.has("exec"))
                    && self.operands().any(|it| is_test_runner(it) || it == "test")
            }
            "python" | "python3" | "node" | "bash" | "sh" | "ruby" | "tsx" => {
                let script = self.args().first().filter(|it| !it.starts_with('-'));
                script.is_some_and(|it| is_test(file_name(it)) || self.has("test"))
            }
            program => {
                is_test_runner(program)
                    || self.tasks().any(|task| is_test(task) || is_test_runner(task))
                    || (self.words.first().is_some_and(|it| it.contains('/')) && is_test(program))
            }
        }
    }

    /// Whether it tests, type-checks, lints or builds.
    pub fn verifies(&self) -> bool {
        let is_check = |task: &str| {
            found!(
                r"(?i)(^|[^a-z])(build|check|typecheck|tsc|(es)?lint|clippy|vet|compile|verify|package)",
                task
            )
        };
        match self.program() {
            "tsc" | "eslint" | "biome" | "oxlint" | "mypy" | "pyright" | "ty" | "flake8"
            | "pylint" | "golangci-lint" | "staticcheck" | "shellcheck" | "rubocop"
            | "pre-commit" | "actionlint" | "gcc" | "g++" | "cc" | "clang" | "clang++"
            | "rustc" | "javac" | "xcodebuild" | "ninja" | "act" | "py_compile" | "compileall"
            | "webpack" => !self.has("--version"),
            "ruff" => !self.has("format"),
            "make" if self.operands().next().is_none() => true,
            "node" | "cmake" if self.has("--check") || self.has("--build") => true,
            _ => self.runs_tests() || self.tasks().any(is_check),
        }
    }

    /// The program with the task that it is given, such as `cargo test` or `npm run lint`.
    pub fn name(&self) -> String {
        let is_word = |it: &&str| found!(r"^[a-z][\w:-]{0,29}$", it);
        let has_verbs = matches!(self.program(), "gh" | "pip" | "pip3" | "uv" | "kubectl" | "ruff");
        let is_runner = has_verbs || RUNNERS.contains(&self.program());
        let mut tasks = self.operands().take(if is_runner { 2 } else { 0 }).take_while(is_word);
        let first = self.git_verb().or(tasks.next());
        let second = tasks.next().filter(|_| first == Some("run") || self.program() == "gh");
        [Some(self.program()), first, second].into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    /// The first few things asked of a task runner or build tool.
    fn tasks(&self) -> impl Iterator<Item = &str> {
        let is_runner = RUNNERS.contains(&self.program());
        let stops =
            ["add", "install", "i", "remove", "uninstall", "get", "new", "fmt", "list", "view"];
        let words = self.operands().take(if is_runner { 3 } else { 0 });
        words.take_while(move |it| !stops.contains(it)).filter(|it| !it.contains('/'))
    }

    /// Whether it changes nothing.
    pub fn only_reads(&self) -> bool {
        const READERS: [&str; 19] = [
            "cat", "head", "tail", "grep", "rg", "ls", "find", "wc", "nl", "sed", "tree", "sort",
            "uniq", "cut", "jq", "stat", "pwd", "cd", "echo",
        ];
        let git_reads =
            matches!(self.git_verb(), Some("status" | "log" | "diff" | "show" | "grep"));
        (READERS.contains(&self.program()) || git_reads)
            && self.edits().is_empty()
            && !self.has("-delete")
    }

    /// Whether its exit code 1 means "no" or "they differ".
    pub fn answers_by_exit_code(&self) -> bool {
        let asks = ["grep", "egrep", "rg", "pgrep", "test", "[", "[[", "which", "command"];
        asks.contains(&self.program()) || self.git_verb() == Some("grep") || self.compares()
    }

    pub fn compares(&self) -> bool {
        matches!(self.program(), "diff" | "cmp") || self.git_verb() == Some("diff")
    }

    /// Whether it waits for something else to happen.
    pub fn polls(&self) -> bool {
        matches!(self.program(), "sleep" | "wait" | "watch")
            || (self.program() == "gh" && ["checks", "watch", "run"].iter().any(|it| self.has(it)))
    }
}

fn is_test_runner(program: &str) -> bool {
    const RUNNERS: [&str; 13] = [
        "pytest",
        "py.test",
        "unittest",
        "tox",
        "nox",
        "jest",
        "vitest",
        "mocha",
        "ava",
        "rspec",
        "phpunit",
        "ctest",
        "gotestsum",
    ];
    RUNNERS.contains(&program)
}
