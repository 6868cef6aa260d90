//! What the commands on repository tasks print.

mod checks;
mod tasks;

pub use checks::{AuditView, ValidationView};
pub use tasks::{ExportedTaskView, ImportedTask, ImportedTasksView, TaskListView};
