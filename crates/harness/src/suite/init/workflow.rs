//! A GitHub Actions workflow that runs a suite.

use super::Content;
use crate::suite::SuiteType;

/// It stays in the suite's folder until the user copies it: a workflow spends money on each push.
pub(super) const FILE: &str = "workflow.yml";

pub(super) fn text(name: &str, content: &Content) -> String {
    let install =
        content.package.map(|package| format!("      - run: npm install --global {package}\n"));
    let keys =
        content.keys.iter().map(|key| format!("          {key}: ${{{{ secrets.{key} }}}}\n"));
    let env =
        (!content.keys.is_empty()).then(|| format!("        env:\n{}", keys.collect::<String>()));
    let (install, env) = (install.unwrap_or_default(), env.unwrap_or_default());
    let yes = if content.kind == SuiteType::Cases { "" } else { " --yes" };
    format!(
        r#"# Copy this to .github/workflows/ to run the suite on each pull request.
name: Eval {name}
on: [pull_request, workflow_dispatch]

permissions:
  contents: read

jobs:
  eval:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      # This expects a copy or submodule of trialgate at tools/trialgate.
      - run: cargo install --locked --path tools/trialgate
{install}      # Set up whatever else the suite needs here.
      - run: trialgate eval run {name}{yes} --summary "$GITHUB_STEP_SUMMARY"
{env}"#
    )
}
