//! `improve fix`.

use super::*;

const LINE: &str =
    "- After changing code, run `pytest -q` and report the result before you finish.";

fn shop() -> Shop {
    let shop = Shop::new();
    shop.add(1, clean);
    shop.add(2, unverified);
    shop
}

#[test]
fn a_fix_appends_one_line_with_the_file_s_endings_once_and_commits_nothing() {
    let shop = shop();
    let head = shop.sh("git rev-parse HEAD");
    for (before, lead, ending) in
        [("# Shop\n", "", "\n"), ("# Shop\r\n\r\nBe brief.", "\r\n", "\r\n"), ("", "", "\n")]
    {
        shop.project.write("shop/AGENTS.md", before);
        let planned = shop.improve("fix 1 --dry-run", 0);
        assert_eq!(planned["fix"]["appended"], format!("{lead}{LINE}{ending}"));
        assert_eq!(shop.project.read("shop/AGENTS.md"), before);
        shop.run("improve fix 1 --fresh").exits(0).says(&[LINE, "improve check"]);
        shop.run("improve fix flag:no-verification --fresh")
            .exits(0)
            .says(&["reword it or move it up"]);
        assert_eq!(shop.project.read("shop/AGENTS.md"), format!("{before}{lead}{LINE}{ending}"));
    }
    assert_eq!(
        shop.sh("git rev-parse HEAD; git status --porcelain"),
        format!("{head}\n?? AGENTS.md")
    );
}

#[test]
fn the_line_goes_to_the_file_that_the_agent_reads() {
    let shop = shop();
    let with_line = |files: &str, flags: &str| {
        shop.sh(&format!("rm -f *.md; {files}"));
        shop.improve(&format!("fix 1 {flags}"), 0);
        shop.sh("grep -rl 'After changing' . --include='*.md'")
    };
    assert_eq!(with_line("true", ""), "./CLAUDE.md");
    assert_eq!(with_line("touch AGENTS.md CLAUDE.md", ""), "./CLAUDE.md");
    assert_eq!(with_line("touch AGENTS.md; ln -s AGENTS.md CLAUDE.md", ""), "./AGENTS.md");
    assert_eq!(with_line("touch AGENTS.md", "--target .claude/rules/a.md"), "./.claude/rules/a.md");
}

#[test]
fn an_unknown_issue_or_an_unusable_file_changes_nothing() {
    let shop = shop();
    shop.run("improve fix 2 --fresh").exits(2).says(&["1 issue"]);
    shop.run("improve fix flag:no-verifcation --fresh").exits(2).says(&["flag:no-verification"]);
    shop.run("improve fix 1 --fresh --target .").exits(2).says(&["cannot read"]);
    assert_eq!(shop.sh("git status --porcelain"), "");
    shop.project.write("shop/CLAUDE.md", b"\xff\xfea\0");
    shop.run("improve fix 1 --fresh").exits(2).says(&["not UTF-8"]);
}
