//! Plans the changes that a program asks for, and applies them.
