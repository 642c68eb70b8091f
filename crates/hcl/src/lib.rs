//! The HCL language: syntax, expressions and templates.
