//! What the engine proposes to a provider, and what the provider may answer.
