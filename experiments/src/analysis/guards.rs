//! Checks that a change did not break what already worked.

use std::collections::HashMap;

use serde::Serialize;
use trialgate_datasets::Wording;
use trialgate_records::{CaseKind, Error, Result, named_enum, quoted};
use trialgate_stats::{Estimate, breakage, holm};

use super::paired::Metric;
use super::pairing::{Pairing, Reading};
use super::{Analysis, refused};

const DEFAULT_TAU: f64 = 0.10;
const RERUN: &str = "trialgate exp run SPEC --trials 4 --case";

named_enum! {
    /// What the data shows about a guard.
    pub enum GuardState {
        /// B loses no more than noise and the allowance explain.
        Intact = "intact",
        /// B loses too much, but with one trial a case that may be noise.
        Doubtful = "doubtful",
        /// B loses too much.
        Broken = "broken",
    }
}

/// A set of cases that B must not break.
#[derive(Clone, Debug, Serialize)]
pub struct Guard {
    /// `guard`, `control`, `all` or a group.
    pub name: String,
    /// The share of what A solves that B loses, net of what a rerun of A would lose.
    pub breakage: Estimate,
    /// The breakage that is allowed.
    pub tau: f64,
    /// The one-sided p-value, Holm-adjusted over the guards.
    pub p_holm: f64,
    /// The conclusion.
    pub state: GuardState,
    /// The cases that B passes less often than A.
    pub lost: Vec<String>,
}

#[derive(Clone, Copy)]
enum Set {
    Kind(CaseKind),
    All,
    Group(u32),
}

pub(super) fn check(
    pairing: &Pairing<'_>,
    main: &Metric,
    reading: Reading,
    analysis: &Analysis,
) -> Result<Vec<Guard>> {
    let cases = 0..pairing.observations()[0].ids.len();
    let is_present = |kind: &CaseKind| cases.clone().any(|case| pairing.kind(case) == Some(*kind));
    let kinds = [CaseKind::Guard, CaseKind::Control].into_iter().filter(is_present);
    let run = pairing.observations()[0];
    let groups = (0..run.group_names.len() as u32).filter(|_| analysis.guard_groups);
    let sets = kinds.map(Set::Kind).chain(analysis.tau.map(|_| Set::All));
    let sets: Vec<_> = sets.chain(groups.map(Set::Group)).collect();
    if sets.is_empty() {
        return Ok(Vec::new());
    }
    let metric = pairing.verdicts(main).ok_or_else(|| {
        Error::input("guards count the cases that pass, and these results have no `pass` column")
            .help("add one, or drop `--tau` and the `kind` column")
    })?;
    let all = pairing.paired(&metric, reading);
    let tau = analysis.tau.unwrap_or(DEFAULT_TAU);
    let mut guards = Vec::new();
    let grouped = run.case.iter().zip(&run.group).filter(|_| analysis.guard_groups);
    let group_of: HashMap<_, _> = grouped.map(|(&case, &group)| (case as usize, group)).collect();
    for set in sets {
        let holds = |case| match set {
            Set::Kind(kind) => pairing.kind(case) == Some(kind),
            Set::All => true,
            Set::Group(group) => group_of.get(&case) == Some(&group),
        };
        let paired = pairing.gather(&metric, all.iter().filter(|&(case, _)| holds(case)));
        let [a, b] = paired.tallies();
        // What A never solves cannot be broken.
        if a.iter().any(|tally| tally.passes > 0) {
            let breakage = breakage(&a, &b).map_err(refused)?;
            let lost = pairing
                .ids(paired.iter().filter(|(_, [a, b])| b.mean() < a.mean()).map(|(case, _)| case));
            let name = match set {
                Set::Kind(kind) => kind.as_str(),
                Set::All => Guard::ALL,
                Set::Group(group) => run.group_names.get(group as usize),
            };
            let (name, p_holm) = (name.into(), breakage.p_value.unwrap_or(1.0));
            guards.push(Guard { name, breakage, tau, p_holm, state: GuardState::Intact, lost });
        }
    }
    Guard::settle(&mut guards, analysis.settings.level.alpha()).map(|()| guards)
}

impl Guard {
    /// The name of the guard of every case.
    pub const ALL: &str = "all";

    /// Adjusts the p-values of `guards` for each other, and sets their states.
    pub(crate) fn settle(guards: &mut [Self], alpha: f64) -> Result<()> {
        let raw: Vec<_> =
            guards.iter().map(|guard| guard.breakage.p_value.unwrap_or(1.0)).collect();
        let adjusted = if raw.is_empty() { raw } else { holm(&raw).map_err(refused)? };
        for (guard, p_holm) in guards.iter_mut().zip(adjusted) {
            let is_single =
                guard.breakage.caveats.iter().any(|caveat| caveat.code == "single_trial");
            guard.p_holm = p_holm;
            guard.state = match guard.breakage.value > guard.tau + 1e-12 {
                true if p_holm <= alpha => GuardState::Broken,
                true if is_single => GuardState::Doubtful,
                _ => GuardState::Intact,
            };
        }
        Ok(())
    }

    /// What went wrong, unless it is intact.
    pub fn complaint(&self, wording: &Wording) -> Option<String> {
        let unit = wording.unit;
        let subject = match &*self.name {
            Self::ALL => format!("the {unit}s"),
            "control" => format!("the control {unit}s (overcorrection)"),
            name => format!("the {name} {unit}s (regression)"),
        };
        let loss = format!(
            "B loses {:.0}% of what A solves among {subject}, and {:.0}% is allowed",
            self.breakage.value * 100.0,
            self.tau * 100.0
        );
        match self.state {
            GuardState::Intact => None,
            GuardState::Broken => Some(format!("{loss}: {}", super::some_of(&self.lost))),
            GuardState::Doubtful => {
                let ids = self.lost.join(",");
                let ids = quoted(&ids);
                let rerun = wording.rerun.as_deref().unwrap_or(RERUN);
                Some(format!(
                    "{loss}, but one trial cannot tell a loss from noise: rerun both arms with `{rerun} {ids}`"
                ))
            }
        }
    }
}
