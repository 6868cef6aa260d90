//! Report files, the CI action, completions and the schema of specs.

mod action;
mod files;
mod schema;
mod text;

use std::collections::BTreeMap;

use quick_xml::events::Event;

use crate::support::Project;

const ALL: &str = "--report r.html --report r.md --report r.xml";

/// How many elements of each name a well-formed XML document has.
fn elements(xml: &str) -> BTreeMap<String, usize> {
    let (mut reader, mut counts) = (quick_xml::Reader::from_str(xml), BTreeMap::new());
    loop {
        match reader.read_event().unwrap() {
            Event::Start(tag) | Event::Empty(tag) => {
                assert!(tag.attributes().all(|attribute| attribute.is_ok()));
                *counts.entry(tag.name().as_ref().to_owned()).or_default() += 1;
            }
            Event::Eof => return counts,
            _ => {}
        }
    }
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    parts.iter().fold(text, |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("no `{part}` in its place in:\n{text}")).1
    });
}

#[test]
fn completions_know_the_commands_and_flags() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        Project::new().run(&format!("completions {shell}")).exits(0).says(&["compare", "margin"]);
    }
    let typed = "source <(trialgate completions bash); COMP_WORDS=(trialgate compare --rep); \
        COMP_CWORD=2; _trialgate trialgate --rep compare; echo $COMPREPLY";
    let completed = Project::new().shell(&format!("bash -c '{typed}'")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&completed.stdout), "--report\n");
}
