//! A child that outlives one exchange, such as a server on its standard input and output.

use std::time::Duration;

use tokio::process::ChildStderr;
use tokio::time::timeout;
use trialgate_records::Fault;

use crate::Finished;
use crate::command::LINGER;
use crate::pipes::{self, HeadAndTail};
use crate::platform::{self, Tree};

/// A started [`Command`](crate::Command). Dropping it kills the child and all that it started.
pub struct Running {
    tree: Tree,
    pipe: ChildStderr,
    stderr: HeadAndTail,
}

impl Running {
    pub(crate) fn new(tree: Tree, pipe: ChildStderr) -> Self {
        Self { tree, pipe, stderr: HeadAndTail::default() }
    }

    /// Waits for the child to exit; `stdout` is left empty. Its stderr is drained only while this
    /// is awaited. Cancelling it loses nothing.
    ///
    /// # Errors
    ///
    /// If the system cannot tell us of the child.
    pub async fn wait(&mut self) -> Result<Finished, Fault> {
        let status = tokio::select! {
            status = self.tree.wait() => status,
            _ = self.stderr.read(&mut self.pipe) => self.tree.wait().await,
        };
        let status = status.map_err(pipes::lost)?;
        let _ = timeout(LINGER, self.stderr.read(&mut self.pipe)).await;
        Ok(Finished {
            code: status.code(),
            signal: platform::signal(status),
            stdout: String::new(),
            stderr: std::mem::take(&mut self.stderr).into_text(),
        })
    }

    /// Gives the child `grace` to exit, then as long again after SIGTERM, then kills it.
    pub async fn stop(mut self, grace: Duration) {
        if timeout(grace, self.wait()).await.is_err() {
            self.tree.terminate();
            let _ = timeout(grace, self.wait()).await;
        }
    }
}
