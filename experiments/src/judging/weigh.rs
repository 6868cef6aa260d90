//! A comparison with its human labels and pairwise judges.

use std::cell::Cell;
use std::path::PathBuf;

use futures_util::future::join_all;
use trialgate_datasets::Store;
use trialgate_graders::Setup;
use trialgate_records::{Error, Reason, Result};
use trialgate_stats::Caveat;

use super::pairwise::{self, Contest};
use super::{Judged, corrections, labels};
use crate::analysis::{Analysis, Comparison, Evidence, compare, compare_with};

/// What to weigh in a comparison, beside the results themselves.
#[derive(Clone, Debug, Default)]
pub struct Weighing {
    /// The tables of labels of A and of B. A side without one uses its stored random sample.
    pub labels: [Option<PathBuf>; 2],
    /// The name of the labels to use, in place of the judge's own criterion.
    pub criterion: Option<String>,
    /// The fewest labelled cases that a correction takes, if not the usual number.
    pub min_labels: Option<usize>,
    /// The specs of pairwise judges, each a file or inline JSON.
    pub pairwise: Vec<String>,
    /// What those judges may spend, in equal shares.
    pub max_cost_usd: Option<f64>,
    /// A table of each case's winner, to calibrate those judges on.
    pub winners: Option<PathBuf>,
}

impl Weighing {
    /// Compares two runs. While pairwise judges work, `progress` gets the cases done and to do.
    ///
    /// # Errors
    ///
    /// As [`compare`], or if a spec or a table of labels is unusable. No judge has then been asked.
    ///
    /// # Panics
    ///
    /// If there are pairwise judges and it is called from within an async runtime.
    pub fn compare(
        &self,
        runs: [&Judged<'_>; 2],
        analysis: &Analysis,
        store: &Store,
        progress: &dyn Fn(usize, usize),
    ) -> Result<Comparison> {
        let mut evidence = Evidence::default();
        evidence.min_labels = self.min_labels.unwrap_or(evidence.min_labels);
        corrections::gather(runs, &self.labels, self.criterion.as_deref(), store, &mut evidence)?;
        if !self.pairwise.is_empty() {
            self.ask_judges(runs, analysis, store, progress, &mut evidence)?;
        }
        compare_with(&runs[0].results, &runs[1].results, analysis, &evidence)
    }

    fn ask_judges(
        &self,
        runs: [&Judged<'_>; 2],
        analysis: &Analysis,
        store: &Store,
        progress: &dyn Fn(usize, usize),
        evidence: &mut Evidence,
    ) -> Result<()> {
        let setup = Setup { cache: Some(store.verdict_cache()), ..Setup::default() };
        let panel = pairwise::load(&self.pairwise, &setup)?;
        let changed = compare(&runs[0].results, &runs[1].results, analysis)?.changed;
        let contests = &pairwise::contests(runs, &changed)?;
        let winners = self.winners.as_deref().map(labels::read_winners).transpose()?;
        if let Some((path, winners)) = self.winners.as_ref().zip(winners.as_ref())
            && !contests.iter().any(|contest| winners.contains_key(contest.id()))
        {
            return Err(pairwise::unmatched_winners(path));
        }
        store.create_verdict_cache()?;

        let done = Cell::new(0);
        let tick = || progress(done.replace(done.get() + 1) + 1, contests.len() * panel.len());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|cause| Error::new(Reason::Io, cause))?;
        let cap = self.max_cost_usd.map(|cap| cap / panel.len() as f64);
        let judged =
            runtime.block_on(join_all(panel.iter().map(|one| one.judge_all(contests, cap, &tick))));
        for (at, (one, judged)) in panel.iter().zip(judged).enumerate() {
            let level = analysis.settings.level;
            evidence.preferences.push(one.conclude(
                judged,
                contests,
                winners.as_ref(),
                level,
                store,
            )?);
            for other in panel[..at].iter().filter(|other| other.judge.shares_provider(&one.judge))
            {
                let (first, second) = (&other.judge.name, &one.judge.name);
                let message =
                    format!("`{first}` and `{second}` share a provider, so they may err alike");
                evidence.caveats.push(Caveat::new("shared_provider", message));
            }
        }
        if contests.iter().all(Contest::lacks_input) {
            let message = "the results have no `input` column, so the judges saw the outputs alone";
            evidence.caveats.push(Caveat::new("no_input", message));
        }
        Ok(())
    }
}
