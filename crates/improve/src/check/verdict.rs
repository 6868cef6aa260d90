//! From the tests to a verdict, and its reason.

use trialgate_records::{counted, named_enum};
use trialgate_report::numbers::{duration, p_clause};

use super::{Adherence, Evidence, FlagShare, Share, Work};

const LEAST_ON_A_SIDE: usize = 3;
const LEAST_FOR_NO_CHANGE: usize = 5;

named_enum! {
    /// What followed a change of instructions.
    pub enum Verdict {
        /// No session has run on it.
        NoSessionsYet = "no_sessions_yet",
        /// None ran on the version before.
        NoSessionsBefore = "no_sessions_before",
        /// Too few have run.
        TooEarly = "too_early",
        /// More sessions are flagged.
        Regressed = "regressed",
        /// Failures fell.
        Helped = "helped",
        /// Failures did not fall, and sessions take more work.
        Costlier = "costlier",
        /// A new line is followed, and failures did not fall.
        Followed = "followed",
        /// Nothing moved by more than chance would.
        NoClearChange = "no_clear_change",
    }
}

impl Verdict {
    /// As people read it.
    pub fn label(self) -> &'static str {
        match self {
            Self::NoSessionsYet => "No sessions yet",
            Self::NoSessionsBefore => "No sessions before it",
            Self::TooEarly => "Too early to tell",
            Self::Regressed => "Regressed",
            Self::Helped => "Helped",
            Self::Costlier => "Costlier",
            Self::Followed => "Followed, no effect yet",
            Self::NoClearChange => "No clear change",
        }
    }
}

impl Share {
    /// Whether, as the share of flagged sessions, it makes the verdict Regressed.
    pub(super) fn is_regression(&self) -> bool {
        self.sizes.iter().all(|&size| size >= LEAST_ON_A_SIDE) && self.rose()
    }

    /// `6 of 8 before, 1 of 9 after`.
    fn counts(&self) -> String {
        format!(
            "{} of {} before, {} of {} after",
            self.before, self.sizes[0], self.after, self.sizes[1]
        )
    }

    /// The counts, with the p-value.
    pub(crate) fn describe(&self) -> String {
        format!("{} ({})", self.counts(), p_clause(Some(self.p)))
    }
}

impl Work {
    /// Each measure that `is_wanted`, given whether it is costlier.
    pub(crate) fn describe(&self, is_wanted: fn(bool) -> bool) -> Vec<String> {
        let count: fn(f64) -> String = |calls| calls.to_string();
        let measures =
            [("tool calls", self.tool_calls, count), ("time", self.duration_ms, duration)];
        let wanted =
            measures.into_iter().filter(|it| it.1.before != it.1.after && is_wanted(it.1.costlier));
        let text = wanted.map(|(name, it, show)| {
            format!(
                "median {name} {} before, {} after ({})",
                show(it.before),
                show(it.after),
                p_clause(Some(it.p))
            )
        });
        text.collect()
    }
}

impl Evidence {
    /// The verdict of one look.
    pub fn verdict(&self) -> Verdict {
        let [before, after] = self.flagged.sizes;
        let one_flag_fell = self.flags_that(Share::fell).next().is_some()
            && self.flags_that(Share::rose).next().is_none()
            && !self.flagged.is_higher();
        match () {
            () if after == 0 => Verdict::NoSessionsYet,
            () if before == 0 => Verdict::NoSessionsBefore,
            () if before.min(after) < LEAST_ON_A_SIDE => Verdict::TooEarly,
            () if self.flagged.is_regression() => Verdict::Regressed,
            () if self.flagged.fell() || one_flag_fell => Verdict::Helped,
            () if self.work.is_some_and(|it| it.tool_calls.costlier || it.duration_ms.costlier) => {
                Verdict::Costlier
            }
            () if self.followed().next().is_some() => Verdict::Followed,
            () if after < LEAST_FOR_NO_CHANGE => Verdict::TooEarly,
            () => Verdict::NoClearChange,
        }
    }

    /// Whether the verdict is a finding that stands however many looks came before it. Work has no
    /// such bound, and neither has the absence of a change.
    pub fn holds_at_any_time(&self) -> bool {
        // The flags that will be seen are not known in advance, so all of them count.
        let family = trialgate_trace::failure_flags().count();
        let moved = self.flagged.differs_at_any_time(1);
        match self.verdict() {
            Verdict::Regressed => moved,
            Verdict::Helped => {
                moved || self.flags_that(Share::fell).any(|it| it.share.differs_at_any_time(family))
            }
            Verdict::Followed => {
                self.followed().any(|it| it.share.differs_at_any_time(self.adherence.len()))
            }
            _ => false,
        }
    }

    fn flags_that(&self, moved: fn(&Share) -> bool) -> impl Iterator<Item = &FlagShare> {
        self.flags.iter().filter(move |flag| moved(&flag.share))
    }

    fn followed(&self) -> impl Iterator<Item = &Adherence> {
        self.adherence.iter().filter(|line| line.share.rose())
    }

    pub(crate) fn reason(&self) -> String {
        let [before, after] = self.flagged.sizes;
        let names =
            |moved| self.flags_that(moved).map(|it| &*it.flag).collect::<Vec<_>>().join(", ");
        let (fell, rose) = (names(Share::fell), names(Share::rose));
        let costlier = self.work.iter().flat_map(|work| work.describe(|is_costlier| is_costlier));
        let costlier = costlier.collect::<Vec<_>>().join(", ");
        let mut clauses = vec![format!("flagged: {}", self.flagged.describe())];
        match self.verdict() {
            Verdict::NoSessionsYet => {
                return format!(
                    "{} before it, and none has started from it",
                    counted(before, "session")
                );
            }
            Verdict::NoSessionsBefore => {
                return format!(
                    "{} of {after} flagged, with nothing to compare",
                    self.flagged.after
                );
            }
            Verdict::TooEarly => clauses = vec![format!("flagged: {}", self.flagged.counts())],
            Verdict::Regressed => {
                clauses.extend((!rose.is_empty()).then(|| format!("{rose} rose")))
            }
            Verdict::Helped => {
                clauses.extend((!fell.is_empty()).then(|| format!("{fell} fell")));
                clauses.extend((!rose.is_empty()).then(|| format!("but {rose} rose")));
                clauses.extend(
                    (!costlier.is_empty()).then(|| format!("it is also costlier: {costlier}")),
                );
            }
            Verdict::Costlier => clauses.insert(0, costlier),
            Verdict::Followed => {
                let lines = self.followed().take(1);
                clauses
                    .splice(..0, lines.map(|line| format!("followed: {}", line.share.describe())));
            }
            Verdict::NoClearChange => {
                let moved = !fell.is_empty() && !rose.is_empty();
                clauses.extend(moved.then(|| format!("the failures moved from {fell} to {rose}")));
            }
        }
        clauses.join("; ")
    }
}
