//! The vocabulary that the engine shares with front ends, providers and rules.
