mod children;
mod files;
mod staging;
