//! Converts between graded trials and the rows of a results table.

use trialgate_records::{
    Fault, FaultKind, Grade, Graded, GraderError, Outcome, Score, Spend, Trial, Usage,
};

use super::{Design, GraderVersion, TaskMetric};
use crate::column::{self, TOKEN_COLUMNS};
use crate::table::{Cell, Column, Kind, Schema, Table};

const TRIAL_COLUMNS: [(&str, Kind); 20] = [
    (column::CASE_ID, Kind::Text),
    (column::TRIAL, Kind::Int),
    (column::OUTCOME, Kind::Text),
    (column::PASS, Kind::Bool),
    (column::SCORE, Kind::Float),
    (column::OUTPUT, Kind::Text),
    (column::ERROR_KIND, Kind::Text),
    (column::ERROR, Kind::Text),
    (column::LATENCY, Kind::Float),
    (column::WAIT, Kind::Float),
    (column::ATTEMPTS, Kind::Int),
    (column::COST, Kind::Float),
    (column::GRADING_COST, Kind::Float),
    (column::GRADING_TOKENS, Kind::Int),
    (column::REDACTED, Kind::Bool),
    (column::TRACE, Kind::Text),
    (column::SEQ_SOLVED, Kind::Bool),
    (column::SEQ, Kind::Text),
    (column::LLM, Kind::Text),
    (column::RECORDING, Kind::Text),
];

/// The trial's columns, then tokens, then three for each grader, then the task's metrics.
pub(super) fn schema(Design { graders, metrics, .. }: &Design) -> Schema {
    let fixed = TRIAL_COLUMNS.into_iter().chain(TOKEN_COLUMNS.map(|name| (name, Kind::Int)));
    let of_grader = |GraderVersion { name, .. }: &GraderVersion| {
        [
            (column::grader_score(name), Kind::Float),
            (column::grader_pass(name), Kind::Bool),
            (column::grader_reason(name), Kind::Text),
        ]
    };
    Schema(
        fixed
            .map(|(name, kind)| (name.into(), kind))
            .chain(graders.iter().flat_map(of_grader))
            .chain(metrics.iter().map(|metric| (metric.name.clone(), Kind::Float)))
            .collect(),
    )
}

/// A table with the columns of [`schema`], and no rows.
pub(super) fn empty_table(design: &Design) -> Table {
    Table::with_columns(schema(design).0.into_iter().map(|(name, _)| name))
}

/// Adds a row to a table that has the columns of [`schema`].
pub(super) fn push(table: &mut Table, graded: &Graded, Design { graders, metrics, .. }: &Design) {
    let (trial, outcome) = (&graded.trial, graded.outcome());
    let result = |grader: &GraderVersion| {
        graded.scores.iter().find(|score| score.grader == grader.name).map(|score| &score.result)
    };
    // A task error is a zero for every grader: leaving it out would reward a crash on hard cases.
    let of_grader = |grader| match result(grader) {
        Some(Ok(grade)) => [grade.score.into(), grade.pass.into(), non_empty(&grade.reason)],
        Some(Err(GraderError(message))) => [Cell::Null, Cell::Null, Cell::Text(message)],
        None if outcome == Outcome::TaskError => [0.0.into(), false.into(), Cell::Null],
        None => [Cell::Null; 3],
    };
    let total: Option<f64> = graders.iter().map(|grader| of_grader(grader)[0].as_f64()).sum();
    let seq = trial.seq.as_ref().and_then(|seq| serde_json::to_string(seq).ok());
    let llm = trial.llm.as_ref().and_then(|llm| serde_json::to_string(llm).ok());
    let fixed: [Cell<'_>; TRIAL_COLUMNS.len()] = [
        trial.case_id.as_str().into(),
        trial.trial.into(),
        outcome.as_str().into(),
        outcome.passed().into(),
        total.map(|total| total / graders.len() as f64).into(),
        trial.output.as_deref().into(),
        trial.fault.as_ref().map(|fault| fault.kind.as_str()).into(),
        trial.fault.as_ref().map(|fault| fault.message.as_str()).into(),
        trial.latency_ms.into(),
        trial.wait_ms.into(),
        trial.attempts.into(),
        trial.cost_usd.into(),
        graded.grading.cost_usd.into(),
        graded.grading.tokens.into(),
        trial.redacted.into(),
        trial.trace.as_deref().into(),
        trial.seq.as_ref().and_then(|seq| seq.is_solved()).into(),
        seq.as_deref().into(),
        llm.as_deref().into(),
        trial.recording.as_deref().into(),
    ];
    let tokens = trial.usage.map_or([Cell::Null; 5], |usage| {
        let Usage {
            input_tokens,
            output_tokens,
            cache_read_tokens,
            cache_write_tokens,
            cache_write_1h_tokens,
        } = usage;
        [input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cache_write_1h_tokens]
            .map(Cell::from)
    });
    let own = metrics.iter().map(|metric| Cell::from(trial.metrics.get(&metric.name).copied()));
    table
        .push(fixed.into_iter().chain(tokens).chain(graders.iter().flat_map(of_grader)).chain(own));
}

