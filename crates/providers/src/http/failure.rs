//! Reads what a server says about its own failure.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::HeaderMap;
use serde_json::Value;
use trialgate_records::FaultKind;

/// An error body. Servers agree on no shape, so it is read loosely.
pub(crate) struct Complaint {
    pub message: String,
    /// Its `code` and `type`, the more specific first.
    labels: Vec<String>,
    /// An HTTP status given as its `code`.
    status: Option<u16>,
}

impl Complaint {
    pub fn read(body: &[u8]) -> Self {
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        let places = [&json["error"], &json["response"]["error"], &json[0]["error"]];
        let error = places.into_iter().find(|error| !error.is_null()).unwrap_or(&json);
        let message =
            [error, &error["message"], &error["detail"]].into_iter().find_map(Value::as_str);
        Self {
            message: message
                .map_or_else(|| String::from_utf8_lossy(body).trim().to_owned(), str::to_owned),
            labels: ["code", "type"]
                .iter()
                .filter_map(|key| Some(error[key].as_str()?.to_owned()))
                .collect(),
            status: error["code"]
                .as_u64()
                .filter(|code| (400..600).contains(code))
                .map(|code| code as u16),
        }
    }

    /// `status` is `None` for an error inside a 2xx response.
    pub fn kind(&self, status: Option<u16>) -> FaultKind {
        let labelled = self.labels.iter().find_map(|label| kind_of_label(label));
        match (labelled, status.or(self.status)) {
            // OpenAI sends an empty account as a 429, which waiting will not cure.
            (Some(kind @ (FaultKind::Quota | FaultKind::UnknownModel)), _) => kind,
            (_, Some(400)) if self.is_out_of_credit() => FaultKind::Quota,
            (_, Some(401 | 403 | 407)) => FaultKind::Auth,
            (_, Some(402)) => FaultKind::Quota,
            (_, Some(429)) => FaultKind::RateLimit,
            (_, Some(408 | 500..)) => FaultKind::Unavailable,
            (Some(FaultKind::Auth), _) => FaultKind::Auth,
            (_, Some(400 | 404)) if self.names_no_model() => FaultKind::UnknownModel,
            (_, Some(_)) => FaultKind::Rejected,
            // The request was accepted, so what went wrong is the server's until it says otherwise.
            (labelled, None) => labelled.unwrap_or(FaultKind::Unavailable),
        }
    }

    /// Anthropic labels these as it does a malformed request. Only the start of the message is
    /// compared, because the rest may quote the prompt.
    fn is_out_of_credit(&self) -> bool {
        ["Your credit balance is too low", "You have reached your specified"]
            .iter()
            .any(|start| self.message.starts_with(start))
    }

    fn names_no_model(&self) -> bool {
        let message = self.message.to_ascii_lowercase();
        let is_anthropic = self.labels.iter().any(|label| label == "not_found_error")
            && message.starts_with("model:");
        is_anthropic
            || ["invalid model", "unknown model"].iter().any(|start| message.starts_with(start))
    }
}

fn kind_of_label(label: &str) -> Option<FaultKind> {
    Some(match label {
        "insufficient_quota" => FaultKind::Quota,
        _ if label.starts_with("billing_") => FaultKind::Quota,
        "model_not_found" | "DeploymentNotFound" => FaultKind::UnknownModel,
        "authentication_error" | "permission_error" | "invalid_api_key" => FaultKind::Auth,
        "rate_limit_error" | "rate_limit_exceeded" => FaultKind::RateLimit,
        "context_length_exceeded" => FaultKind::Rejected,
        _ if label.starts_with("invalid_") || label.contains("_policy") => FaultKind::Rejected,
        _ => return None,
    })
}

/// The wait that `retry-after-ms` or `Retry-After` asks for.
pub(super) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let number = |name: &str, unit: f64| {
        Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * unit).ok()
    };
    let date = |name: &str| DateTimeParser::new().parse_timestamp(header(name)?).ok();
    number("retry-after-ms", 1e-3).or_else(|| number("retry-after", 1.0)).or_else(|| {
        // The server's own clock, where it gives it, is free of skew.
        let wait = date("retry-after")?.duration_since(date("date").unwrap_or_else(Timestamp::now));
        Some(wait.try_into().unwrap_or_default())
    })
}
