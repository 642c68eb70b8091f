//! Packs of rules, and the order that they infer.
