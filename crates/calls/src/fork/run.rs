//! Lets Claude Code go on from a fork, in a copy of the repository as it was then.

use std::hash::{BuildHasher, RandomState};
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::http::request::Parts;
use serde::Serialize;
use trialgate_agents::{Agent, AgentKind, AgentRun, Assignment, Budget, Ending, Sandbox};
use trialgate_agents::{remove_inside, write_inside};
use trialgate_capture::{SessionStore, Settings};
use trialgate_providers::{Provider, Upstream};
use trialgate_records::{Error, Fault, Reason, Result, last_lines};
use trialgate_serve::{ListenOptions, Listener};
use trialgate_trace::{Body, Event};

use super::instructions::name_from;
use super::rewind::{Rewind, Rewound};
use super::splice::{Splice, relocate};
use super::{Attempt, Fork};
use crate::{MAX_REQUEST_BYTES, Proxy, Recorded, Recorder};

const OUTPUT_LINES: usize = 12;

/// How the agent runs.
#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    /// A shell line that says, by its exit code, whether the work is right.
    pub verify: Option<String>,
    /// What each run may use. The check gets its time again.
    pub budget: Budget,
    /// Whether the copies are left in place.
    pub keep: bool,
}

/// How the agent went on from a fork.
#[derive(Clone, Debug, Serialize)]
pub struct Continued {
    /// The session that holds its calls.
    pub session: String,
    /// Its last message.
    pub reply: String,
    /// `finished`, or what stopped it.
    pub ending: String,
    /// Its model calls.
    pub calls: usize,
    /// What it cost, if that is known.
    pub cost_usd: Option<f64>,
    /// The state that it began in.
    pub rewound: Rewound,
    /// The copy, if it was kept.
    pub folder: Option<PathBuf>,
    /// What the check said.
    pub verify: Option<Verified>,
}

/// What the check said.
#[derive(Clone, Debug, Serialize)]
pub struct Verified {
    /// Whether it exited 0.
    pub pass: bool,
    /// The last lines that it printed.
    pub output: Vec<String>,
}

/// A fork that has been checked to be fit to run.
pub struct Continuation<'a> {
    fork: &'a Fork,
    rewind: Rewind<'a>,
    agent: Agent,
    upstream: Upstream,
    options: RunOptions,
}

impl Fork {
    /// Checks, before anything is spent, that an agent can go on from here.
    ///
    /// # Errors
    ///
    /// If this is not Claude Code's main thread, its repository is gone, or it is not installed.
    pub fn continuation(&self, options: RunOptions) -> Result<Continuation<'_>> {
        let refuse =
            |cause| Err(Error::usage(cause).help("without `--run`, the call is only sent again"));
        if self.request.api != Provider::Anthropic || self.traces[0].session.parent.is_some() {
            return refuse(
                "`--run` continues only the main thread of a session of Anthropic's API",
            );
        }
        let own = self.changes.harness.as_ref().map(|bundle| bundle.agent.clone());
        let mut agent = own.unwrap_or_else(|| Agent::new(AgentKind::ClaudeCode));
        if agent.kind != AgentKind::ClaudeCode {
            return refuse("`--run` continues with Claude Code, and the bundle is another agent's");
        }
        agent.model = Some(self.spec.model.clone());
        let key = self.spec.api_key_env.as_ref().map(|name| format!("${{{name}}}"));
        // Claude Code will not start without a key, and the vendor's must not go to another server.
        if let Some(key) = key.or(self.spec.base_url.as_ref().map(|_| "none".into())) {
            let others =
                ["ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS"];
            agent.env.extend(others.map(|name| (name.into(), String::new())));
            agent.env.insert("ANTHROPIC_API_KEY".into(), key);
        }
        let rewind = Rewind::new(&self.traces, self.cut)?;
        agent.check()?;
        let upstream =
            Upstream::new(|name| self.spec.base_url.clone().or(std::env::var(name).ok()))?;
        Ok(Continuation { fork: self, rewind, agent, upstream, options })
    }
}

