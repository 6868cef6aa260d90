//! Everything that differs between operating systems.

use std::io;
use std::process::ExitStatus;

use process_wrap::tokio::{ChildWrapper, CommandWrap};

use crate::pipes::Pipes;

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;

pub(crate) use os::{NOT_A_PROGRAM, SHELL, is_program, shell, signal};
pub use os::{
    TerminalSettings, is_executable, make_executable, make_private, shell_code, symlink,
    termination, write_launcher,
};

/// A child and everything it starts. Dropping it kills them all.
pub(crate) struct Tree(Box<dyn ChildWrapper>);

impl Tree {
    pub fn spawn(process: tokio::process::Command) -> io::Result<Self> {
        let mut process = CommandWrap::from(process);
        os::contain(&mut process);
        process.spawn().map(Self)
    }

    pub fn take_pipes(&mut self) -> Pipes {
        const PIPED: &str = "commands are spawned with three pipes, which are taken once";
        Pipes {
            stdin: self.0.stdin().take().expect(PIPED),
            stdout: self.0.stdout().take().expect(PIPED),
            stderr: self.0.stderr().take().expect(PIPED),
        }
    }

    /// Asks the child and its group to end.
    pub fn terminate(&self) {
        os::terminate(&*self.0);
    }

    /// Waits for the child alone. The wrapper's own `wait` would wait for its leftovers too.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.0.inner_mut().wait().await
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        // Only a child that is still running has an id.
        if let Some(root) = self.0.id() {
            os::kill_escaped(root);
        }
        // This fails when nothing is left to kill, which is the usual case.
        let _ = self.0.start_kill();
    }
}
