//! Values through their public interface.

mod codecs;
mod conversion;
mod generate;
mod numbers;
mod sets;
