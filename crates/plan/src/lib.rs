//! A plan as plain data: changes and their graph of operations.
