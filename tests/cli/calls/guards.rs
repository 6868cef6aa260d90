use std::net::TcpListener;

use super::*;
use crate::support::signal;

#[test]
fn it_listens_on_loopback_and_refuses_web_pages_and_foreign_host_names() {
    let server = Server::start(|request| message(request.number, text("Hello."), (0, 0)));
    let project = project_for(&server);
    let (mut proxy, body) = (Proxy::start(&project, &server.url, ""), request("", &[user("Hi")]));
    assert!(proxy.address.starts_with("127.0.0.1:"));
    for header in ["origin: https://page.example", "origin: null", "host: rebound.example"] {
        assert_eq!(proxy.post("/v1/messages", &[header], &body).0, 403, "{header}");
    }
    assert_eq!(server.count(), 0);
    signal(&proxy.child, "TERM");
    assert_eq!(proxy.child.wait().unwrap().code(), Some(0));
}

#[test]
fn an_oversize_body_a_gzip_bomb_and_a_stalled_client_are_refused_while_others_are_served() {
    let server = Server::start(|request| message(request.number, text("Hello."), (0, 0)));
    let project = project_for(&server);
    let proxy = Proxy::start(&project, &server.url, "--read-timeout 2");
    let stalled = proxy.open("/v1/messages", &["content-length: 100"], b"{");
    let oversize = proxy.open("/v1/messages", &["content-length: 40000000"], b"");
    // Members of a gzip file add up: this is 2 GiB.
    let member = project.shell("head -c 1048576 /dev/zero | gzip").output().unwrap().stdout;
    let bomb = proxy.open("/v1/messages", &["content-encoding: gzip"], &member.repeat(2048));
    proxy.call(&request("", &[user("Hi")]));
    assert_eq!([oversize, bomb, stalled].map(|stream| answer(stream).0), [413, 413, 408]);
    assert_eq!(server.count(), 1);

    if let Ok(status) = std::fs::read_to_string(format!("/proc/{}/status", proxy.child.id())) {
        let peak = status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next());
        assert!(peak.unwrap().parse::<u64>().unwrap() < 300 << 10, "{peak:?} KiB");
    }
}

#[test]
fn it_will_not_be_its_own_upstream() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let project = Project::new();
    project
        .run(&format!("proxy --port {} --upstream http://{address}", address.port()))
        .exits(2)
        .says(&["the proxy itself"]);
    project.run("proxy --port 0 --upstream nowhere").exits(2).says(&["--upstream"]);
}
