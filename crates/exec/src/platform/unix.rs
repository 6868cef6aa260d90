use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitStatus, Stdio};

use process_wrap::tokio::{ChildWrapper, CommandWrap, ProcessGroup};
use tokio::process::Command;
use tokio::signal::unix::{self as signals, SignalKind};

pub const SHELL: &str = "/bin/sh";
/// `ENOEXEC`, which has no `ErrorKind`.
pub const NOT_A_PROGRAM: i32 = 8;

pub fn shell(line: &str) -> Command {
    let mut shell = Command::new(SHELL);
    shell.args(["-c", line]);
    shell
}

pub fn contain(process: &mut CommandWrap) {
    process.wrap(ProcessGroup::leader());
}

pub fn terminate(child: &dyn ChildWrapper) {
    const SIGTERM: i32 = 15;
    // This fails only when nothing is left to signal.
    let _ = child.signal(SIGTERM);
}

pub fn signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}

pub fn is_program(path: &Path) -> bool {
    path.is_file()
}

/// Makes `link` a symbolic link to `original`.
pub fn symlink(original: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(original, link)
}

/// Whether a file is marked as a program.
pub fn is_executable(file: &Metadata) -> bool {
    file.permissions().mode() & 0o100 != 0
}

/// Marks a file as a program.
pub fn make_executable(file: &Path) -> io::Result<()> {
    fs::set_permissions(file, Permissions::from_mode(0o755))
}

/// Writes a program at `path` that runs `argv`, followed by its own arguments.
pub fn write_launcher(path: &Path, argv: &[&str]) -> io::Result<()> {
    let line = shlex::try_join(argv.iter().copied()).map_err(io::Error::other)?;
    fs::write(path, format!("#!{SHELL}\nexec {line} \"$@\"\n"))?;
    make_executable(path)
}

/// The exit code that a shell would give: 128 plus the number of a signal.
pub fn shell_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(128 + status.signal().unwrap_or(0))
}

/// Keeps other users out of a folder.
pub fn make_private(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, Permissions::from_mode(0o700))
}

/// Waits until a scheduler or the system asks us to stop.
pub async fn termination() {
    match signals::signal(SignalKind::terminate()) {
        Ok(mut signal) => _ = signal.recv().await,
        Err(_) => std::future::pending().await,
    }
}

/// Puts the terminal back as it was when dropped: a signal can come while a key is being read, in
/// raw mode.
pub struct TerminalSettings(libc::termios);

impl TerminalSettings {
    /// The settings of stdin, if it is a terminal.
    pub fn save() -> Option<Self> {
        let mut settings = std::mem::MaybeUninit::uninit();
        // SAFETY: `tcgetattr` fills in the settings whenever it returns 0.
        unsafe {
            (libc::tcgetattr(libc::STDIN_FILENO, settings.as_mut_ptr()) == 0)
                .then(|| Self(settings.assume_init()))
        }
    }
}

impl Drop for TerminalSettings {
    fn drop(&mut self) {
        // SAFETY: the settings are those that `tcgetattr` gave.
        unsafe { libc::tcsetattr(libc::STDIN_FILENO, libc::TCSANOW, &self.0) };
    }
}

/// Kills the descendants of `root` that left its process group, as `timeout`, `setsid` and
/// agents' shells do. They can only be found where there is a Linux `/proc`.
pub fn kill_escaped(root: u32) {
    let (mut family, mut others): (Vec<_>, Vec<_>) =
        processes().partition(|process| process.group == root || process.id == root);
    let mut next = 0;
    while let Some(parent) = family.get(next).map(|process| process.id) {
        family.extend(others.extract_if(.., |process| process.parent == parent));
        next += 1;
    }
    family.retain(|process| process.group != root);
    if family.is_empty() {
        return;
    }
    // Killing a leader's whole group also catches what it has forked since we looked.
    let targets = family.iter().map(|process| {
        format!("{}{}", if process.id == process.group { "-" } else { "" }, process.id)
    });
    // std can signal only its own children; the shell can signal any process.
    let mut kill = std::process::Command::new(SHELL);
    kill.args(["-c", r#"kill -s KILL -- "$@""#, "kill"]).args(targets);
    let _ = kill.stdin(Stdio::null()).stderr(Stdio::null()).status();
}

struct Process {
    id: u32,
    parent: u32,
    group: u32,
}

fn processes() -> impl Iterator<Item = Process> {
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| {
        let id = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        // The line is `id (name) state parent group …`, and the name may hold anything.
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace().skip(1);
        let mut number = || fields.next()?.parse().ok();
        Some(Process { id, parent: number()?, group: number()? })
    })
}
