//! Drives the real program as a user would.

#![cfg(unix)]

mod agents;
mod calls;
mod capture;
mod compare;
mod docs;
mod files;
mod fixtures;
mod gate;
mod harness;
mod improve;
mod judges;
mod mcp;
mod planning;
mod real_data;
mod reports;
mod repos;
mod research;
mod runner;
mod serve;
mod stats;
mod steering;
mod suites;
mod support;
mod toolevals;
mod traces;
mod tutorials;
