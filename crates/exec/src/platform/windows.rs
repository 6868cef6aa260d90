use std::fs::Metadata;
use std::io;
use std::os::windows::fs::{symlink_dir, symlink_file};
use std::path::Path;
use std::process::ExitStatus;

use process_wrap::tokio::{ChildWrapper, CommandWrap, CreationFlags, JobObject, KillOnDrop};
use tokio::process::Command;

pub const SHELL: &str = "cmd.exe";
/// `ERROR_BAD_EXE_FORMAT`, which has no `ErrorKind`.
pub const NOT_A_PROGRAM: i32 = 193;
/// Keeps the console's Ctrl-C from reaching the child.
const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;

pub fn shell(line: &str) -> Command {
    let mut shell = Command::new(SHELL);
    // `cmd` does not undo std's quoting; with `/S` it strips just the outer quotes.
    shell.args(["/D", "/S", "/C"]).raw_arg(format!("\"{line}\""));
    shell
}

pub fn contain(process: &mut CommandWrap) {
    process.wrap(CreationFlags(CREATE_NEW_PROCESS_GROUP)).wrap(KillOnDrop).wrap(JobObject);
}

/// A program with no window cannot be asked to end; it can only be killed.
pub fn terminate(_: &dyn ChildWrapper) {}

pub fn signal(_: ExitStatus) -> Option<i32> {
    None
}

pub fn is_program(path: &Path) -> bool {
    path.is_file() || path.with_added_extension("exe").is_file()
}

/// Makes `link` a symbolic link to `original`, which needs Developer Mode.
pub fn symlink(original: &Path, link: &Path) -> io::Result<()> {
    if link.with_file_name("").join(original).is_dir() {
        symlink_dir(original, link)
    } else {
        symlink_file(original, link)
    }
}

/// No file is marked as a program: its extension decides.
pub fn is_executable(_: &Metadata) -> bool {
    false
}

/// Does nothing: a file's extension decides.
pub fn make_executable(_: &Path) -> io::Result<()> {
    Ok(())
}

/// Writes a batch file beside `path` that runs `argv`, followed by its own arguments.
pub fn write_launcher(path: &Path, argv: &[&str]) -> io::Result<()> {
    let line = argv.join("\" \"").replace('%', "%%");
    std::fs::write(path.with_added_extension("cmd"), format!("@\"{line}\" %*\r\n"))
}

/// The exit code that a shell would give.
pub fn shell_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(1)
}

/// Does nothing: a folder inherits the privacy of the user's profile.
pub fn make_private(_: &Path) -> io::Result<()> {
    Ok(())
}

/// Waits until the console is closed.
pub async fn termination() {
    match tokio::signal::windows::ctrl_close() {
        Ok(mut signal) => _ = signal.recv().await,
        Err(_) => std::future::pending().await,
    }
}

/// Nothing to put back: reading a key leaves the console's mode alone.
pub struct TerminalSettings;

impl TerminalSettings {
    /// Always `None`.
    pub fn save() -> Option<Self> {
        None
    }
}

/// No descendant can leave a job object.
pub fn kill_escaped(_: u32) {}
