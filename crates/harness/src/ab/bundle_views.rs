//! What `harness snapshot` and `harness list` print.

use serde::Serialize;
use trialgate_agents::{AgentKind, Bundle, Snapshot, StoredBundle};
use trialgate_records::{counted, shorten};
use trialgate_report::{Page, Table, Tone, View};

const FILES_SHOWN: usize = 30;

/// A bundle without its files' contents or its variables' values.
#[derive(Debug, Serialize)]
struct Outline {
    id: String,
    name: String,
    agent: AgentKind,
    command: Option<String>,
    model: Option<String>,
    flags: Vec<String>,
    env: Vec<String>,
    mcp_servers: Vec<String>,
    files: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    saved_at: Option<String>,
}

impl From<Bundle> for Outline {
    fn from(bundle: Bundle) -> Self {
        let (id, agent) = (bundle.id(), bundle.agent);
        Self {
            id,
            name: bundle.name,
            agent: agent.kind,
            command: agent.command,
            model: agent.model,
            flags: agent.flags,
            env: agent.env.into_keys().collect(),
            mcp_servers: agent.mcp_servers.into_keys().collect(),
            files: bundle.files.into_keys().collect(),
            saved_at: None,
        }
    }
}

impl Outline {
    fn program(&self) -> String {
        self.command.clone().unwrap_or(self.agent.to_string())
    }
}

/// The result of `harness snapshot`.
#[derive(Debug, Serialize)]
pub struct SnapshotView {
    bundle: Outline,
    /// The id that its name had before, if that was another.
    replaced: Option<String>,
    notes: Vec<String>,
}

impl SnapshotView {
    /// The view of a snapshot that was saved under a name that meant `earlier`.
    pub fn new(Snapshot { bundle, notes }: Snapshot, earlier: Option<&Bundle>) -> Self {
        let replaced = earlier.map(Bundle::id).filter(|id| *id != bundle.id());
        Self { bundle: bundle.into(), replaced, notes }
    }
}

impl View for SnapshotView {
    fn lay_out(&self, page: &mut Page) {
        let bundle = &self.bundle;
        let Outline { id, name, files, .. } = bundle;
        let count = counted(files.len(), "file");
        page.headline(Tone::Good, "SAVED", format!("bundle {name} ({id}), with {count}"));
        page.field("agent", bundle.program());
        page.field("model", bundle.model.clone().unwrap_or_default());
        page.field("flags", bundle.flags.join(" "));
        page.field("env", bundle.env.join(", "));
        page.field("MCP servers", bundle.mcp_servers.join(", "));
        let replaced = self.replaced.as_ref().map(|id| format!("{id}, which that id still names"));
        page.field("replaces", replaced.unwrap_or_default());
        let more = files.len().checked_sub(FILES_SHOWN).filter(|&more| more > 0);
        let shown = files.iter().take(FILES_SHOWN).cloned();
        page.list("Files", shown.chain(more.map(|more| format!("and {more} more"))));
        page.list("Notes", self.notes.iter().cloned());
    }
}

/// The result of `harness list`.
#[derive(Debug, Serialize)]
pub struct BundleListView {
    bundles: Vec<Outline>,
}

impl BundleListView {
    /// The view of these bundles.
    pub fn new(stored: Vec<StoredBundle>) -> Self {
        let outline = |StoredBundle { bundle, saved_at, .. }| Outline {
            saved_at: Some(format!("{saved_at:.0}")),
            ..Outline::from(bundle)
        };
        Self { bundles: stored.into_iter().map(outline).collect() }
    }
}

impl View for BundleListView {
    fn lay_out(&self, page: &mut Page) {
        if self.bundles.is_empty() {
            return page.text("No bundle is stored. Store one with `trialgate harness snapshot`.");
        }
        let mut table = Table::new(&["name", "id", "agent", "model", ">files", "saved"]);
        for bundle in &self.bundles {
            table.row([
                bundle.name.clone(),
                bundle.id.clone(),
                shorten(&bundle.program(), 40).into(),
                bundle.model.clone().unwrap_or_default(),
                bundle.files.len().to_string(),
                bundle.saved_at.clone().unwrap_or_default(),
            ]);
        }
        page.table(table);
    }
}
