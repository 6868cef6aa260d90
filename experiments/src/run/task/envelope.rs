//! The JSON that a command or endpoint may exchange in place of a bare input and output.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use trialgate_records::{Fault, FaultKind, Usage, text_of};

use super::{Answer, Call, Revision};

/// The envelope of a call. Metadata may give the answer away, so only the listed keys are sent.
pub(super) fn request(call: Call<'_>, keys: &[String]) -> Value {
    let metadata: Map<_, _> = keys
        .iter()
        .filter_map(|key| Some((key.clone(), call.metadata.get(key)?.clone())))
        .collect();
    let mut request = json!({ "input": call.input, "case_id": call.case_id, "trial": call.trial, "metadata": metadata });
    if let Some(Revision { attempt, k, history }) = call.revision {
        let history = history
            .iter()
            .map(|earlier| json!({ "output": earlier.output, "feedback": earlier.feedback }));
        (request["attempt"], request["k"], request["history"]) =
            (attempt.into(), k.into(), history.collect());
    }
    request
}

/// Reads an answer that may be an envelope. Anything else is the output itself.
pub(super) fn answer(text: String) -> Result<Answer, Fault> {
    match serde_json::from_str::<Value>(&text) {
        Ok(reply) if reply.get("output").is_some() => {
            with_report(text_of(&reply["output"]).into(), &reply)
        }
        _ => Ok(text.into()),
    }
}

/// `output`, with the spend and trace that `reply` reports.
pub(super) fn with_report(output: String, reply: &Value) -> Result<Answer, Fault> {
    #[derive(Deserialize)]
    struct Report {
        cost_usd: Option<f64>,
        usage: Option<Usage>,
        trace: Option<Value>,
    }
    let bad = |cause: String| {
        Fault::new(FaultKind::BadOutput, format!("the answer's envelope is malformed: {cause}"))
    };
    let Report { cost_usd, usage, trace } =
        serde_path_to_error::deserialize(reply).map_err(|cause| bad(cause.to_string()))?;
    if cost_usd.is_some_and(|cost| cost < 0.0) {
        return Err(bad("`cost_usd` is negative".into()));
    }
    Ok(Answer { output, trace, usage, cost_usd, ..Answer::default() })
}
