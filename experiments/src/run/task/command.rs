//! A task that is a program: one process for each attempt.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::Value;
use trialgate_exec::{Command, Program, files_run, is_script};
use trialgate_providers::Upstream;
use trialgate_records::{Case, Error, Fault, Result, text_of};

use super::template::Template;
use super::{Answer, Built, Call, Task, envelope};
use crate::run::secrets::Secrets;
use crate::run::{Document, LlmOptions};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CommandSpec {
    command: String,
    args: Option<Vec<String>>,
    #[serde(default)]
    env: BTreeMap<String, Value>,
    cwd: Option<PathBuf>,
    timeout_ms: Option<u64>,
    #[serde(default)]
    envelope: bool,
    #[serde(default)]
    metadata: Vec<String>,
}

struct CommandTask {
    command: Command,
    args: Vec<Template>,
    /// Where its model calls would have gone, if they are recorded.
    upstream: Option<Upstream>,
    timeout: Option<Duration>,
    /// The metadata keys to send, if calls go in an envelope.
    envelope: Option<Vec<String>>,
}

pub(super) fn build(document: &Document, llm: &LlmOptions) -> Result<Built> {
    let (spec, mut secrets) = (document.parse::<CommandSpec>()?, Secrets::default());
    if spec.command.trim().is_empty() {
        return Err(document.blame(
            &["command"],
            Error::spec("`command` is empty").help("name the program to run"),
        ));
    }
    let folder = document.folder(&["cwd", "args", "command"]);
    let cwd = spec.cwd.map_or(folder.into(), |cwd| folder.join(cwd));
    let args = spec.args.iter().flatten().map(|arg| Template::new(arg));
    let args = args.collect::<Result<_>>().map_err(|error| document.blame(&["args"], error))?;
    let note = (spec.args.is_none() && spec.command.contains("{{input")).then(|| {
        "`{{input}}` is not filled in within a shell line: read stdin, or use `args`".into()
    });
    let program = match spec.args {
        Some(args) => Program::Direct { program: spec.command, args },
        None => Program::Shell(spec.command),
    };
    let env = super::expanded(&spec.env, "env", document, &mut secrets)?;
    let command = Command { cwd: Some(cwd.clone()), env, ..Command::new(program) };
    if !cwd.is_dir() {
        return Err(document.blame(
            &["cwd"],
            Error::spec(format!("{} is not a folder", cwd.display())).help("correct `cwd`"),
        ));
    }
    let files = files_run(&command)
        .into_iter()
        .filter(|file| is_script(file))
        .map(|file| super::named(file, &cwd))
        .collect();
    let upstream = llm
        .is_on()
        .then(|| Upstream::new(|name| llm.upstream_of(name).or_else(|| variable(&command, name))))
        .transpose()?;
    let task = CommandTask {
        upstream,
        command,
        args,
        timeout: super::timeout(spec.timeout_ms),
        envelope: spec.envelope.then_some(spec.metadata),
    };
    Ok(Built { files, note, cwd: Some(cwd), ..Built::new(task, secrets) })
}

/// The value that `command` would see.
fn variable(command: &Command, name: &str) -> Option<String> {
    command
        .env
        .iter()
        .find(|(own, _)| own == name)
        .map(|(_, value)| value.clone())
        .or_else(|| std::env::var(name).ok())
}

#[async_trait]
impl Task for CommandTask {
    async fn attempt(&self, call: Call<'_>) -> Result<Answer, Fault> {
        let mut command = self.command.clone();
        command.env.push(("TRIALGATE_RUN_ID".into(), call.run_id.into()));
        if let Some(revision) = call.revision {
            let counts = [("TRIALGATE_ATTEMPT", revision.attempt), ("TRIALGATE_SEQ_K", revision.k)];
            command.env.extend(counts.map(|(name, count)| (name.into(), count.to_string())));
        }
        let line = match call.taping.zip(self.upstream.as_ref()) {
            Some((taping, upstream)) => Some(taping.line(upstream).await?),
            None => None,
        };
        if let Some(line) = &line {
            // A network proxy could not reach ours.
            let others = variable(&command, "no_proxy").or_else(|| variable(&command, "NO_PROXY"));
            let direct = others.map_or("127.0.0.1".into(), |others| {
                if others == "*" { others } else { others + ",127.0.0.1" }
            });
            command.env.extend(
                ["no_proxy", "NO_PROXY"]
                    .map(|name| (name.into(), direct.clone()))
                    .into_iter()
                    .chain(line.variables()),
            );
        }
        if let Program::Direct { args, .. } = &mut command.program {
            *args = self.args.iter().map(|arg| arg.render(call)).collect::<Result<_, _>>()?;
        }
        let stdin = match &self.envelope {
            Some(keys) => envelope::request(call, keys).to_string().into(),
            None => text_of(call.input),
        };
        let finished = command.run(stdin.as_bytes()).await?;
        finished.pause_if_terminated().await;
        if let Some(fault) = finished.fault() {
            return Err(fault);
        }
        let output = finished.stdout.trim().to_owned();
        if self.envelope.is_some() { envelope::answer(output) } else { Ok(output.into()) }
    }

    fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    fn check(&self, cases: &mut dyn Iterator<Item = Case>) -> Result<()> {
        Template::check(&self.args, cases)
    }
}
