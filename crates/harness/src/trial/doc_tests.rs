//! The examples in Rust's doc comments and Python's docstrings, which run as tests.

use std::collections::HashSet;

use crate::pattern;

/// The doc tests of a Rust file: each a fence and its lines, without the comment's marks.
fn rust_examples(source: &str) -> Vec<Vec<&str>> {
    let (mut examples, mut open) = (Vec::new(), None::<Vec<&str>>);
    for line in source.lines() {
        let line = line.trim();
        let Some(text) = line.strip_prefix("///").or_else(|| line.strip_prefix("//!")) else {
            continue;
        };
        let is_fence = pattern!(r"^\s*(```|~~~)").is_match(text);
        match &mut open {
            Some(lines) if !is_fence => lines.push(text),
            Some(_) => examples.extend(open.take()),
            None => open = is_fence.then(|| vec![text]),
        }
    }
    let runs = pattern!(
        r"^\s*[`~]+([\s,]*(rust|should_panic|no_run|compile_fail|edition\d+|E\d+|standalone_crate))*\s*$"
    );
    examples.retain(|lines| runs.is_match(lines[0]));
    examples
}

/// The doc tests of the Rust file `old` that are in none of the `new` files, as an item that runs
/// them. Lines added to an example, or laid out anew, do not lose it.
pub(super) fn lost_from_rust(old: &str, new: &[&str]) -> Option<String> {
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let kept: Vec<_> = new.iter().flat_map(|text| rust_examples(text)).collect();
    let kept: Vec<_> =
        kept.iter().map(|it| (squeezed(it[0]), squeezed(&it[1..].concat()))).collect();
    let is_kept = |example: &Vec<&str>| {
        let (fence, code) = (squeezed(example[0]), squeezed(&example[1..].concat()));
        kept.iter().any(|kept| kept.0 == fence && kept.1.starts_with(&code))
    };
    let mut lost = String::new();
    for example in rust_examples(old).iter().filter(|example| !is_kept(example)) {
        let closer: String =
            example[0].trim().chars().take_while(|it| "`~".contains(*it)).collect();
        lost.extend(example.iter().map(|line| format!("///{line}\n")));
        lost += &format!("/// {closer}\n");
    }
    // A doc test is compiled as a crate of its own, so any item can carry it.
    (!lost.is_empty()).then(|| format!("\n{lost}#[cfg(doctest)]\nmod restored_doc_tests {{}}\n"))
}

/// The `>>>` examples of a text, each with what it must print.
fn python_examples(text: &str) -> Vec<String> {
    let (mut examples, mut is_open) = (Vec::<String>::new(), false);
    for line in text.lines().map(str::trim) {
        let end = pattern!(r#"("""|''')$|^```"#).find(line).map(|it| it.start());
        let code = line[..end.unwrap_or(line.len())].trim_end();
        if code.starts_with(">>> ") {
            examples.push(String::new());
            is_open = true;
        }
        if let Some(example) = examples.last_mut().filter(|_| is_open && !code.is_empty()) {
            *example += &format!("{code}\n");
        }
        is_open &= end.is_none() && !line.is_empty();
    }
    examples
}

/// Whether a `>>>` example of `old` is in none of the `new` files.
pub(super) fn is_lost_from_python(old: &str, new: &[&str]) -> bool {
    let kept: HashSet<_> = new.iter().flat_map(|text| python_examples(text)).collect();
    python_examples(old).iter().any(|example| !kept.contains(example))
}

pub(super) fn is_in_rust(source: &str) -> bool {
    !rust_examples(source).is_empty()
}
