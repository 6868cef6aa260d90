//! The grid of cases. Radio buttons filter it, through the style sheet alone.

use trialgate_experiments::analysis::{Casebook, Entry, Standing};

use super::class;
use crate::Tone;
use crate::document::{escaped, letters, result_of};

/// A group's cases past the first so many are folded, which spares a browser laying them out.
const UNFOLDED: usize = 200;

/// `number` tells it from the page's other casebooks. `room` is the most cases to list.
pub(super) fn draw(book: &Casebook, number: usize, room: usize) -> String {
    let button = |label: &str, count: usize, state: &str| {
        format!(
            r#"<label><input type="radio" name="show-{number}" {state}> {label} <b>{count}</b></label>"#
        )
    };
    let unit = book.unit;
    let title = unit.as_str()[..1].to_uppercase() + &unit.as_str()[1..];
    let mut buttons = button("all", book.cases.len(), r#"class="all" checked"#);
    let (mut filters, mut groups, mut left) = (String::new(), String::new(), room);
    for group in book.groups() {
        let (standing, shown) = (group[0].standing, &group[..group.len().min(left)]);
        left -= shown.len();
        let key = format!("{}-{number}", standing.as_str().replace(' ', "-"));
        buttons += &button(standing.as_str(), group.len(), &format!(r#"id="show-{key}""#));
        filters += &format!("fieldset:has(#show-{key}:checked)~.group:not(#{key}){{display:none}}");
        groups += &format!(
            "<div class=\"group\" id=\"{key}\"><h3 class=\"{}\">{standing} <b>{}</b></h3>\n",
            class(tone(standing)),
            group.len()
        );
        for (chunk, before) in shown.chunks(UNFOLDED).zip((0..).step_by(UNFOLDED)) {
            let rows: String = chunk.iter().map(|entry| row(entry, book)).collect();
            let (first, last) = (before + 1, before + chunk.len());
            groups += &match before {
                0 => rows,
                _ => format!("<details><summary>{first} to {last}</summary>\n{rows}</details>\n"),
            };
        }
        if shown.len() < group.len() {
            groups += &format!(
                "<p>{} more are not listed, as there is room for {room} {unit}s. `trialgate exp export` has them all.</p>\n",
                group.len() - shown.len()
            );
        }
        groups += "</div>\n";
    }
    let runs = letters(book).iter().zip(&book.runs);
    let runs: String =
        runs.map(|(letter, name)| format!("<span>{letter}{}</span>", escaped(name))).collect();
    let notes = escaped(&notes(book).join(" "));
    format!(
        r#"<section class="cases sides-{}" id="cases-{number}"><h2>{title}s</h2>
<style>{filters}</style>
<p class="note">{notes}</p>
<fieldset><legend>Show</legend>{buttons}</fieldset>
<div class="row names"><span>{unit}</span>{runs}</div>
{groups}</section>
"#,
        book.runs.len()
    )
}

fn notes(book: &Casebook) -> Vec<String> {
    let unit = book.unit;
    let mut sides = book.cases.iter().flat_map(|entry| &entry.sides).flatten();
    let has_repeats = sides.any(|side| side.trials > 1);
    let own = match book.cases.iter().any(|entry| entry.excerpts.is_some()) {
        true if has_repeats => {
            Some(format!("Of a {unit}'s trials, the one nearest its mean is shown."))
        }
        false if book.notes.is_empty() => Some("These results hold no outputs.".into()),
        _ => None,
    };
    let search = format!("To search the {unit}s, use your browser's Find.");
    own.into_iter().chain(book.notes.iter().cloned()).chain([search]).collect()
}

fn tone(standing: Standing) -> Tone {
    match standing {
        Standing::Broken | Standing::Worse => Tone::Bad,
        Standing::Fixed | Standing::Better => Tone::Good,
        Standing::Unknown | Standing::Unpaired => Tone::Doubtful,
        _ => Tone::Plain,
    }
}

fn row(entry: &Entry, book: &Casebook) -> String {
    // A parser drops the line break after `<pre>`, so the text keeps any of its own.
    let text = |class: &str, text: &Option<String>| {
        text.as_ref().map(|text| format!("<pre class=\"{class}\">\n{}</pre>", escaped(text)))
    };
    let texts = entry.excerpts.as_deref();
    let asked =
        texts.iter().flat_map(|it| [text("input", &it.input), text("expected", &it.expected)]);
    let asked: String = asked.flatten().collect();
    let mut html = format!("<div class=\"row\"><div><b>{}</b>{asked}</div>", escaped(&entry.id));
    for (at, (letter, &side)) in letters(book).iter().zip(&entry.sides).enumerate() {
        let (tone, result) = result_of(side, book);
        let reply = texts.iter().map(|it| &it.replies[at]);
        let reply = reply.flat_map(|it| [text("output", &it.output), text("why", &it.complaint)]);
        html += &format!(
            "<div><span class=\"{}\">{letter}{}</span>{}</div>",
            class(tone),
            escaped(&result),
            reply.flatten().collect::<String>()
        );
    }
    html + "</div>\n"
}
