//! What the calls of each tool add up to.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;
use serde_json::Value;
use trialgate_mcp::{InvalidKind, Tool};
use trialgate_records::Digest;
use trialgate_redact::{Redactor, excerpt};

use super::{Call, Ending};

/// A success at most this many calls after the same tool's error is a retry.
const RETRY_REACH: usize = 3;
const SAMPLES: usize = 3;
const SAMPLE_CHARS: usize = 500;

#[derive(Default)]
pub(super) struct Health(BTreeMap<String, ToolHealth>);

#[derive(Debug, Default, Serialize)]
pub(super) struct ToolHealth {
    pub tool: String,
    pub calls: usize,
    pub errors: usize,
    pub error_rate: Option<f64>,
    pub invalid_kinds: BTreeMap<InvalidKind, usize>,
    pub repeated_identical_calls: usize,
    pub retried_after_error: usize,
    pub never_called: bool,
    pub median_result_bytes: Option<u64>,
    /// Each with a different error.
    pub sample_failures: Vec<Sample>,
    #[serde(skip)]
    result_bytes: Vec<u64>,
}

#[derive(Debug, Serialize)]
pub(super) struct Sample {
    trace: String,
    args: Value,
    pub error: String,
}

impl Health {
    /// Counts the calls of one trace, in their order.
    pub fn add(&mut self, trace: &str, calls: &[Call], redactor: &Redactor) {
        let (mut seen, mut failed_at) = (HashSet::new(), HashMap::new());
        for (index, call) in calls.iter().enumerate() {
            let health = self.0.entry(call.tool.clone()).or_default();
            health.calls += 1;
            health.result_bytes.extend(call.output_bytes);
            // Long arguments were cut, and then their size still tells most of them apart.
            let identity =
                (&call.tool, call.input_bytes, Digest::default().add_json(&call.args).number());
            health.repeated_identical_calls +=
                usize::from(!call.args.is_null() && !seen.insert(identity));
            match &call.ending {
                Ending::Failed { invalid, error } => {
                    health.errors += 1;
                    invalid
                        .iter()
                        .for_each(|&kind| *health.invalid_kinds.entry(kind).or_default() += 1);
                    health.sample(trace, &call.args, error, redactor);
                    failed_at.insert(&call.tool, index);
                }
                Ending::Succeeded => {
                    let is_retry =
                        failed_at.remove(&call.tool).is_some_and(|at| index - at <= RETRY_REACH);
                    health.retried_after_error += usize::from(is_retry);
                }
                Ending::Unknown => {}
            }
        }
    }

    /// Each tool that was called or `listed`, most errors first.
    pub fn finish(mut self, listed: Option<&[Tool]>) -> Vec<ToolHealth> {
        for tool in listed.unwrap_or_default() {
            self.0.entry(tool.name.clone()).or_default();
        }
        let finish = |(tool, mut health): (String, ToolHealth)| {
            health.result_bytes.sort_unstable();
            let (sizes, calls) = (&health.result_bytes, health.calls);
            let median = |last: usize| sizes[last / 2].midpoint(sizes[last.div_ceil(2)]);
            ToolHealth {
                tool,
                error_rate: (calls > 0).then(|| health.errors as f64 / calls as f64),
                never_called: calls == 0,
                median_result_bytes: sizes.len().checked_sub(1).map(median),
                ..health
            }
        };
        let mut tools: Vec<_> = self.0.into_iter().map(finish).collect();
        tools.sort_by_key(|health| Reverse((health.errors, health.calls)));
        tools
    }
}

impl ToolHealth {
    fn sample(&mut self, trace: &str, args: &Value, error: &str, redactor: &Redactor) {
        if self.sample_failures.len() == SAMPLES {
            return;
        }
        let error = excerpt(redactor.redact(error).trim(), SAMPLE_CHARS).into_owned();
        if self.sample_failures.iter().all(|known| known.error != error) {
            let mut args = args.clone();
            redactor.redact_json(&mut args);
            self.sample_failures.push(Sample { trace: trace.into(), args, error });
        }
    }
}
