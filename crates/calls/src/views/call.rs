//! `show SESSION#N`.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value};
use trialgate_capture::views::{cost, line, local_time, token_use};
use trialgate_providers::Provider;
use trialgate_records::{counted, text_of};
use trialgate_report::numbers::{duration, percent};
use trialgate_report::{Page, Table, View};
use trialgate_trace::{Answer, ModelError};

use super::{Heading, action};
use crate::Call;
use crate::request::about;

/// `show SESSION#N`.
#[derive(Debug, Serialize)]
pub struct CallView {
    call: Shown,
}

#[derive(Debug, Serialize)]
struct Shown {
    #[serde(flatten)]
    heading: Heading,
    api: Provider,
    upstream: String,
    headers: BTreeMap<String, String>,
    settings: Map<String, Value>,
    system: String,
    tools: Vec<Value>,
    messages: Vec<Value>,
    reply: Option<Answer>,
    error: Option<ModelError>,
}

impl CallView {
    /// The view of `call`.
    pub fn new(call: Call) -> Self {
        let heading = Heading::of(&call);
        let Call { request, exchange, .. } = call;
        let call = Shown {
            heading,
            api: request.api,
            upstream: exchange.upstream,
            headers: exchange.headers,
            settings: request.settings(),
            system: request.system(),
            tools: request.tools().map(|(_, tool)| tool.clone()).collect(),
            messages: request.conversation().into(),
            reply: exchange.reply,
            error: exchange.error,
        };
        Self { call }
    }
}

impl View for CallView {
    fn lay_out(&self, page: &mut Page) {
        let Shown { heading, settings, headers, system, tools, reply, error, .. } = &self.call;
        page.field("Call", format!("{} ({})", heading.name(), heading.id));
        page.field("Model", format!("{} at {}", heading.model, self.call.upstream));
        let took = heading.duration_ms.map(|ms| format!(", for {}", duration(ms as f64)));
        page.field("Started", local_time(heading.ts, "%F %T") + &took.unwrap_or_default());
        page.field("Messages", self.call.messages.len().to_string());
        if let Some(usage) = &heading.usage {
            page.field("Tokens", token_use(usage));
            let share = usage.cache_read_tokens as f64 / usage.prompt_tokens().max(1) as f64;
            page.field("Cache", format!("{} of the prompt was read from it", percent(share)));
        }
        page.field("Cost", cost(&heading.usage.unwrap_or_default()));
        page.field(
            "Answer",
            reply.as_ref().map(|it| format!("{} ({})", action(it), it.stop)).unwrap_or_default(),
        );
        page.field("Error", error.as_ref().map(|it| line(&it.message, 300)).unwrap_or_default());

        let settings =
            settings.iter().map(|(name, value)| format!("{name}: {}", line(&text_of(value), 100)));
        let headers = headers.iter().map(|(name, value)| format!("{name}: {value}"));
        page.list("Settings", settings.chain(headers));

        let mut table = Table::new(&["Tool", ">Bytes", "Description"]);
        for tool in tools {
            let name = about(tool, "name").or(tool["type"].as_str()).unwrap_or_default();
            let description = line(about(tool, "description").unwrap_or_default(), 70);
            table.row([name.into(), tool.to_string().len().to_string(), description]);
        }
        page.table(table);

        // Numbered as `diff-calls` counts them.
        page.text(format!("System prompt, {}", counted(system.lines().count(), "line")));
        for (text, number) in system.lines().zip(1..).filter(|(text, _)| !text.is_empty()) {
            page.field(&format!("{number:>4}"), text.replace('\t', "    "));
        }
    }
}