fn non_empty(text: &str) -> Cell<'_> {
    if text.is_empty() { Cell::Null } else { Cell::Text(text) }
}

/// The trials in a table's rows.
pub(super) fn trials<'a>(
    table: &'a Table,
    design: &'a Design,
) -> impl Iterator<Item = Graded> + 'a {
    let Design { graders, metrics, .. } = design;
    let columns: Vec<Option<&Column>> =
        schema(design).0.iter().map(|(name, _)| table.column(name)).collect();
    (0..table.len()).map(move |row| {
        let cell = |at: usize| columns[at].map_or(Cell::Null, |column| column.get(row));
        let [
            id,
            number,
            _,
            _,
            _,
            output,
            kind,
            error,
            latency,
            wait,
            attempts,
            cost,
            grading_cost,
            grading_tokens,
            redacted,
            trace,
            _,
            seq,
            llm,
            recording,
        ] = std::array::from_fn::<_, { TRIAL_COLUMNS.len() }, _>(cell);
        let tokens: [_; 5] =
            std::array::from_fn(|at| cell(TRIAL_COLUMNS.len() + at).as_f64().map(|n| n as u64));
        let text = |cell: Cell<'_>| cell.text().map(String::from);
        let number_in = |cell: Cell<'_>| cell.as_f64().unwrap_or_default();
        let kind = kind.text().map(|kind| kind.parse().unwrap_or(FaultKind::Crash));
        let measured = |(metric, at): (&TaskMetric, usize)| {
            cell(at).as_f64().map(|value| (metric.name.clone(), value))
        };
        let trial = Trial {
            metrics: metrics
                .iter()
                .zip(columns.len() - metrics.len()..)
                .filter_map(measured)
                .collect(),
            case_id: text(id).unwrap_or_default(),
            trial: number_in(number) as u32,
            output: text(output),
            trace: text(trace),
            seq: seq.text().and_then(|json| serde_json::from_str(&json).ok()),
            llm: llm.text().and_then(|json| serde_json::from_str(&json).ok()),
            recording: text(recording),
            fault: kind.map(|kind| Fault::new(kind, text(error).unwrap_or_default())),
            latency_ms: number_in(latency),
            wait_ms: number_in(wait),
            attempts: number_in(attempts) as u32,
            usage: tokens[0].map(|_| {
                let [
                    input_tokens,
                    output_tokens,
                    cache_read_tokens,
                    cache_write_tokens,
                    cache_write_1h_tokens,
                ] = tokens.map(Option::unwrap_or_default);
                Usage {
                    input_tokens,
                    output_tokens,
                    cache_read_tokens,
                    cache_write_tokens,
                    cache_write_1h_tokens,
                }
            }),
            cost_usd: cost.as_f64(),
            redacted: redacted == Cell::Bool(true),
        };
        let score = |(at, grader): (usize, &GraderVersion)| {
            let first = TRIAL_COLUMNS.len() + TOKEN_COLUMNS.len() + 3 * at;
            let result = match (cell(first).as_f64(), cell(first + 1), text(cell(first + 2))) {
                (Some(score), Cell::Bool(pass), reason) => {
                    Ok(Grade { pass, score, reason: reason.unwrap_or_default() })
                }
                (_, _, message) => Err(GraderError(message?)),
            };
            Some(Score { grader: grader.name.clone(), result })
        };
        let graded = graders.iter().enumerate().filter(|_| trial.fault.is_none());
        let grading = Spend {
            cost_usd: grading_cost.as_f64(),
            tokens: grading_tokens.as_f64().map(|tokens| tokens as u64),
        };
        Graded { scores: graded.filter_map(score).collect(), trial, grading }
    })
}
