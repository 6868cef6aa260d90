//! What `eval run` prints.

use serde::Serialize;
use trialgate_experiments::analysis::JudgeStanding;
use trialgate_records::{counted, quoted, shorten, single_spaced, some_of};
use trialgate_report::numbers::{bounds, dollars, percent};
use trialgate_report::{Page, Table, Tone, View, lay_out_spend};

use super::outcome::SMALL;
use super::{Count, Member, Standing, SuiteResult, SuiteType};

const ROWS_SHOWN: usize = 40;
const TITLE_CHARS: usize = 40;
const REASON_CHARS: usize = 70;

/// The result of `eval run`.
#[derive(Debug, Default, Serialize)]
pub struct SuitesView {
    /// Each suite that ran.
    pub suites: Vec<SuiteResult>,
    /// The suites that an interruption or the budget kept from starting.
    pub not_run: Vec<String>,
    /// Whether it was interrupted.
    pub interrupted: bool,
}

impl View for SuitesView {
    fn lay_out(&self, page: &mut Page) {
        self.suites.iter().for_each(|suite| suite.lay_out(page));
        if !self.not_run.is_empty() {
            page.headline(Tone::Doubtful, "NOT RUN", self.not_run.join(", "));
        }
    }
}

impl SuiteResult {
    fn lay_out(&self, page: &mut Page) {
        self.headline(page);
        self.figures(page);
        self.triggers.iter().for_each(|scores| scores.lay_out_fields(page));
        self.rows(page);
        for run in &self.failed_runs {
            page.list(&format!("Verifier of {}, trial {}", run.id, run.trial), run.lines.clone());
        }
        page.list("Expected another skill", self.triggers.iter().flat_map(|it| it.misroutes()));
        page.list("Caveats", self.caveats());
        let worst = self.regressed.first().or(self.unsettled.first()).or(self.never_passed.first());
        let show = |id: &String| {
            format!("trialgate exp show {} --case {}", self.experiment.experiment.id, quoted(id))
        };
        let misfiled = (2 * self.regressed.len() > self.tasks.len()).then(|| {
            format!(
                "if these never worked, set `purpose = \"capability\"` in {}/suite.toml",
                self.path
            )
        });
        page.list("Next", worst.map(show).into_iter().chain(misfiled));
    }

    fn headline(&self, page: &mut Page) {
        let of_all =
            |ids: &[String]| format!("{} of {}", ids.len(), self.counted(self.tasks.len()));
        let rate = self.pass_at_1.as_ref().map(|rate| percent(rate.value)).unwrap_or_default();
        let (tone, text) = match (self.status, self.halt) {
            (Standing::Regressed, _) => (
                Tone::Bad,
                format!("{} failed most trials, and again on a rerun", of_all(&self.regressed)),
            ),
            (Standing::Unfinished, Some("budget")) => (Tone::Doubtful, "the budget ran out".into()),
            (Standing::Unfinished, Some("outage")) => {
                (Tone::Doubtful, "stopped, as too many trials in a row had no verdict".into())
            }
            (Standing::Unfinished, Some(_)) => (Tone::Doubtful, "interrupted".into()),
            (Standing::Unfinished, None) => {
                (Tone::Doubtful, format!("no verdict on {}", of_all(&self.unsettled)))
            }
            (Standing::Passed, _) => (Tone::Good, format!("no {} regressed", self.unit)),
            (Standing::Measured, _) => (Tone::Plain, format!("passes {rate}")),
        };
        page.headline(tone, &self.status.as_str().to_uppercase(), format!("{}: {text}", self.name));
    }

    fn counted(&self, count: usize) -> String {
        counted(count, self.unit)
    }

