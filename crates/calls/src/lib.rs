//! Records single model calls through a proxy, compares them and replays them.
