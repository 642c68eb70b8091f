"""Run a case with an engine, record its observable behaviour, and compare that with OpenTofu's."""
