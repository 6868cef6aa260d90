//! Codex's patch format.

/// What a patch does to one file.
pub struct Section<'a> {
    /// `Add`, `Update` or `Delete`.
    pub verb: &'a str,
    pub path: &'a str,
    pub moved_to: Option<&'a str>,
    lines: Vec<&'a str>,
}

pub fn sections(patch: &str) -> Vec<Section<'_>> {
    let mut sections = Vec::<Section>::new();
    for line in patch.lines().take_while(|line| !line.starts_with("*** End Patch")) {
        let header = line.strip_prefix("*** ");
        match (header.and_then(|it| it.split_once(" File: ")), sections.last_mut()) {
            (Some((verb, path)), _) => {
                sections.push(Section { verb, path, moved_to: None, lines: Vec::new() });
            }
            (None, Some(last)) => match header {
                Some(header) => last.moved_to = header.strip_prefix("Move to: ").or(last.moved_to),
                None => last.lines.push(line),
            },
            (None, None) => {}
        }
    }
    sections
}

impl Section<'_> {
    /// `text` after the hunks; `None` if one does not fit.
    pub fn apply(&self, text: &str) -> Option<String> {
        let (old, mut new, mut at): (Vec<_>, _, _) = (text.lines().collect(), Vec::new(), 0);
        for hunk in self.lines.chunk_by(|_, next| !next.starts_with("@@")) {
            let anchor = hunk[0].strip_prefix("@@").map(str::trim);
            let body = &hunk[usize::from(anchor.is_some())..];
            let side = |other: char| {
                let lines = body.iter().filter(move |line| !line.starts_with(other));
                lines.map(|line| line.get(1..).unwrap_or_default())
            };
            let is_anchor =
                |line: &&str| anchor.is_some_and(|it| !it.is_empty() && line.trim() == it);
            let from = at + old[at..].iter().position(is_anchor).unwrap_or(0);
            let before: Vec<_> = side('+').map(str::trim_end).collect();
            let fits =
                |lines: &[&str]| lines.iter().map(|it| it.trim_end()).eq(before.iter().copied());
            let start = match before.len() {
                0 if body.is_empty() => from,
                0 => old.len(),
                length => from + old[from..].windows(length).position(fits)?,
            };
            new.extend(old[at..start].iter().copied().chain(side('-')));
            at = start + before.len();
        }
        let ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
        Some(new.iter().chain(&old[at..]).flat_map(|line| [*line, ending]).collect())
    }
}
