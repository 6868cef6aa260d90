//! `eval new --statement ledger`.

use super::drafting::{new, shop, solves};
use super::*;
use crate::support::server::{Reply, Request, Server};

/// A conversation with an approval that adds a change, a refusal, thanks and a plan.
fn talks(start: Transcript) -> Transcript {
    let talked = (start.reply("Shall I use a rate of 20%?").prompt("Yes, but round down."))
        .reply("I suggest a new currency type.")
        .prompt("No, keep integers.")
        .tool("ExitPlanMode", json!({ "plan": "Change with_tax only." }), "Approved", true);
    solves(talked).reply("It works now.").prompt("OK, thanks!")
}

#[test]
fn a_ledger_has_each_turn_and_approved_proposal_in_order_and_shows_no_id() {
    let shop = shop();
    let id = shop.add(1, talks);
    let expected = "Do all of the following. Where two conflict, the later one holds.\n\n- Add tax.\n\
        - Proposed, and agreed to: Shall I use a rate of 20%?\n- round down.\n- No, keep integers.\n\
        - Agreed plan: Change with_tax only.\n";
    assert_eq!(new(&shop, "--statement ledger")["instruction"], expected);
    let spec = json!(shop.project.read("t/task.toml").parse::<toml::Table>().unwrap());
    let events = shop.project.json(&format!("show {id}"), 0)["events"].take();
    let said = |cite: &Value| {
        events.as_array().unwrap().iter().find(|it| it["id"] == *cite).unwrap()["payload"]["text"]
            .clone()
    };
    let cites = spec["meta"]["obligations"][1]["cites"].as_array().unwrap();
    assert_eq!(
        cites.iter().map(said).collect::<Value>(),
        json!(["Shall I use a rate of 20%?", "Yes, but round down."])
    );
}

/// The event of the message that starts so, in the conversation that the judge was sent.
fn event(request: &Request, start: &str) -> Value {
    let sent: Value =
        serde_json::from_str(request.body["messages"][1]["content"].as_str().unwrap()).unwrap();
    let mut said = sent["conversation"].as_array().unwrap().iter();
    said.find(|it| it["text"].as_str().unwrap().starts_with(start)).unwrap()["event"].clone()
}

fn judged_by(server: &Server) -> String {
    let spec = json!({ "provider": "openai", "model": "stand-in", "base_url": server.url });
    format!("--statement ledger --judge '{spec}'")
}

#[test]
fn a_judge_s_ledger_is_checked_and_each_problem_goes_back_to_it() {
    let shop = shop();
    shop.add(1, talks);
    let server = Server::start(|request| {
        let (asked, refused) = (event(request, "Add tax"), event(request, "I suggest"));
        let obligations = match request.number {
            0 => json!([
                { "id": "a", "text": "Add a currency type.", "cites": [refused] },
                { "id": "a", "text": format!("See {asked}."), "cites": ["e404"] },
                { "id": "b", "text": "Round.", "cites": [], "superseded_by": "z" },
            ]),
            1 => json!([{ "id": "a", "text": "Write echo $(($1 * 6 / 5)).", "cites": [asked] }]),
            _ => json!([
                { "id": "a", "text": "Add some tax.", "cites": [asked], "superseded_by": "b" },
                { "id": "b", "text": "Add 20%, rounded down.", "cites": [event(request, "Shall"), event(request, "Yes")] },
            ]),
        };
        Reply::chat(&format!("Here: {}", json!({ "obligations": obligations })))
    });
    let task = new(&shop, &judged_by(&server));
    assert!(
        task["instruction"].as_str().unwrap().ends_with("\n\n- Add 20%, rounded down.\n"),
        "{task}"
    );
    let requests = server.requests();
    for problem in [
        "did not approve",
        "id of two",
        "no event of",
        "event's id in its text",
        "cites no event",
        "superseded_by",
    ] {
        assert!(requests[1].prompt().contains(problem), "{problem}: {}", requests[1].prompt());
    }
    assert!(requests[2].prompt().contains("give away 100%"), "{}", requests[2].prompt());
}

#[test]
fn three_bad_replies_store_nothing() {
    let shop = shop();
    shop.add(1, talks);
    let server = Server::start(|_| Reply::chat("I would rather not."));
    shop.run(&format!("eval new latest {}", judged_by(&server)))
        .exits(3)
        .says(&["3 unusable ledgers"]);
    assert_eq!((server.count(), &shop.project.json("eval list", 0)["tasks"]), (3, &json!([])));
    shop.run("eval new latest --judge openai/any").exits(2).says(&["--statement ledger"]);
}
