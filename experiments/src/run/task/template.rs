//! Templates in prompts and arguments. A case's text is only ever a value in one, never code.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Serde, ValueKind};
use minijinja::{AutoEscape, Environment, ErrorKind, UndefinedBehavior, Value, context};
use trialgate_records::{Case, Error, Fault, FaultKind, Result, shorten, text_of};

use super::Call;

const NAME: &str = "template";

pub(super) enum Template {
    Literal(String),
    /// Just `{{input}}`, which fits every case.
    Input,
    Jinja(Box<Environment<'static>>),
}

impl Template {
    /// Text is a template if it has `{{name` or `{%` in it, so JSON and Go's `{{.Id}}` stay as they are.
    pub fn new(text: &str) -> Result<Self> {
        let starts_name =
            |after: &str| after.trim_start_matches([' ', '-']).starts_with(char::is_alphabetic);
        if !["{{", "{% ", "{%-"].iter().any(|mark| text.split(mark).skip(1).any(starts_name)) {
            return Ok(Self::Literal(text.into()));
        }
        if text.replace(' ', "") == "{{input}}" && text.trim() == text {
            return Ok(Self::Input);
        }
        let bad = |cause| {
            Error::spec(explain(&cause))
                .help("put text that is not a template between `{% raw %}` and `{% endraw %}`")
        };
        let mut environment = Environment::new();
        // `{#` is common in code and Markdown, so it does not start a comment here.
        let syntax = SyntaxConfig::builder()
            .keep_trailing_newline(true)
            .comment_delimiters("{#\0", "\0#}")
            .build();
        environment.set_syntax(syntax.map_err(bad)?);
        environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_formatter(|out, _, value| {
            let json = || serde_json::to_string(value).unwrap_or_default();
            match value.kind() {
                ValueKind::Undefined => Err(ErrorKind::UndefinedError.into()),
                _ => Ok(out.write_str(&value.as_str().map_or_else(json, Into::into))?),
            }
        });
        environment.add_template_owned(NAME, text.to_owned()).map_err(bad)?;
        Ok(Self::Jinja(Box::new(environment)))
    }

    pub fn render(&self, call: Call<'_>) -> Result<String, Fault> {
        let environment = match self {
            Self::Literal(text) => return Ok(text.clone()),
            Self::Input => return Ok(text_of(call.input).into()),
            Self::Jinja(environment) => environment,
        };
        let (input, metadata) = (Value::from(Serde(call.input)), Value::from(Serde(call.metadata)));
        let values = context! { input, metadata, case_id => call.case_id, trial => call.trial };
        let rendered = environment.get_template(NAME).and_then(|template| template.render(values));
        rendered.map_err(|cause| Fault::new(FaultKind::Setup, explain(&cause)))
    }

    /// Checks that every one of `templates` can be filled in from every case.
    pub fn check<'a>(
        templates: impl IntoIterator<Item = &'a Self>,
        cases: &mut dyn Iterator<Item = Case>,
    ) -> Result<()> {
        let templates: Vec<_> =
            templates.into_iter().filter(|template| matches!(template, Self::Jinja(_))).collect();
        for case in cases.take_while(|_| !templates.is_empty()) {
            if let Some(fault) =
                templates.iter().find_map(|template| template.render(Call::new(&case, 0, "")).err())
            {
                let keys = |name, fields: &serde_json::Map<_, _>| {
                    fields.keys().map(|key| format!("{name}.{key}")).collect::<Vec<_>>()
                };
                let inputs =
                    case.input.as_object().map(|fields| keys("input", fields)).unwrap_or_default();
                let known = [
                    vec!["input".into()],
                    inputs,
                    keys("metadata", &case.metadata),
                    vec!["case_id".into(), "trial".into()],
                ];
                return Err(Error::spec(format!("case `{}`: {fault}", case.id))
                    .help(format!("this case has: {}", known.concat().join(", "))));
            }
        }
        Ok(())
    }
}

fn explain(cause: &minijinja::Error) -> String {
    let part =
        cause.template_source().zip(cause.range()).and_then(|(source, range)| source.get(range));
    match (cause.kind(), part) {
        (ErrorKind::UndefinedError, Some(part)) => format!("the template's `{part}` has no value"),
        (ErrorKind::UndefinedError, None) => {
            let line = cause.template_source().and_then(|all| all.lines().nth(cause.line()? - 1));
            format!("a name in the template has no value: `{}`", shorten(line.unwrap_or("?"), 200))
        }
        _ => format!(
            "the template fails on its line {}: {}",
            cause.line().unwrap_or(1),
            cause.detail().map_or(cause.kind().to_string(), Into::into)
        ),
    }
}
