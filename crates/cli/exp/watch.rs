//! `trialgate exp run --watch`.

use std::io::IsTerminal;

use console::{Key, Term};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use trialgate::analysis::{Analysis, Summarised};
use trialgate::datasets::{Experiment, Query};
use trialgate::report::TurnView;
use trialgate::research::{Delta, Session, Watcher};
use trialgate::run::{Control, Recipe, Run, Watched};
use trialgate::{Error, Result};
use trialgate_exec::platform::TerminalSettings;

use super::execute::{Bar, interruption};
use crate::context::{Context, Exit};
use crate::retyping::command_words;

pub struct Watch<'a> {
    pub context: &'a Context,
    pub recipe: Recipe,
    pub query: Query,
    pub analysis: Analysis,
    pub session: Option<Session>,
    /// The newest finished run, with the config of its task and graders.
    pub last: Option<Experiment>,
}

/// What ends a run or a wait.
#[derive(Clone, Copy, PartialEq)]
enum Cue {
    Change,
    Rerun,
    Quit,
}

impl Watch<'_> {
    pub async fn run(mut self, globs: &[String]) -> Result<Exit> {
        let mut watcher = Watcher::new()?;
        watcher.watch(Watched::of(&self.recipe, globs)?)?;
        let _terminal = TerminalSettings::save();
        let (mut keys, mut cue) = (keys(), Cue::Rerun);
        while cue != Cue::Quit {
            if cue == Cue::Change {
                watcher.settled().await?;
            }
            let interruption =
                self.turn(cue, &mut watcher, &mut keys).await.unwrap_or_else(|error| {
                    self.context.fail(&error);
                    None
                });
            cue = match interruption {
                Some(cue) => cue,
                None => {
                    self.context.note("Watching. Enter runs again; q quits.");
                    next_cue(&mut watcher, &mut keys).await?
                }
            };
        }
        Ok(Exit::Done)
    }

    /// Runs or regrades once. Returns what cut that short, if anything.
    async fn turn(
        &mut self,
        cue: Cue,
        watcher: &mut Watcher,
        keys: &mut UnboundedReceiver<Cue>,
    ) -> Result<Option<Cue>> {
        let store = &self.context.store;
        let schedule = self.recipe.plan(store)?.schedule(store)?;
        watcher.watch(schedule.plan().watched.clone())?;
        if schedule.plan().arms.len() > 1 {
            return Err(Error::usage("`--watch` follows one task, and this run has arms")
                .help("keep only `[task]`; with `--replay`, pass `--no-control`"));
        }
        schedule.check_query(&self.query)?;
        let config = schedule.config(0);
        let mut run = match self
            .last
            .as_ref()
            .filter(|last| cue == Cue::Change && schedule.only_regrades(last))
        {
            Some(last) => {
                let recipe = Recipe {
                    name: Some(last.name.clone()),
                    replace_graders: self.recipe.replace_graders || self.recipe.spec.is_none(),
                    ..self.recipe.clone()
                };
                Run::regrade(last, &recipe, store)?
            }
            None => Run::start(schedule, store)?,
        };
        let (control, bar, mut interruption) = (Control::default(), Bar::new(self.context), None);
        let interrupting = async {
            interruption = Some(next_cue(watcher, keys).await);
            control.kill();
            std::future::pending().await
        };
        let mut draw = |progress: &_| bar.draw(progress);
        tokio::select! { biased; never = interrupting => never, ran = run.execute(&control, &mut draw) => ran }?;
        drop(bar);
        if interruption.is_some() {
            self.context.note("Aborted; that run is not stored.");
            return run.discard().and(interruption.transpose());
        }
        let experiment = Experiment { config, ..run.finish()?.experiments.remove(0) };
        self.report(&experiment)?;
        self.last =
            Some(experiment).filter(|experiment| !experiment.is_unfinished()).or(self.last.take());
        Ok(None)
    }

    fn report(&self, current: &Experiment) -> Result<Exit> {
        let Self { context, query, analysis, .. } = self;
        let experiment = Summarised::stored(&context.store, current, query, analysis)?;
        let in_session = self.session.as_ref().map(|session| {
            session.join(&experiment, &command_words(), 0, (query, analysis), &context.store)
        });
        let delta = match self.last.as_ref().filter(|_| !current.is_unfinished()) {
            Some(last) => in_session
                .transpose()
                .and(Delta::between(last, current, query, analysis, &context.store).map(Some))?,
            None => in_session.transpose()?.flatten(),
        };
        context.show(&TurnView { experiment, delta })
    }
}

async fn next_cue(watcher: &mut Watcher, keys: &mut UnboundedReceiver<Cue>) -> Result<Cue> {
    tokio::select! {
        biased;
        Some(cue) = keys.recv() => Ok(cue),
        changed = watcher.changed() => changed.map(|()| Cue::Change),
    }
}

/// Keys, or lines if stdin is not a terminal; and signals.
fn keys() -> UnboundedReceiver<Cue> {
    let (sender, cues) = unbounded_channel();
    let signalled = sender.clone();
    tokio::spawn(async move {
        interruption().await;
        signalled.send(Cue::Quit)
    });
    let terminal = Some(Term::stderr())
        .filter(|terminal| terminal.is_term() && std::io::stdin().is_terminal());
    let read = move || match &terminal {
        Some(terminal) => terminal.read_key_raw().ok(),
        None => std::io::stdin()
            .lines()
            .next()?
            .ok()
            .map(|line| line.chars().next().map_or(Key::Enter, Key::Char)),
    };
    std::thread::spawn(move || {
        for key in std::iter::from_fn(read) {
            match key {
                Key::Enter => sender.send(Cue::Rerun)?,
                // Reading no further leaves the terminal as we found it.
                Key::Char('q') | Key::CtrlC => return sender.send(Cue::Quit),
                _ => {}
            }
        }
        Ok(())
    });
    cues
}
