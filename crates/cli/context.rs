//! What every command shares: the store, the output streams and the exit codes.

use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::path::Path;

use serde_json::json;
use trialgate::analysis::{Decision, GateResult};
use trialgate::datasets::Store;
use trialgate::report::{Page, Tone, View, printable, terminal};
use trialgate::run::environment_redactor;
use trialgate::{Error, Reason, Result};

use crate::reports::Reports;

/// The exit codes, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done = 0,
    No = 1,
    BadInput = 2,
    Unfinished = 3,
    Interrupted = 130,
}

impl From<&GateResult> for Exit {
    fn from(gate: &GateResult) -> Self {
        match gate.decision {
            Decision::Ship => Self::Done,
            Decision::Hold if gate.incomplete => Self::Unfinished,
            Decision::Hold | Decision::Reject => Self::No,
        }
    }
}

pub struct Context {
    pub store: Store,
    pub json: bool,
    pub reports: Reports,
}

impl Context {
    pub fn new(json: bool) -> Self {
        Self { store: Store::discover(), json, reports: Reports::default() }
    }

    /// Prints a command's result, and keeps it for any reports.
    pub fn show(&self, view: &impl View) -> Result<Exit> {
        self.show_if_read(view).map(|_| Exit::Done)
    }

    /// As [`show`](Self::show), for a command that would go on: `false` if the pipe is closed.
    pub fn show_if_read(&self, view: &impl View) -> Result<bool> {
        self.reports.set_page(|| Page::of(view));
        let written = if self.json {
            let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
            serde_json::to_writer(&mut out, view)
                .map_err(io::Error::from)
                .and_then(|()| writeln!(out))
                .and_then(|()| out.flush())
        } else {
            anstream::stdout().write_all(terminal(&Page::of(view)).as_bytes())
        };
        let is_read = written.is_ok();
        printed(written).map(|_| is_read)
    }

    /// Ends a command with its error, if any, and its reports. Those never change the exit code.
    pub fn finish(&self, outcome: Result<Exit>) -> Exit {
        let exit = outcome.unwrap_or_else(|error| {
            // An earlier run's report must not be left to stand for this one.
            self.reports.set_page(|| {
                let mut page = Page::default();
                page.headline(Tone::Bad, "ERROR", &error.message);
                page.field("help", error.next.as_deref().unwrap_or_default());
                page
            });
            self.fail(&error)
        });
        self.reports.save(exit).iter().for_each(|error| _ = self.fail(error));
        exit
    }

    /// Tells a person what is going on. Under `--json`, stderr holds only an error.
    pub fn note(&self, text: &str) {
        if !self.json {
            _ = writeln!(io::stderr(), "{}", printable(text));
        }
    }

    /// Whether a person is there to answer a question.
    pub fn is_interactive(&self) -> bool {
        !self.json && io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    /// Asks a person, and gives the line that they type.
    pub fn ask(&self, question: &str) -> Result<String> {
        _ = write!(io::stderr(), "{} ", printable(question));
        let line = io::stdin().lines().next().transpose();
        let line = line.map_err(|cause| Error::unreadable(Path::new("stdin"), cause))?;
        Ok(line.unwrap_or_default().trim().into())
    }

    /// Goes on only with `--yes`, or a person's yes. `risk` is a clause: "this runs a model's commands".
    pub fn confirm(&self, risk: &str, yes: bool) -> Result<()> {
        let agrees = || -> Result<bool> {
            let answer = self.ask(&format!("{risk}. Go on? [y/N]"))?;
            Ok(["y", "yes"].contains(&answer.to_lowercase().as_str()))
        };
        if yes || self.is_interactive() && agrees()? {
            return Ok(());
        }
        Err(Error::usage(format!("nothing was run, as {risk}")).help("pass `--yes` to go on"))
    }

    /// Prints an error, which may quote the user's files and flags.
    pub fn fail(&self, error: &Error) -> Exit {
        let text = if self.json {
            error_document(error).to_string()
        } else {
            let Error { message, next, .. } = redacted(error);
            let message = message.split("\n  ").map(printable).collect::<Vec<_>>().join("\n  ");
            let help = next
                .map(|next| format!("\n\x1b[1mhelp:\x1b[0m {}", printable(&next)))
                .unwrap_or_default();
            format!("\x1b[1;31merror:\x1b[0m {message}{help}")
        };
        _ = writeln!(anstream::stderr(), "{text}");
        if matches!(error.reason, Reason::Incomplete | Reason::Io) {
            Exit::Unfinished
        } else {
            Exit::BadInput
        }
    }
}

/// An error as `--json` prints it.
pub fn error_document(error: &Error) -> serde_json::Value {
    let Error { reason, message, next } = redacted(error);
    json!({ "status": "error", "reason": reason, "message": message, "next": next })
}

fn redacted(error: &Error) -> Error {
    let redactor = environment_redactor();
    let redact = |text: &String| redactor.redact(text).into_owned();
    Error {
        reason: error.reason,
        message: redact(&error.message),
        next: error.next.as_ref().map(redact),
    }
}

/// What came of writing to stdout. A closed pipe is not an error.
pub fn printed(written: io::Result<()>) -> Result<Exit> {
    match written {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Error::unwritable(Path::new("stdout"), cause))
        }
        _ => Ok(Exit::Done),
    }
}

/// Polars panics on some damaged files. The reader turns that into an error, which says it better.
pub fn quiet_caught_panics() {
    let default = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if panic.location().is_none_or(|place| !place.file().contains("polars")) {
            default(panic);
        }
    }));
}
