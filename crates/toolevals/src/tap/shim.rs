//! The process that stands in for a CLI. It runs on every call, so it only copies and counts: no
//! runtime, no pattern and no store.

use std::ffi::OsString;
use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};
use trialgate_exec::platform;

/// The hidden subcommand that is [`shim`].
pub const SHIM_COMMAND: &str = "cli-tap";

/// Help to many programs, and a host or "human-readable" to others.
pub(super) const SHORT_HELP: &str = "-h";

/// More than a record keeps, so that a secret at the cut is still recognised.
const KEPT_BYTES: usize = 8 << 10;
/// How long the pipes may stay open and silent after the tool exits, as a daemon keeps them.
const LINGER: Duration = Duration::from_millis(100);
const CANNOT_START: i32 = 127;

/// What a shim runs, and where it writes.
#[derive(Serialize, Deserialize)]
pub(super) struct Wiring {
    pub program: String,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    /// `None` for the commands of a setup or a check.
    pub log: Option<PathBuf>,
}

/// A call writes one line as it starts, so that it counts even if it is killed, and one as it ends.
#[derive(Serialize, Deserialize)]
pub(super) enum Line {
    Began { pid: u32, at: i64, argv: Vec<String> },
    Ended { pid: u32, ending: Ending },
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Ending {
    pub exit_code: Option<i32>,
    pub duration_ms: f64,
    pub output_bytes: u64,
    pub stderr: String,
    /// Its start, and only for a call with [`SHORT_HELP`].
    pub stdout: String,
    /// Whether its reader left early, as `head` does.
    pub was_cut_short: bool,
}

/// Runs the tool that the file `wiring` describes with `args`, and gives its exit code.
pub fn shim(wiring: &Path, args: Vec<OsString>) -> i32 {
    run(wiring, args).unwrap_or_else(|cause| {
        _ = writeln!(io::stderr(), "trialgate: the tap failed: {cause}");
        CANNOT_START
    })
}

fn run(wiring: &Path, args: Vec<OsString>) -> io::Result<i32> {
    let wiring: Wiring = serde_json::from_slice(&fs::read(wiring)?)?;
    let mut tool = Command::new(&wiring.program);
    tool.args(&wiring.args).args(&args).envs(wiring.env);
    let Some(log) = &wiring.log else { return tool.status().map(platform::shell_code) };
    let (mut log, pid) =
        (OpenOptions::new().create(true).append(true).open(log)?, std::process::id());
    let at = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
    let argv = args.iter().map(|arg| arg.to_string_lossy().into()).collect();
    append(&mut log, &Line::Began { pid, at, argv })?;
    let started = Instant::now();
    let (code, ending) = match tool.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn() {
        Ok(child) => {
            let (status, ending) = watch(child, started, args.iter().any(|arg| arg == SHORT_HELP))?;
            (platform::shell_code(status), ending)
        }
        Err(cause) => {
            let stderr = format!("{}: {cause}", wiring.program);
            _ = writeln!(io::stderr(), "{stderr}");
            (CANNOT_START, Ending { exit_code: Some(CANNOT_START), stderr, ..Ending::default() })
        }
    };
    append(&mut log, &Line::Ended { pid, ending }).map(|()| code)
}

/// One write in append mode, so that the lines of two calls never mix.
fn append(log: &mut File, line: &Line) -> io::Result<()> {
    log.write_all(&[&serde_json::to_vec(line)?[..], b"\n"].concat())
}

/// What the two copying threads share with the one that waits.
#[derive(Default)]
struct Flow {
    ending: Mutex<Ending>,
    keeps_stdout: bool,
    /// Bytes read from the tool, and bytes passed on.
    read: AtomicU64,
    passed: AtomicU64,
}

fn watch(
    mut child: Child,
    started: Instant,
    keeps_stdout: bool,
) -> io::Result<(ExitStatus, Ending)> {
    let (flow, (open, all_closed)) =
        (Arc::new(Flow { keeps_stdout, ..Flow::default() }), mpsc::channel::<()>());
    let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).ok_or(ErrorKind::Other)?;
    let [of_stdout, of_stderr] = [(); 2].map(|()| (flow.clone(), open.clone()));
    std::thread::spawn(move || copy(stdout, io::stdout(), false, of_stdout));
    std::thread::spawn(move || copy(stderr, io::stderr(), true, of_stderr));
    drop(open);
    let status = child.wait()?;
    let duration_ms = started.elapsed().as_micros() as f64 / 1e3;
    // A slow reader of ours is waited for, however long it takes.
    loop {
        let before = flow.passed.load(Ordering::SeqCst);
        let is_closed = all_closed.recv_timeout(LINGER) != Err(mpsc::RecvTimeoutError::Timeout);
        if is_closed || flow.read.load(Ordering::SeqCst) == before {
            break;
        }
    }
    let ending = std::mem::take(&mut *flow.ending.lock().unwrap_or_else(PoisonError::into_inner));
    let output_bytes = flow.read.load(Ordering::SeqCst);
    Ok((status, Ending { exit_code: status.code(), duration_ms, output_bytes, ..ending }))
}

/// When `to` is closed, so is `from`, and the tool learns of it as it would without us.
fn copy(
    mut from: impl Read,
    mut to: impl Write,
    is_stderr: bool,
    (flow, _open): (Arc<Flow>, mpsc::Sender<()>),
) {
    let ending = || flow.ending.lock().unwrap_or_else(PoisonError::into_inner);
    let mut buffer = vec![0; 64 << 10];
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        flow.read.fetch_add(count as u64, Ordering::SeqCst);
        if is_stderr || flow.keeps_stdout {
            let ending = &mut *ending();
            let kept = if is_stderr { &mut ending.stderr } else { &mut ending.stdout };
            let room = KEPT_BYTES.saturating_sub(kept.len()).min(count);
            *kept += &String::from_utf8_lossy(&buffer[..room]);
        }
        let written = to.write_all(&buffer[..count]).and_then(|()| to.flush());
        flow.passed.fetch_add(count as u64, Ordering::SeqCst);
        if written.is_err() {
            ending().was_cut_short = true;
            return;
        }
    }
}
