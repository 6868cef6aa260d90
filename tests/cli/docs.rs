//! Keeps the manual whole: its links, its table of contents and its command reference.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use regex::Regex;

use crate::support::{Project, repository};

const REFERENCE: &str = "\
# Commands

This is each command's `--help`. `UPDATE_DOCS=1 cargo test --test cli docs` writes the page.
";

fn pages(folder: &str) -> impl Iterator<Item = PathBuf> {
    let paths = fs::read_dir(repository().join(folder)).unwrap().map(|it| it.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md"))
}

/// A page without its blocks of code.
fn prose(page: &PathBuf) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

fn anchors(page: &PathBuf) -> Vec<String> {
    let anchor = |heading: &str| {
        let kept = |c: &char| c.is_alphanumeric() || " -_".contains(*c);
        heading.trim().to_lowercase().chars().filter(kept).collect::<String>().replace(' ', "-")
    };
    prose(page)
        .lines()
        .filter(|line| line.starts_with('#'))
        .map(|line| anchor(line.trim_start_matches('#')))
        .collect()
}

#[test]
fn every_link_leads_somewhere_and_every_page_is_in_the_book() {
    let link = Regex::new(r"\]\(([^)#:]*)(?:#([^)]*))?\)").unwrap();
    let contents = fs::read_to_string(repository().join("book/SUMMARY.md")).unwrap();
    let mut faults = Vec::new();
    for page in ["", "docs", "notebooks-md"].into_iter().flat_map(pages) {
        let name = page.strip_prefix(repository()).unwrap().display();
        if !contents.contains(&format!("({name})")) {
            faults.push(format!("{name} is not in book/SUMMARY.md"));
        }
        for found in link.captures_iter(&prose(&page)) {
            let target =
                if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has = |anchor: regex::Match<'_>| anchors(&target).contains(&anchor.as_str().into());
            if !target.exists() || !found.get(2).is_none_or(has) {
                faults.push(format!("{name} has a dead link {}", &found[0]));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

/// The commands that a page of help lists.
fn listed(help: &str) -> Vec<String> {
    let entry = Regex::new(r"(?m)^  ([a-z][a-z-]*) +[A-Z]").unwrap();
    let names = entry.captures_iter(help).map(|found| found[1].to_owned());
    names.filter(|name| name != "help").collect()
}

fn describe(command: &str, project: &Project, page: &mut String) {
    let help = project.run(&format!("{command} --help")).exits(0).stdout;
    let level = if command.split_whitespace().count() > 1 { "###" } else { "##" };
    let lines: Vec<_> = help.lines().map(str::trim_end).collect();
    *page += &format!("\n{level} trialgate{command}\n\n```text\n{}\n```\n", lines.join("\n"));
    let about = lines[0].split_whitespace().take(5).collect::<Vec<_>>().join(" ");
    assert!(
        command.is_empty() || page.matches(&about).count() > 1,
        "{command} is listed otherwise"
    );
    listed(&help).iter().for_each(|name| describe(&format!("{command} {name}"), project, page));
}

#[test]
fn the_command_reference_is_what_help_prints() {
    let (mut page, path) = (REFERENCE.to_owned(), repository().join("docs/commands.md"));
    describe("", &Project::new(), &mut page);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == page, "run this test with UPDATE_DOCS=1");
}

#[test]
fn the_front_page_of_help_lists_every_command() {
    let project = Project::new();
    let script = project.run("completions fish").exits(0).stdout;
    let entry = Regex::new(r#"needs_command" -f -a "([a-z-]+)""#).unwrap();
    let all: BTreeSet<_> = entry.captures_iter(&script).map(|it| it[1].to_owned()).collect();
    let shown = listed(&project.run("--help").exits(0).stdout);
    assert_eq!(shown[0], "compare");
    assert_eq!(all, shown.into_iter().chain(["help", "mcp-tap"].map(Into::into)).collect());
}
