//! Edits that are done again in memory.

use serde_json::json;
use trialgate_trace::Replay;

use crate::script::{Script, start};

/// Each touched file as `path=text`, then each unknown one as `path?`.
fn replayed(script: Script) -> Vec<String> {
    let original = |path: &str| match path {
        "a.py" | "old.py" => Some("x = 1\ny = 1\n".to_owned()),
        "dos.py" => Some("x\r\ny\r\n".to_owned()),
        _ => None,
    };
    let trace = script.trace();
    let mut replay = Replay::new(&trace.session, &original);
    trace.steps().iter().for_each(|step| replay.apply(step));
    let files = replay.files.iter();
    let files = files.map(|(path, text)| format!("{path}={}", text.as_deref().unwrap_or("gone")));
    files.chain(replay.unknown.iter().map(|path| format!("{path}?"))).collect()
}

#[test]
fn edit_tools_are_done_again_and_only_inside_the_repository() {
    let failed = json!({ "file_path": "a.py", "old_string": "y", "new_string": "z" });
    let script = start()
        .edits("/srv/app/a.py", "x = 1", "x = 2")
        .tool("Edit", failed, "<tool_use_error>File has not been read yet.</tool_use_error>", false)
        .edits("/srv/app/dos.py", "x\ny", "y\nx")
        .writes("/srv/app/b/c.py", "new\n")
        .writes("/srv/application/d.py", "")
        .writes("/srv/app/../d.py", "")
        .writes("/srv/app/.git/config", "");
    assert_eq!(replayed(script), ["a.py=x = 2\ny = 1\n", "b/c.py=new\n", "dos.py=y\r\nx\r\n"]);
}

#[test]
fn a_codex_patch_adds_updates_moves_and_deletes() {
    let patch = "*** Begin Patch\n*** Add File: n.py\n+one\n*** Update File: a.py\n*** Move to: b.py\n\
        @@\n x = 1\n-y = 1\n+y = 2\n*** Delete File: old.py\n*** End Patch";
    let script = start().tool("apply_patch", json!({ "input": patch }), "Success", true);
    assert_eq!(replayed(script), ["a.py=gone", "b.py=x = 1\ny = 2\n", "n.py=one\n", "old.py=gone"]);
}

#[test]
fn plain_shell_edits_are_done_again_and_the_rest_are_unknown() {
    let script = start()
        .runs("sed -i 's/x = 1/x = 3/' a.py && echo z >> a.py && rm old.py && ./gen > run.log")
        .runs("cd web && cat > app.js <<'EOF'\nrun()\nEOF")
        .runs("cd /srv/app && ./gen > made.py");
    assert_eq!(
        replayed(script),
        ["a.py=x = 3\ny = 1\nz\n", "old.py=gone", "web/app.js=run()\n", "made.py?"]
    );
    assert_eq!(replayed(start().runs("sed -i 's/1/2/' a.py")), ["a.py?"]);
    assert_eq!(replayed(start().edits("a.py", "absent", "2")), ["a.py?"]);
}
