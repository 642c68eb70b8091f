//! What exists: recorded objects, and the journal records that change them.
