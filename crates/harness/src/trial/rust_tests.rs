//! The tests that Rust keeps in its source files.

use crate::pattern;

/// A source file's text without its top-level test items, and those items.
///
/// It goes by rustfmt's layout: such an item's attribute and its closing brace start their lines.
pub(super) fn split(source: &str) -> (String, String) {
    let lines: Vec<_> = source.split_inclusive('\n').collect();
    let (mut code, mut tests, mut at) = (String::new(), String::new(), 0);
    while at < lines.len() {
        let attributes = lines[at..].iter().take_while(|line| line.starts_with("#[")).count();
        let marks = pattern!(r"^#\[(cfg\((all\()?test\b|([\w:]+::)?test\b)");
        let is_test = lines[at..at + attributes].iter().any(|line| marks.is_match(line));
        let length = if is_test { item_length(&lines[at..]) } else { attributes.max(1) };
        (if is_test { &mut tests } else { &mut code })
            .extend(lines[at..at + length].iter().copied());
        at += length;
    }
    (code, tests)
}

/// How many of `lines` the first item takes.
fn item_length(lines: &[&str]) -> usize {
    // A string of several lines may hold a brace at the start of one.
    let mut closer: Option<String> = None;
    let last = lines.iter().position(|line| {
        let was_in_string = closer.is_some();
        closer = open_string(line, closer.take());
        let is_outermost = !was_in_string && !line.starts_with(char::is_whitespace);
        is_outermost && closer.is_none() && pattern!(r"[};]\s*(//.*)?\s*$").is_match(line)
    });
    last.map_or(lines.len(), |last| last + 1)
}

/// What would end the string that is open after `line`, given the one that was open before it.
fn open_string(mut line: &str, mut closer: Option<String>) -> Option<String> {
    loop {
        if let Some(open) = closer.take() {
            let end = match open.strip_prefix('r') {
                Some(raw) => line.find(raw).map(|at| at + raw.len()),
                None => pattern!(r#"^(?s:\\.|[^"\\])*""#).find(line).map(|it| it.end()),
            };
            let Some(end) = end else { return Some(open) };
            line = &line[end..];
        }
        let token = pattern!(r##"//|'(\\.|[^'\\])'|\b[bc]?r#*"|""##).find(line)?;
        match token.as_str().trim_start_matches(['b', 'c']) {
            "//" => return None,
            "\"" => closer = Some("\"".into()),
            raw if raw.starts_with('r') => closer = Some(format!("r\"{}", &raw[1..raw.len() - 1])),
            _ => {}
        }
        line = &line[token.end()..];
    }
}

/// `new` with the tests of `old` in place of its own; `None` if there is nothing to put back.
pub(super) fn restored(old: &str, new: &str) -> Option<String> {
    let ((_, old_tests), (code, new_tests)) = (split(old), split(new));
    let needs_them = !old_tests.is_empty() && old_tests.trim_end() != new_tests.trim_end();
    // A module that has only another attribute would otherwise be defined twice.
    let mut modules = pattern!(r"(?m)^(pub(\(\w+\))? )?mod \w+").find_iter(&old_tests);
    match modules.find_map(|module| code.find(&format!("\n{} {{", module.as_str()))) {
        _ if !needs_them => None,
        Some(at) => {
            let rest: Vec<_> = code[at + 1..].split_inclusive('\n').collect();
            let after = rest[item_length(&rest)..].concat();
            let mut before: Vec<_> = code[..at].lines().collect();
            while before.pop_if(|line| line.starts_with("#[")).is_some() {}
            Some(format!("{}\n{old_tests}\n{after}", before.join("\n")))
        }
        None => Some(format!("{code}\n{old_tests}")),
    }
}

/// The modules that `source` loads from other files, each with the attributes that decide whether
/// and from where.
pub(super) fn modules(source: &str) -> Vec<(String, String)> {
    let declaration = pattern!(
        r"(?m)^((?:[ \t]*(?:#\[.*\]|//.*)?\r?\n)*)[ \t]*((?:#\[.*\] *)*)(?:pub(?:\(.*\))? )?mod (\w+);"
    );
    let source = pattern!(r"(?s)(^|\s)/\*.*?\*/").replace_all(source, "");
    let module = |found: regex::Captures| {
        let before = format!("{}{}", &found[1], &found[2]);
        let conditions = pattern!(r"#\[(cfg|path)\b[^\]]*\]").find_iter(&before);
        (found[3].to_owned(), conditions.map(|it| it.as_str()).collect())
    };
    declaration.captures_iter(&source).map(module).collect()
}

/// Where the file of the module `name` may be, if the file at `path` declares it.
pub(super) fn module_files(path: &str, name: &str) -> Vec<String> {
    let folder = &path[..path.rfind('/').map_or(0, |at| at + 1)];
    let below = format!("{}/", path.trim_end_matches(".rs"));
    let files = |folder: &str| [format!("{folder}{name}.rs"), format!("{folder}{name}/mod.rs")];
    [files(&below), files(folder)].concat()
}

/// How many attributes in `source` keep code from ever being compiled, or a whole file from being
/// tested.
pub(super) fn off_switches(source: &str) -> usize {
    let switch = pattern!(
        r"(?m)^\s*(#!\[cfg\(.*not\((any\()?(doc)?test\b|#!?\[cfg\((any\(\)|false|FALSE)\))"
    );
    switch.find_iter(source).count()
}

/// The test items inside the other items of `source`, without their indent.
pub(super) fn nested(source: &str) -> String {
    let code = split(source).0;
    let (lines, mut tests, mut at): (Vec<_>, _, _) =
        (code.split_inclusive('\n').collect(), String::new(), 0);
    while let Some(line) = lines.get(at) {
        let Some(found) = pattern!(r"^([ \t]+)#\[([\w:]+::)?test\b").captures(line) else {
            at += 1;
            continue;
        };
        let indent = &found[1];
        let is_beside = |line: &&&str| line.starts_with(indent) || line.trim().is_empty();
        let block = lines[at..].iter().take_while(is_beside);
        let block: Vec<_> = block.map(|line| line.strip_prefix(indent).unwrap_or(line)).collect();
        tests += &split(&block.concat()).1;
        at += block.len();
    }
    tests
}