impl Continuation<'_> {
    /// Runs the agent once. Its calls are stored as a new session.
    ///
    /// # Errors
    ///
    /// If the copy cannot be made. An agent that could not run is an attempt with an `error`.
    pub async fn run(&self, store: &SessionStore, settings: &Settings) -> Result<Attempt> {
        let sandbox = Sandbox::new(self.options.keep).map_err(|it| Error::new(Reason::Io, it))?;
        let rewound = self.rewind.copy_to(&sandbox.work())?;
        self.install(&sandbox)?;

        let nonce = RandomState::new().hash_one(sandbox.root());
        let session = format!("fork-{:08x}", nonce as u32);
        let (calls, main) = (Arc::new(Mutex::new(Vec::<Event>::new())), session.clone());
        let heard = calls.clone();
        let mut recorder = Recorder::open(store, settings, move |call| {
            let own = call.ok().filter(|Recorded { session, .. }| *session == main);
            heard.lock().unwrap_or_else(PoisonError::into_inner).extend(own.map(|it| it.event));
        })?;
        recorder.run_id = Some(session.clone());
        let (marker, fork) = (format!("trialgate-fork-{nonce:016x}"), self.fork);
        let own_system = fork.changes.system.is_some();
        let splice =
            Splice::new(marker, &fork.request, own_system, self.rewind.root, &sandbox.work());
        let proxy = Proxy::new(self.upstream.clone(), recorder);
        let run = self.run_agent(&sandbox, &session, splice, proxy).await?;

        let calls = std::mem::take(&mut *calls.lock().unwrap_or_else(PoisonError::into_inner));
        let first = calls.iter().find_map(|event| match &event.body {
            Body::Exchange(exchange) => Some((exchange.reply.clone()?, event.usage)),
            _ => None,
        });
        let (mut reply, usage) = first.unzip();
        // The same action on the copy's file is the same action.
        for call in reply.iter_mut().flat_map(|reply| &mut reply.tool_calls) {
            relocate(&mut call.input, &sandbox.work(), self.rewind.root);
        }
        let unspliced = || "no call of the agent carried the recorded history".to_owned();
        let cause = run.as_ref().err().map(|fault| fault.message.clone());
        let mut attempt = fork.attempt(reply.ok_or_else(unspliced), usage.flatten());
        attempt.error = cause.or(attempt.error);
        if let Some(run) = run.ok().filter(|_| attempt.reply.is_some()) {
            attempt.run = Some(Continued {
                ending: match run.ending {
                    Ending::Finished => "finished".into(),
                    Ending::Exceeded(limit) => format!("stopped at its limit of {limit}"),
                    Ending::Crashed(fault) => format!("crashed: {fault}"),
                },
                reply: run.reply,
                calls: calls.len(),
                cost_usd: run.cost_usd,
                folder: self.options.keep.then(|| sandbox.work()),
                verify: self.verify(&sandbox).await,
                session,
                rewound,
            });
        }
        Ok(attempt)
    }

    /// Writes the changed files, so that the agent reads the same ones as its history holds.
    fn install(&self, sandbox: &Sandbox) -> Result<()> {
        self.fork.changes.harness.iter().try_for_each(|bundle| bundle.apply(sandbox))?;
        for swap in &self.fork.changes.swaps {
            let name = name_from(self.rewind.root, swap.path.as_ref());
            let (folder, path) =
                name.strip_prefix("~/").map_or((sandbox.work(), &*name), |it| (sandbox.home(), it));
            match &swap.text {
                _ if std::path::Path::new(path).is_absolute() => {}
                Some(text) => _ = write_inside(&folder, path, text.as_bytes())?,
                None => remove_inside(&folder, path)?,
            }
        }
        Ok(())
    }

    async fn run_agent(
        &self,
        sandbox: &Sandbox,
        session: &str,
        splice: Splice,
        proxy: Proxy,
    ) -> Result<Result<AgentRun, Fault>> {
        let listener = Listener::bind(ListenOptions {
            address: (Ipv4Addr::LOCALHOST, 0).into(),
            token: None,
            max_body_bytes: MAX_REQUEST_BYTES,
            read_timeout: Duration::from_secs(60),
            open_path: None,
        })
        .await?;
        let mut agent = self.agent.clone();
        agent.env.insert("ANTHROPIC_BASE_URL".into(), format!("http://{}", listener.address()));
        let marker = splice.marker.clone();
        let shared = Arc::new((splice, proxy.clone(), session.to_owned()));
        let pass = move |mut head: Parts, body: Bytes| async move {
            let (splice, proxy, session) = &*shared;
            let spliced = splice.apply(&body).map(Bytes::from);
            let is_side = spliced.is_none() && !head.headers.contains_key("x-claude-code-agent-id");
            let session = if is_side { format!("{session}:sub:side") } else { session.clone() };
            head.headers.insert("x-trialgate-session", session.parse().expect("it is plain text"));
            proxy.pass(head, spliced.unwrap_or(body)).await
        };
        let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
        let serving = listener.serve(Router::new().fallback(pass), async { _ = stopped.await });
        let running = async {
            let work =
                Assignment { budget: self.options.budget, ..Assignment::new(&marker, session) };
            let run = agent.run(sandbox, work).await;
            drop(stop);
            run
        };
        let (run, ()) = tokio::join!(running, serving);
        proxy.settle().await;
        Ok(run)
    }

    async fn verify(&self, sandbox: &Sandbox) -> Option<Verified> {
        let mut check = sandbox.shell(self.options.verify.as_ref()?);
        check.timeout = self.options.budget.wall;
        let (pass, said) = match check.run(b"").await {
            Ok(done) => (done.code == Some(0), done.stdout + &done.stderr),
            Err(fault) => (false, fault.message),
        };
        Some(Verified { pass, output: last_lines(&said, OUTPUT_LINES).map(Into::into).collect() })
    }
}
