//! Compares two bundles on repo tasks.
//!
//! [`Sides`] names the bundles. With its tasks that is a [`Request`], which plans an ordinary run.
//! A [`Reading`] of the stored run feeds the ordinary comparison, and a [`CompareView`] shows both.

mod bundle_views;
mod reading;
mod request;
mod sides;
mod tampering;
mod view;

pub use bundle_views::{BundleListView, SnapshotView};
pub use reading::Reading;
pub use request::{Request, choose_tasks};
pub use sides::Sides;
pub use view::{CompareView, DryRunView};
