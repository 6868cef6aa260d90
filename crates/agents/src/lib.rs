//! Runs coding agents headless in scratch folders, and reads what they did.