    fn figures(&self, page: &mut Page) {
        let summary = &self.experiment.summary;
        let (size, trials) = (self.counted(self.tasks.len()), counted(summary.trials, "trial"));
        let unknown = match summary.unknown {
            0 => String::new(),
            unknown => format!(" ({unknown} unknown)"),
        };
        page.field("suite", format!("{}: {}, {size}, {trials}{unknown}", self.path, self.purpose));
        page.field("run", &self.experiment.experiment.id);
        let cost = self.rerun_cost_usd.map(|cost| format!(", for {} more", dollars(cost)));
        page.field("rerun", self.rerun.iter().cloned().chain(cost).collect::<String>());
        if let Some(rate) = &self.pass_at_1 {
            let (value, bounds) = (percent(rate.value), bounds(rate, percent));
            page.field("pass@1", format!("{value} (95% interval {bounds})"));
        }
        if let Some(repeats) = self.pass_k {
            page.field(&format!("pass@{}", repeats.k), percent(repeats.pass_at_k));
            page.field(&format!("pass^{}", repeats.k), percent(repeats.pass_hat_k));
        }
        for (label, ids) in [
            ("regressed", &self.regressed),
            ("recovered", &self.recovered),
            ("no verdict", &self.unsettled),
            ("flaky", &self.flaky),
            ("never passed", &self.never_passed),
            ("no reference", &self.no_reference),
        ] {
            let is_repeat = label == "never passed" && *ids == self.regressed;
            if !ids.is_empty() && !is_repeat {
                page.field(label, format!("{}: {}", ids.len(), some_of(ids)));
            }
        }
        if self.captured_failures > 0 {
            let (fixed, all) = (&self.captured_failures_fixed, self.captured_failures);
            let text = format!("{} of {all} now pass most trials: {}", fixed.len(), some_of(fixed));
            page.field("captured failures", text.trim_end_matches(": "));
        }
        lay_out_spend(summary, page);
    }

    /// The worst come first, so that a long suite's table can be cut.
    fn rows(&self, page: &mut Page) {
        let share = |count: Count| f64::from(count.passes) / f64::from(count.graded.max(1));
        let mut tasks: Vec<_> = self.tasks.iter().collect();
        tasks.sort_by(|a, b| {
            (b.has_regressed().cmp(&a.has_regressed()))
                .then(share(a.count).total_cmp(&share(b.count)))
        });
        let input = if self.kind == SuiteType::Triggers { "text" } else { "input" };
        let mut table = Table::new(&[self.unit, input, ">passed", ">rerun", "first failure"]);
        let passed = |count: Count| format!("{}/{}", count.passes, count.graded);
        for task in tasks.iter().take(ROWS_SHOWN) {
            let title = if task.title == task.id { "" } else { &task.title };
            table.row([
                task.id.clone(),
                one_line(title, TITLE_CHARS),
                passed(task.count),
                task.rerun.map(passed).unwrap_or_default(),
                self.first_failure(task),
            ]);
        }
        page.table(table);
        if let Some(rest) = tasks.get(ROWS_SHOWN..).filter(|rest| !rest.is_empty()) {
            let rest = counted(rest.len(), &format!("more {}", self.unit));
            page.text(format!("{rest} did no worse; `--json` lists all."));
        }
    }

    fn first_failure(&self, task: &Member) -> String {
        let (failure, label) = match (&task.first_failure, &task.first_unknown) {
            (Some(failure), _) => (failure, ""),
            (None, Some(unknown)) => (unknown, "no verdict: "),
            (None, None) => return String::new(),
        };
        match failure.reason.lines().find(|line| !line.trim().is_empty()) {
            Some(line) => format!("{label}{}", one_line(line, REASON_CHARS)),
            None => format!("{label}trial {} of {}", failure.trial, self.experiment.experiment.id),
        }
    }

    fn caveats(&self) -> Vec<String> {
        let unit = self.unit;
        let small =
            format!("under {SMALL} {unit}s: enough to catch a break, too few to rank two setups");
        let saturated = format!(
            "saturated: 90% of {unit}s or more always pass; add harder ones, or make this a regression suite"
        );
        let judges = self.experiment.summary.judges.iter().filter_map(JudgeStanding::caveat);
        let of_rate = self.pass_at_1.iter().flat_map(|rate| rate.caveats.clone());
        (self.notes.iter().cloned())
            .chain(self.small.then_some(small))
            .chain(self.saturated.then_some(saturated))
            .chain(judges.chain(of_rate).map(|caveat| caveat.message))
            .collect()
    }
}

/// The start of `text`, for a table's cell.
pub(crate) fn one_line(text: &str, limit: usize) -> String {
    shorten(&single_spaced(text), limit).into()
}
