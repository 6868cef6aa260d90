//! Feeds and drains a child's pipes in bounded memory.

use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use trialgate_records::{Fault, FaultKind};

/// The most that a command may print on stdout.
pub const MAX_OUTPUT_BYTES: usize = 16 << 20;

const HEAD_BYTES: usize = 16 << 10;
const TAIL_BYTES: usize = 64 << 10;

pub(crate) struct Pipes {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

/// Writes `input` and reads both outputs to their end. If cancelled, what was read so far is kept.
pub(crate) async fn pump(
    pipes: Pipes,
    input: &[u8],
    stdout: &mut Vec<u8>,
    stderr: &mut HeadAndTail,
) -> Result<(), Fault> {
    let mut errors = pipes.stderr;
    let feed = async {
        let mut pipe = pipes.stdin;
        // A command is free to exit without reading its input.
        let _ = pipe.write_all(input).await;
        Ok(())
    };
    tokio::try_join!(feed, read_output(pipes.stdout, stdout), stderr.read(&mut errors)).map(drop)
}

async fn read_output(pipe: ChildStdout, output: &mut Vec<u8>) -> Result<(), Fault> {
    let mut pipe = pipe.take(MAX_OUTPUT_BYTES as u64 + 1);
    output.reserve(1024);
    while pipe.read_buf(output).await.map_err(lost)? > 0 {
        if output.len() > MAX_OUTPUT_BYTES {
            let message = format!(
                "killed for printing more than {} MiB on stdout; send logs to stderr",
                MAX_OUTPUT_BYTES >> 20
            );
            return Err(Fault::new(FaultKind::BadOutput, message));
        }
    }
    Ok(())
}

/// The start and the end of a stream of any length.
#[derive(Default)]
pub(crate) struct HeadAndTail {
    kept: Vec<u8>,
    dropped: usize,
}

impl HeadAndTail {
    pub async fn read(&mut self, pipe: &mut ChildStderr) -> Result<(), Fault> {
        while pipe.read_buf(&mut self.kept).await.map_err(lost)? > 0 {
            // Waiting for twice the tail keeps the copying linear.
            if self.kept.len() > HEAD_BYTES + 2 * TAIL_BYTES {
                self.drop_middle();
            }
        }
        Ok(())
    }

    fn drop_middle(&mut self) {
        if self.kept.len() > HEAD_BYTES + TAIL_BYTES {
            self.dropped += self.kept.drain(HEAD_BYTES..self.kept.len() - TAIL_BYTES).len();
        }
    }

    pub fn into_text(mut self) -> String {
        self.drop_middle();
        if self.dropped > 0 {
            let gap = format!("\n[… {} bytes left out …]\n", self.dropped);
            self.kept.splice(HEAD_BYTES..HEAD_BYTES, gap.into_bytes());
        }
        lossy(self.kept)
    }
}

/// Decodes UTF-8, with no copy when it is valid.
pub(crate) fn lossy(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into())
}

/// The system failed us while the command ran, which is not the command's doing.
pub(crate) fn lost(error: io::Error) -> Fault {
    Fault::new(FaultKind::Setup, format!("lost contact with the command: {error}"))
}
