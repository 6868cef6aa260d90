//! What `eval trigger` prints.

use serde::Serialize;
use trialgate_datasets::{Query, Store};
use trialgate_experiments::analysis::{Analysis, Comparison, Summarised, Verdict, compare};
use trialgate_experiments::run::{Budget, Finished};
use trialgate_records::{Error, Reason, Result, counted};
use trialgate_report::numbers::{bounds, change, p_clause, percent};
use trialgate_report::{Page, Table, Tone, View, lay_out_spend};
use trialgate_stats::Estimate;

use super::{PromptScore, Scores, Side, TriggerTest};
use crate::suite::one_line;

const PROMPT_CHARS: usize = 70;

/// What makes a trigger test fail.
#[derive(Clone, Copy, Debug, Default)]
pub struct Floors {
    /// The F1 that the skill must reach; the candidate, if there is one.
    pub min_f1: Option<f64>,
    /// Whether a candidate that is worse fails.
    pub on_regression: bool,
}

impl Floors {
    /// Checks, before anything is spent, that `test` can be held to them.
    ///
    /// # Errors
    ///
    /// If it lacks the prompts or the candidate for that.
    pub fn check(self, test: &TriggerTest) -> Result<()> {
        if self.min_f1.is_some() && Side::ALL.iter().any(|&side| test.prompts.side(side).is_empty())
        {
            return Err(Error::usage("F1 needs prompts on both sides")
                .help("add `[[should]]` and `[[should_not]]` entries, or drop `--min-f1`"));
        }
        if self.on_regression && test.candidate.is_none() {
            return Err(Error::usage("`--fail-on regression` has nothing to compare")
                .help("add `--description` or `--candidate`, or set a floor with `--min-f1`"));
        }
        Ok(())
    }
}

/// One arm of a trigger test.
#[derive(Debug, Serialize)]
struct ArmResult {
    description: String,
    #[serde(flatten)]
    scores: Scores,
    experiment: Summarised,
}

/// The result of `eval trigger`.
#[derive(Debug, Serialize)]
pub struct TriggerView {
    skill: String,
    siblings: Vec<String>,
    unit: &'static str,
    k: u32,
    /// The skill, and then any candidate.
    arms: Vec<ArmResult>,
    /// The candidate against the skill, by the share of each prompt's runs that did the right thing.
    comparison: Option<Comparison>,
    budget: Option<Budget>,
    /// Whether it ran to the end, and every prompt has a graded run in each arm.
    pub complete: bool,
    /// How it falls short of its [`Floors`].
    pub shortfalls: Vec<String>,
    notes: Vec<String>,
}

impl TriggerView {
    /// What the `finished` run of `test` shows.
    ///
    /// # Errors
    ///
    /// If the run cannot be read.
    pub fn new(
        test: &TriggerTest,
        finished: &Finished,
        floors: Floors,
        mut notes: Vec<String>,
        store: &Store,
    ) -> Result<Self> {
        let (analysis, mut arms, mut results) = (Analysis::default(), Vec::new(), Vec::new());
        for (arm, skill) in
            finished.experiments.iter().zip([&test.skill].into_iter().chain(&test.candidate))
        {
            let own = store.results(arm, &Query::default())?;
            let (scores, experiment) = (test.scores(arm, store)?, Summarised::of(&own, &analysis)?);
            arms.push(ArmResult { description: skill.description(), scores, experiment });
            results.push(own);
        }
        let comparison = match results.get(1).map(|b| compare(&results[0], b, &analysis)) {
            Some(Err(error)) if error.reason == Reason::Incomplete => {
                notes.push(format!("there is no comparison: {}", error.message));
                None
            }
            other => other.transpose()?,
        };
        let complete = finished.halt.is_none() && arms.iter().all(|arm| arm.scores.is_whole());
        let f1 = arms.last().and_then(|arm| arm.scores.f1).filter(|_| complete);
        let low = f1.zip(floors.min_f1).filter(|(f1, floor)| *f1 < floor - 1e-12);
        let low = low.map(|(f1, floor)| format!("F1 is {f1:.3}, which is below {floor}"));
        let is_worse = comparison.as_ref().is_some_and(|it| it.verdict == Verdict::Worse);
        let worse = (floors.on_regression && is_worse).then(|| "the candidate is worse".into());
        Ok(Self {
            skill: test.skill.name.clone(),
            siblings: test.siblings.iter().map(|sibling| sibling.name.clone()).collect(),
            unit: "prompt",
            k: test.prompts.k.get(),
            arms,
            comparison,
            budget: finished.budget,
            complete,
            shortfalls: low.into_iter().chain(worse).collect(),
            notes,
        })
    }

    fn headlines(&self, page: &mut Page) {
        let f1 = |arm: &ArmResult| arm.scores.f1.map_or("unknown".into(), |f1| format!("{f1:.2}"));
        match (&self.comparison, &self.arms[..]) {
            (Some(Comparison { verdict, .. }), [a, b]) => {
                let tone = match verdict {
                    Verdict::Better => Tone::Good,
                    Verdict::Worse => Tone::Bad,
                    Verdict::Inconclusive => Tone::Doubtful,
                };
                let text =
                    format!("the candidate has F1 {}, against {} for {}", f1(b), f1(a), self.skill);
                page.headline(tone, &verdict.as_str().to_uppercase(), text);
            }
            _ => page.headline(Tone::Plain, &self.skill, format!("has F1 {}", f1(&self.arms[0]))),
        }
        self.shortfalls.iter().for_each(|shortfall| page.headline(Tone::Bad, "FAIL", shortfall));
        if !self.complete {
            let is_spent = self.budget.is_some_and(|budget| budget.reached);
            let cause = if is_spent {
                "the budget ran out"
            } else {
                "some prompts have no graded run, or it ended early"
            };
            page.headline(Tone::Doubtful, "UNFINISHED", cause);
        }
    }

