//! `/v1/trials`, `/v1/scores` and `/v1/score-configs`.

use super::*;

#[test]
fn a_run_that_is_sent_is_an_experiment_and_is_stored_once() {
    let project = Project::new();
    let server = Serving::start(&project, "");
    let rows: Vec<_> =
        (0..4).map(|at| json!({ "case_id": format!("c{at}"), "pass": at < 1 })).collect();
    let first = server.post("/v1/trials?name=old", json!(rows)).is(200).json();
    assert_eq!(
        (&first["status"], &first["experiments"][0]["summary"]["passes"]),
        (&json!("added"), &json!(1))
    );
    let csv = "case_id,pass\nc0,1\nc1,1\nc2,1\nc3,0\n";
    std::thread::scope(|threads| {
        for _ in 0..3 {
            threads.spawn(|| server.post("/v1/trials?name=new", csv).is(200));
        }
    });
    let again =
        Serving::start(&project, "").post("/v1/trials?name=old", json!(rows)).is(200).json();
    assert_eq!(
        (&again["status"], &again["experiments"]),
        (&json!("unchanged"), &first["experiments"])
    );
    assert_eq!(project.json("exp list", 0)["experiments"].as_array().unwrap().len(), 2);
    assert_eq!(project.json("compare old new", 0)["comparison"]["delta"]["value"], 0.5);

    let before = project.store();
    let bad = server
        .post("/v1/trials", "case_id,pass\nc0,maybe\n")
        .is(400)
        .says("the table")
        .says("maybe");
    assert!(!bad.body.contains("tmp"), "{bad:?}");
    server.post("/v1/trials?nmae=x", csv).is(400).says("nmae");
    server.post("/v1/trials?commit=main", csv).is(400).says("whole hash");
    server.send("POST /v1/trials", &[], b"PAR1").is(400).says("send JSON");
    assert_eq!(project.store(), before);
}

#[test]
fn scores_follow_their_configs_and_may_be_about_spans_just_sent() {
    let project = Project::new().with_variable("SHOP_TOKEN", "open-sesame-42");
    let server = Serving::start(&project, "");
    let config = json!({ "name": "stars", "type": "numeric", "min": 1, "max": 5 });
    server.post("/v1/score-configs", config).is(200);
    assert_eq!(server.get("/v1/score-configs").is(200).json(), project.json("score configs", 0));

    let stars = |value: i32| json!({ "target": "chat-1", "name": "stars", "value": value, "comment": "open-sesame-42" });
    server.post("/v1/scores", stars(4)).is(404).says("session not found");
    server.export(&talkative(1, "chat-1"));
    server.post("/v1/scores", stars(6)).is(400).says("above the maximum of 5");
    for (value, status) in [(4, "added"), (4, "unchanged"), (5, "replaced")] {
        assert_eq!(server.post("/v1/scores", stars(value)).is(200).json()["status"], status);
    }
    let mut fine = json!({ "target": "case:c1", "name": "fine", "value": true });
    server.post("/v1/scores", &fine).is(200);
    fine["value"] = 3.into();
    server.post("/v1/scores", &fine).is(409);
    server.post("/v1/scores", json!({ "target": "case:c1", "name": "fine" })).is(400).says("value");

    let listed = server.get("/v1/scores?session=chat&since=1h&limit=5").is(200).json();
    assert_eq!(listed, project.json("score list --name stars", 0));
    let score = &listed["scores"][0];
    assert_eq!(
        json!([score["value"], score["source"], score["comment"]]),
        json!([5.0, "api", "[redacted:env]"])
    );
}
