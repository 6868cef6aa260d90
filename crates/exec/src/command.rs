use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::process::{ChildStdin, ChildStdout};
use tokio::time::timeout;
use trialgate_records::{Fault, FaultKind};

use crate::pipes::{self, HeadAndTail};
use crate::platform::{self, Tree};
use crate::{Finished, Running};

/// How long a command's children may keep writing after it exits. Without this, output that goes
/// through a helper, as in `exec > >(tee log)`, would be cut short.
pub(crate) const LINGER: Duration = Duration::from_millis(250);

/// What to execute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Program {
    /// An executable and its arguments, with no shell in between.
    Direct {
        /// A name to look up in `PATH`, or a path from the command's `cwd`.
        program: String,
        /// Passed as they are.
        args: Vec<String>,
    },
    /// A line for `sh` (`cmd` on Windows).
    Shell(String),
}

/// A program and the conditions to run it under.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    /// What to execute.
    pub program: Program,
    /// The folder to run in; ours if `None`.
    pub cwd: Option<PathBuf>,
    /// Variables added to our own environment.
    pub env: Vec<(String, String)>,
    /// Whether it gets our environment too, rather than `env` alone.
    pub inherit_env: bool,
    /// How long it may run.
    pub timeout: Option<Duration>,
}

impl Command {
    /// A command that runs in our folder and environment, for as long as it takes.
    pub fn new(program: Program) -> Self {
        Self { program, cwd: None, env: Vec::new(), inherit_env: true, timeout: None }
    }

    /// Runs the command with `stdin` as its input, until it exits.
    ///
    /// It runs in a process group of its own, out of reach of the terminal's Ctrl-C. Whatever it
    /// started is killed when it exits or times out, or when this future is dropped.
    ///
    /// # Errors
    ///
    /// If it cannot be started, times out, or prints more than [`crate::MAX_OUTPUT_BYTES`].
    /// A non-zero exit is not an error here: see [`Finished::fault`].
    pub async fn run(&self, stdin: &[u8]) -> Result<Finished, Fault> {
        let (finished, cut) = self.run_or_cut(stdin).await?;
        cut.map_or(Ok(finished), Err)
    }

    /// As [`run`](Self::run), but a command that is cut short gives what it had printed, with why.
    ///
    /// # Errors
    ///
    /// If it cannot be started.
    pub async fn run_or_cut(&self, stdin: &[u8]) -> Result<(Finished, Option<Fault>), Fault> {
        let mut tree = Tree::spawn(self.process()).map_err(|error| self.start_fault(&error))?;
        let (mut stdout, mut stderr) = (Vec::new(), HeadAndTail::default());
        let ended = async {
            let mut pumping = pin!(pipes::pump(tree.take_pipes(), stdin, &mut stdout, &mut stderr));
            let mut pumped = false;
            let exit = async {
                loop {
                    tokio::select! {
                        biased;
                        done = &mut pumping, if !pumped => pumped = done.map(|()| true)?,
                        status = tree.wait() => return status.map_err(pipes::lost),
                    }
                }
            };
            let status = self.within_timeout(exit).await?;
            if !pumped {
                timeout(LINGER, pumping).await.unwrap_or(Ok(()))?;
            }
            Ok::<_, Fault>(status)
        };
        let ended = ended.await;
        let status = ended.as_ref().ok().copied();
        let finished = Finished {
            code: status.and_then(|status| status.code()),
            signal: status.and_then(platform::signal),
            stdout: pipes::lossy(stdout),
            stderr: stderr.into_text(),
        };
        Ok((finished, ended.err()))
    }

    /// Starts the command and leaves it running, to be talked to. Its `timeout` does not apply.
    ///
    /// # Errors
    ///
    /// If it cannot be started.
    pub fn start(&self) -> Result<(Running, ChildStdin, ChildStdout), Fault> {
        let mut tree = Tree::spawn(self.process()).map_err(|error| self.start_fault(&error))?;
        let pipes = tree.take_pipes();
        Ok((Running::new(tree, pipes.stderr), pipes.stdin, pipes.stdout))
    }

