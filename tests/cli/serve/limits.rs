//! Who may call `serve`, and how much they may make it hold.

use flate2::Compression;
use flate2::write::GzEncoder;

use super::*;
use crate::support::wait_until;

const MIB: usize = 1 << 20;
const GZIP: [&str; 1] = ["content-encoding: gzip"];

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Checks the most memory that the server has held, where the system tells.
#[track_caller]
fn assert_held_under(server: &Serving, mebibytes: usize) {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.child.id()));
    for peak in status.unwrap_or_default().lines().filter_map(|it| it.strip_prefix("VmHWM:")) {
        let kibibytes: usize = peak.trim_end_matches("kB").trim().parse().unwrap();
        assert!(kibibytes < mebibytes << 10, "it held {kibibytes} KiB");
    }
}

#[test]
fn it_listens_on_loopback_and_refuses_other_origins_and_host_names() {
    let project = Project::new();
    let server = Serving::start(&project, "");
    assert!(server.address.starts_with("127.0.0.1:"));
    let (body, own) = (export(&talkative(1, "s")).to_string(), format!("origin: {}", server.url()));
    for headers in [
        &["origin: https://shop.example"][..],
        &["origin: null"],
        &["origin: http://localhost:1"],
        &["sec-fetch-site: cross-site"],
        &["host: shop.example"],
        &["host: localhost.shop.example", "origin: http://localhost.shop.example"],
    ] {
        server.send("POST /v1/traces", headers, &body).is(403);
        server.send("GET /v1/scores", headers, "").is(403);
    }
    assert!(sessions(&project).is_empty());
    for header in [&own, "host: localhost:4318", "host: [::1]:4318"] {
        server.send("POST /v1/traces", &[header], &body).is(200);
    }
    let port = server.address.rsplit(':').next().unwrap();
    project.run(&format!("serve --port {port}")).exits(2).says(&["cannot listen", "--port"]);
}

#[test]
fn another_address_needs_a_token_and_then_every_path_but_the_health_check_does() {
    let project = Project::new();
    project.run("serve --host 0.0.0.0 --port 0").exits(2).says(&["no token", "TRIALGATE_TOKEN"]);
    project.run("serve --port 0 --token-env UNSET").exits(2).says(&["is not set"]);
    assert!(project.store().is_empty());

    let project = project.with_variable("TRIALGATE_TOKEN", "a-long-random-text");
    let server = Serving::start(&project, "");
    server.get("/readyz").is(200);
    server.get("/metrics").is(401).says("www-authenticate: Bearer");
    server.send("POST /v1/traces", &["authorization: Bearer a-long-random"], "{}").is(401);
    let headers = ["authorization: Bearer a-long-random-text", "host: collector.example"];
    server.send("POST /v1/traces", &headers, "{}").is(200);
    server.send("GET /metrics", &["x-trialgate-token: a-long-random-text"], "").is(200);
}

#[test]
fn oversize_bodies_and_bombs_are_refused_in_little_memory() {
    let project = Project::new();
    let server = Serving::start(&project, "");
    server.send("POST /v1/traces", &[], vec![b' '; 17 * MIB]).is(413).says("over 16 MiB");
    // A gibibyte, from a body of a few megabytes.
    server.send("POST /v1/traces", &GZIP, gzip(&vec![0; MIB]).repeat(1024)).is(413);
    server.send("POST /v1/traces", &GZIP, "not gzip").is(400);
    server.send("POST /v1/traces", &["content-encoding: br"], "{}").is(415);

    // Four million empty spans would take over a gigabyte once decoded.
    let wrap = |tag: u8, inner: Vec<u8>| {
        let length = [0, 7, 14, 21]
            .map(|shift| (inner.len() >> shift) as u8 & 0x7f | u8::from(shift < 21) << 7);
        [&[tag][..], &length, &inner].concat()
    };
    let empties = wrap(0x0a, wrap(0x12, [0x12, 0].repeat(4_000_000)));
    server.send("POST /v1/traces", &["content-type: application/x-protobuf"], empties).is(413);
    let empties = export(&[]).to_string().replace(":[]", &format!(":[{}{{}}]", "{},".repeat(MIB)));
    server.post("/v1/traces", empties).is(413).says("too many spans");
    assert_held_under(&server, 200);

    server
        .send("POST /v1/traces", &GZIP, gzip(export(&talkative(1, "s")).to_string().as_bytes()))
        .is(200);
    assert_eq!(totals(&sessions(&project)[0]), totals_of(1));
}

#[test]
fn large_bodies_that_stall_fill_only_their_own_share_of_memory() {
    let project = Project::new();
    let (server, most) = (Serving::start(&project, "--read-timeout 600"), vec![b' '; 15 * MIB]);
    let stall = |_| {
        let mut stream = server.begin("POST /v1/traces", &[], 16 * MIB).unwrap();
        _ = stream.write_all(&most);
        stream
    };
    let stalled: Vec<_> = (0..24).map(stall).collect();
    wait_until(|| server.get("/metrics").body.contains("status=\"503\""));
    server.export(&talkative(1, "s"));
    assert_held_under(&server, 250);
    drop(stalled);
}

#[test]
fn a_stalled_client_is_dropped_while_others_are_served() {
    let project = Project::new();
    let server = Serving::start(&project, "--read-timeout 2");
    let in_body = server.begin("POST /v1/traces", &[], 100).unwrap();
    let mut in_head = TcpStream::connect(&server.address).unwrap();
    in_head.write_all(b"POST /v1/tra").unwrap();
    server.export(&talkative(1, "s"));
    Answer::read(in_body).unwrap().is(408);
    assert!(Answer::read(in_head).is_none_or(|answer| answer.status == 408));
}

#[test]
fn a_request_under_way_is_answered_before_it_stops() {
    let project = Project::new();
    let (mut server, body) = (Serving::start(&project, ""), export(&talkative(1, "s")).to_string());
    let mut stream =
        server.begin("POST /v1/traces", &["expect: 100-continue"], body.len()).unwrap();
    stream.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    signal(&server.child, "INT");
    wait_until(|| TcpStream::connect(&server.address).is_err());
    stream.write_all(body.as_bytes()).unwrap();
    Answer::read(stream).unwrap().is(200);
    assert_eq!(server.child.wait().unwrap().code(), Some(0));
    assert_eq!(totals(&sessions(&project)[0]), totals_of(1));
}