    /// The prompts on which any arm went wrong, on one side.
    fn mistakes(&self, side: Side, page: &mut Page) {
        let title = if side == Side::Should { "missed prompt" } else { "false trigger" };
        let titles =
            if self.arms.len() > 1 { &[">A loaded", ">B loaded"][..] } else { &[">loaded"] };
        let mut table = Table::new(&[&[title], titles].concat());
        for (at, prompt) in self.arms[0].scores.prompts.iter().enumerate() {
            let in_arms = || self.arms.iter().map(|arm| &arm.scores.prompts[at]);
            if prompt.side == side && in_arms().any(PromptScore::is_wrong) {
                let counts = in_arms().map(|it| format!("{}/{}", it.loaded, it.graded));
                table.row([one_line(&prompt.prompt, PROMPT_CHARS)].into_iter().chain(counts));
            }
        }
        page.table(table);
    }
}

impl View for TriggerView {
    fn lay_out(&self, page: &mut Page) {
        self.headlines(page);
        let letters = if self.arms.len() > 1 { ["A", "B"] } else { ["", ""] };
        let mut table = Table::new(&[&[""], &letters[..self.arms.len()]].concat());
        let figures: Vec<_> = self.arms.iter().map(|arm| arm.scores.figures()).collect();
        match &figures[..] {
            [a, b] => a.iter().zip(b).for_each(|((label, a), (_, b))| {
                table.row([label.to_string(), a.clone(), b.clone()])
            }),
            _ => self.arms[0].scores.lay_out_fields(page),
        }
        page.table(table);
        if let Some(Comparison { delta, cases, .. }) = &self.comparison {
            let points = |value| change(value, true);
            let (size, interval, p) =
                (points(delta.value), bounds(delta, points), p_clause(delta.p_value));
            let prompts = counted(*cases, "prompt");
            page.field(
                "B - A",
                format!("{size} points of right runs on {prompts} (95% interval {interval}, {p})"),
            );
        }
        let prompts = &self.arms[0].scores.prompts;
        let should = prompts.iter().filter(|prompt| prompt.side == Side::Should).count();
        let runs = counted(self.k as usize, "run");
        page.field(
            "prompts",
            format!("{should} should load it, {} should not; {runs} each", prompts.len() - should),
        );
        page.field("siblings", trialgate_records::some_of(&self.siblings));
        for (arm, letter) in self.arms.iter().zip(letters) {
            page.field(format!("run {letter}").trim_end(), &arm.experiment.experiment.id);
            lay_out_spend(&arm.experiment.summary, page);
        }
        Side::ALL.iter().for_each(|&side| self.mistakes(side, page));
        for (arm, letter) in self.arms.iter().zip(letters) {
            let within = if letter.is_empty() { String::new() } else { format!(" in {letter}") };
            page.list(&format!("Expected another skill{within}"), arm.scores.misroutes());
            let error = |it: &PromptScore| {
                let (prompt, error) =
                    (one_line(&it.prompt, PROMPT_CHARS), one_line(it.error.as_ref()?, 200));
                Some(format!("{} × {prompt}: {error}", it.errored))
            };
            page.list(
                &format!("Errored runs{within}"),
                arm.scores.prompts.iter().filter_map(error),
            );
        }
        let caveats = self.comparison.iter().flat_map(|it| &it.caveats);
        let caveats = caveats.map(|caveat| caveat.message.replace(" case", " prompt"));
        page.list("Caveats", self.notes.iter().cloned().chain(caveats));
    }
}

impl Scores {
    fn figures(&self) -> [(&'static str, String); 6] {
        let rate = |rate: &Estimate| {
            format!("{} (95% interval {})", percent(rate.value), bounds(rate, percent))
        };
        [
            ("precision", self.precision.map(percent)),
            ("recall", self.recall.as_ref().map(rate)),
            ("F1", self.f1.map(|f1| format!("{f1:.2}"))),
            ("accuracy", self.accuracy.map(percent)),
            ("false triggers", self.false_trigger_rate.as_ref().map(rate)),
            ("errored runs", Some(self.errored.to_string())),
        ]
        .map(|(label, text)| (label, text.unwrap_or("unknown".into())))
    }

    pub(crate) fn lay_out_fields(&self, page: &mut Page) {
        self.figures().into_iter().for_each(|(label, text)| page.field(label, text));
    }

    /// A line for each prompt that did not always load its `expect_skill`.
    pub(crate) fn misroutes(&self) -> impl Iterator<Item = String> {
        self.prompts.iter().filter(|prompt| prompt.is_misrouted()).map(|it| {
            let (skill, prompt) = (
                it.expect_skill.as_deref().unwrap_or_default(),
                one_line(&it.prompt, PROMPT_CHARS),
            );
            format!("{prompt}: `{skill}` was loaded in {} of {}", it.expected_loaded, it.graded)
        })
    }
}
