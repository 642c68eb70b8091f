//! Types and values, with their conversions and wire forms.
