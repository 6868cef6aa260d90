use std::time::Duration;

use trialgate_records::{Fault, FaultKind};

use crate::crash::Report;

/// `EX_TEMPFAIL` of sysexits.h: the command asks to be tried again.
const TRY_AGAIN: i32 = 75;
const NOT_EXECUTABLE: i32 = 126;
const NOT_FOUND: i32 = 127;

/// A command that ran to its end.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Finished {
    /// The exit code; `None` if a signal killed it.
    pub code: Option<i32>,
    /// The signal that killed it.
    pub signal: Option<i32>,
    /// All of stdout, with invalid UTF-8 replaced.
    pub stdout: String,
    /// The first 16 KiB and the last 64 KiB of stderr.
    pub stderr: String,
}

impl Finished {
    /// Why the command failed; `None` if it exited 0.
    ///
    /// The message gives the exit code or signal, the error line and its underlying cause. The
    /// kind is judged from those alone, so an outage that was logged and survived does not excuse
    /// a later crash.
    pub fn fault(&self) -> Option<Fault> {
        if self.code == Some(0) {
            return None;
        }
        let report = self.report();
        let kind = match self.code {
            Some(TRY_AGAIN) => FaultKind::Unavailable,
            Some(NOT_EXECUTABLE | NOT_FOUND) => FaultKind::CommandNotFound,
            Some(_) => report.as_ref().and_then(Report::outage).unwrap_or(FaultKind::Crash),
            None => FaultKind::Crash,
        };
        let ending = self.ending();
        Some(match report {
            Some(report) => Fault::new(kind, format!("{ending}: {report}")),
            None => Fault::new(kind, ending),
        })
    }

    /// Waits a moment if SIGTERM ended the command, or a child of its shell. A scheduler signals
    /// every process of a job, and ours must hear of it before this counts as a crash.
    pub async fn pause_if_terminated(&self) {
        if self.signal.or(self.code.map(|code| code.saturating_sub(128))) == Some(15) {
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }

    /// Whether the command died of an uncaught exception other than a failed assertion.
    ///
    /// Python, Node and Java exit 1 for those, just as a program does to say "no".
    pub fn raised(&self) -> bool {
        self.code != Some(0) && self.report().is_some_and(|it| it.raised && !it.is_assertion())
    }

    fn report(&self) -> Option<Report> {
        Report::find(&self.stderr, &self.stdout)
    }

    fn ending(&self) -> String {
        // A shell reports its child's signal as 128 plus the number.
        let signal = self.signal.or(self.code.map(|code| code.saturating_sub(128)));
        let name =
            signal.and_then(signal_name).map(|name| format!(" ({name})")).unwrap_or_default();
        match (self.code, self.signal) {
            (Some(code), _) => format!("exit code {code}{name}"),
            (None, Some(signal)) => format!("killed by signal {signal}{name}"),
            (None, None) => "killed by a signal".to_owned(),
        }
    }
}

/// The signals whose numbers every Unix agrees on.
fn signal_name(signal: i32) -> Option<&'static str> {
    Some(match signal {
        1 => "SIGHUP",
        2 => "SIGINT",
        4 => "SIGILL",
        6 => "SIGABRT",
        8 => "SIGFPE",
        9 => "SIGKILL, often from lack of memory",
        11 => "SIGSEGV",
        13 => "SIGPIPE",
        15 => "SIGTERM",
        _ => return None,
    })
}