    /// Checks, without running anything, that the folder and the program exist.
    ///
    /// # Errors
    ///
    /// The fault that [`run`](Self::run) would give. A shell line's programs are not checked.
    pub fn check(&self) -> Result<(), Fault> {
        let found = match &self.program {
            Program::Shell(_) => true,
            Program::Direct { program, .. } if is_path(program) => {
                platform::is_program(&self.resolve(program))
            }
            Program::Direct { program, .. } => {
                let own = self.env.iter().rfind(|(name, _)| name == "PATH");
                let path = own.map(|(_, path)| path.into()).or_else(|| std::env::var_os("PATH"));
                path.is_none_or(|path| {
                    std::env::split_paths(&path)
                        .any(|folder| platform::is_program(&self.resolve(folder.join(program))))
                })
            }
        };
        if found && self.missing_cwd().is_none() {
            return Ok(());
        }
        Err(self.start_fault(&ErrorKind::NotFound.into()))
    }

    /// Where `path` leads from the command's folder.
    pub(crate) fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.cwd.as_deref().unwrap_or(Path::new("")).join(path)
    }

    // Nothing here may need `pre_exec`: it would turn std's `posix_spawn` into a full fork.
    fn process(&self) -> tokio::process::Command {
        let mut process = match &self.program {
            Program::Shell(line) => platform::shell(line),
            Program::Direct { program, args } => {
                // Platforms disagree on whether a relative program starts from the new folder.
                let path = is_path(program).then(|| std::path::absolute(self.resolve(program)));
                let program = path.and_then(Result::ok).unwrap_or_else(|| program.into());
                let mut process = tokio::process::Command::new(program);
                process.args(args);
                process
            }
        };
        if let Some(cwd) = self.other_cwd() {
            process.current_dir(cwd);
        }
        if !self.inherit_env {
            process.env_clear();
        }
        process.envs(self.env.iter().map(|(name, value)| (name, value)));
        process.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        process
    }

    /// The parent of a bare file name is the empty path, which means "here".
    fn other_cwd(&self) -> Option<&Path> {
        self.cwd.as_deref().filter(|cwd| !cwd.as_os_str().is_empty())
    }

    fn missing_cwd(&self) -> Option<&Path> {
        self.other_cwd().filter(|cwd| !cwd.is_dir())
    }

    async fn within_timeout(
        &self,
        exit: impl Future<Output = Result<ExitStatus, Fault>>,
    ) -> Result<ExitStatus, Fault> {
        let Some(limit) = self.timeout else { return exit.await };
        timeout(limit, exit).await.unwrap_or_else(|_| {
            Err(Fault::new(FaultKind::Timeout, format!("timed out after {limit:?}")))
        })
    }

    fn start_fault(&self, error: &io::Error) -> Fault {
        use FaultKind::{CommandNotFound, Rejected, Setup};
        let name = match &self.program {
            Program::Direct { program, .. } => program,
            Program::Shell(_) => platform::SHELL,
        };
        let fault = |kind, why: &str| Fault::new(kind, format!("cannot start `{name}`: {why}"));
        if let Some(cwd) = self.missing_cwd() {
            return fault(Setup, &format!("there is no folder {}; check `cwd`", cwd.display()));
        }
        let path = self.resolve(name);
        match error.kind() {
            ErrorKind::NotFound if !is_path(name) => {
                fault(CommandNotFound, "it is not on PATH; install it, or give its path")
            }
            ErrorKind::NotFound if path.is_file() => {
                fault(CommandNotFound, "the interpreter on its `#!` line was not found")
            }
            ErrorKind::NotFound | ErrorKind::NotADirectory => {
                fault(CommandNotFound, &format!("there is no file {}", path.display()))
            }
            ErrorKind::PermissionDenied => fault(
                CommandNotFound,
                "it is not executable; `chmod +x` it, or name its interpreter",
            ),
            _ if error.raw_os_error() == Some(platform::NOT_A_PROGRAM) => fault(
                CommandNotFound,
                "it is not a program; add a `#!` line, or name its interpreter",
            ),
            // These two come from the case's input, so trying again cannot help.
            ErrorKind::ArgumentListTooLong => {
                fault(Rejected, "this case is too long for an argument; read it from stdin instead")
            }
            ErrorKind::InvalidInput => fault(
                Rejected,
                "this case puts a NUL character in an argument; read it from stdin instead",
            ),
            _ => fault(Setup, &format!("{error}; if the machine is overloaded, lower concurrency")),
        }
    }
}

/// Whether `program` is given by path, rather than looked up in `PATH`.
pub(crate) fn is_path(program: &str) -> bool {
    program.contains(std::path::is_separator)
}
