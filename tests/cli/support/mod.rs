//! A scratch project to run the program in.

pub mod listening;
pub mod server;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_trialgate");

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A file of the real data, if `TRIALGATE_TEST_DATA` says where that is.
pub fn data(name: &str) -> Option<String> {
    std::env::var("TRIALGATE_TEST_DATA").ok().map(|folder| format!("{folder}/{name}"))
}

/// An installed program, if `TRIALGATE_TEST_TOOLS` names the folder of `node_modules` and `venv`.
pub fn tools(name: &str) -> Option<String> {
    std::env::var("TRIALGATE_TEST_TOOLS").ok().map(|folder| format!("{folder}/{name}"))
}

/// A temporary folder with its own store, and none of our environment but `PATH`.
pub struct Project {
    folder: TempDir,
    variables: Vec<(String, String)>,
}

/// How a command ended.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), variables: Vec::new() }
    }

    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    /// The text of a file; empty if there is none.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Writes `cases.jsonl`: the ids, inputs and answers are all `c0`, `c1`…
    pub fn cases(&self, count: usize) -> &Self {
        let case = |at| json!({ "id": format!("c{at}"), "input": format!("c{at}"), "expected": format!("c{at}") });
        self.lines("cases.jsonl", (0..count).map(case))
    }

    pub fn lines(&self, name: &str, lines: impl IntoIterator<Item = impl ToString>) -> &Self {
        self.write(name, lines.into_iter().map(|line| line.to_string() + "\n").collect::<String>())
    }

    /// Writes a results table with one case for each letter: `1`, `0`, or `?` for unknown.
    pub fn results(&self, name: &str, verdicts: &str) -> &Self {
        let rows = verdicts
            .chars()
            .enumerate()
            .map(|(at, verdict)| format!("c{at},{verdict}").replace('?', ""));
        self.lines(name, ["case_id,pass".into()].into_iter().chain(rows))
    }

    /// A shell line in which `trialgate` is the program under test.
    pub fn shell(&self, line: &str) -> Command {
        let path = format!(
            "{}:{}",
            Path::new(PROGRAM).parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        let mut command = Command::new("sh");
        command.args(["-c", line]).current_dir(self.folder.path()).stdin(Stdio::null());
        command
            .env_clear()
            .env("PATH", path)
            .env("HOME", self.folder.path())
            .env("TRIALGATE_HOME", self.path(".trialgate"));
        command.envs(self.variables.clone());
        command
    }

    /// Runs `trialgate` with arguments as they would be typed in a shell.
    pub fn run(&self, arguments: &str) -> Ran {
        self.shell(&format!("exec trialgate {arguments}")).output().unwrap().into()
    }

    /// Starts `trialgate` and leaves it running.
    pub fn start(&self, arguments: &str) -> Child {
        self.shell(&format!("exec trialgate {arguments}"))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    /// The JSON document of a command that must exit with `code`.
    #[track_caller]
    pub fn json(&self, arguments: &str, code: i32) -> Value {
        self.run(&format!("{arguments} --json")).exits(code).json()
    }

    /// Every file of the store, with its bytes.
    pub fn store(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        files(&self.path(".trialgate"))
    }
}

/// Every file under `folder`, by its path from there.
pub fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = walkdir::WalkDir::new(folder).into_iter().flatten().map(|entry| entry.into_path());
    paths
        .filter_map(|path| Some((path.strip_prefix(folder).unwrap().into(), fs::read(&path).ok()?)))
        .collect()
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap_or(-1), stdout, stderr }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}{}", self.stdout, self.stderr);
        self
    }

    /// Checks that stdout or stderr holds each of `parts`.
    #[track_caller]
    pub fn says(self, parts: &[&str]) -> Self {
        for part in parts {
            assert!(
                self.stdout.contains(part) || self.stderr.contains(part),
                "no `{part}` in:\n{}{}",
                self.stdout,
                self.stderr
            );
        }
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("not JSON:\n{}{}", self.stdout, self.stderr))
    }
}

#[track_caller]
pub fn assert_near(value: &Value, expected: f64, tolerance: f64) {
    assert!(
        value.as_f64().is_some_and(|value| (value - expected).abs() <= tolerance),
        "{value} is not within {tolerance} of {expected}"
    );
}

/// Waits for something that another process is doing.
#[track_caller]
pub fn wait_until(mut has_happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !has_happened() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Sends a signal, such as `INT`.
pub fn signal(child: &Child, name: &str) {
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -{name} {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
}
