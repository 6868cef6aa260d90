//! OpenTelemetry's own Python packages on both sides of `serve`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::*;
use crate::support::tools;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/serve/otel.py");

#[test]
fn the_official_sdk_exports_to_it_and_the_official_decoder_reads_its_sink() {
    let Some(python) = tools("venv/bin/python") else { return };
    let project = Project::new();
    let mut collector = project.shell(&format!("exec {python} {SCRIPT} collect"));
    let mut collector = collector.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(collector.stdout.take().unwrap()).lines().map(Result::unwrap);
    let url = lines.next().unwrap();
    let settings = format!(
        "[[sinks]]\nkind = 'otlp'\nendpoint = '{url}/sink'\n[serve.forward]\nendpoint = '{url}/forward'"
    );
    let server = Serving::start(project.write(".trialgate/config.toml", settings), "");
    let mut sdk = project.shell(&format!("exec {python} {SCRIPT} export"));
    sdk.env("OTEL_EXPORTER_OTLP_ENDPOINT", server.url())
        .env("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip");
    Ran::from(sdk.output().unwrap()).exits(0);
    server.stop();
    drop(collector.stdin.take());
    let decoded: Vec<Value> = lines.map(|line| serde_json::from_str(&line).unwrap()).collect();
    assert!(collector.wait().unwrap().success());

    let [session] = &sessions(&project)[..] else { panic!("{:?}", sessions(&project)) };
    assert_eq!(
        json!([session["id"], session["agent"], session["stats"]["tool_calls"]]),
        json!(["order-7", "shop", 3])
    );
    assert_eq!(totals(session), totals_of(3));
    assert!(!json!(decoded).to_string().contains("PRIVATE"));
    for path in ["/sink", "/forward"] {
        let spans =
            decoded.iter().filter(|it| it["path"] == path).flat_map(|it| spans_in(&it["export"]));
        let calls: Vec<_> = spans.filter(|span| span["name"] == "chat m").collect();
        let tokens = calls.iter().map(|call| attribute(call, "gen_ai.usage.input_tokens").unwrap());
        assert_eq!(tokens.collect::<Vec<_>>(), ["1000"; 3], "{path}");
    }
}
