//! Finds the certificates that are trusted when no setting names any.
//!
//! As in Go, these are the certificates in one file and in some folders. `SSL_CERT_FILE` takes the
//! place of the system's file alone, and `SSL_CERT_DIR` that of its folders, so setting one of them
//! leaves the public authorities trusted. `rustls-native-certs` by itself would drop them.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rustls::pki_types::CertificateDer;
use rustls_native_certs::{load_certs_from_paths, load_native_certs};

/// Each system has one of these files.
const FILES: [&str; 6] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/pki/tls/cacert.pem",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    MACOS_FILE,
];
const FOLDERS: [&str; 2] = ["/etc/ssl/certs", "/etc/pki/tls/certs"];
/// Alpine has this file too.
const MACOS_FILE: &str = "/etc/ssl/cert.pem";

pub(crate) fn load() -> Vec<CertificateDer<'static>> {
    let (file, folders) = (env::var_os("SSL_CERT_FILE"), env::var_os("SSL_CERT_DIR"));
    if file.is_none() && folders.is_none() {
        return load_native_certs().certs;
    }
    let mut paths = locations(file, folders);
    // macOS has no folder of certificates, so its public authorities would otherwise be lost.
    paths.extend(cfg!(target_os = "macos").then(|| MACOS_FILE.into()));
    let read = |path: &PathBuf| match path.is_dir() {
        true => load_certs_from_paths(None, Some(path)).certs,
        false => load_certs_from_paths(Some(path), None).certs,
    };
    paths.iter().flat_map(read).collect()
}

/// An empty variable counts as unset.
fn locations(file: Option<OsString>, folders: Option<OsString>) -> Vec<PathBuf> {
    let usual_file = || FILES.into_iter().find(|it| Path::new(it).exists()).map(PathBuf::from);
    let file = file.filter(|it| !it.is_empty()).map(PathBuf::from).or_else(usual_file);
    let folders: Vec<_> = match folders.filter(|it| !it.is_empty()) {
        Some(list) => env::split_paths(&list).collect(),
        None => FOLDERS.map(PathBuf::from).into(),
    };
    file.into_iter().chain(folders).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_variable_replaces_only_its_own_half() {
        let of = |file: &str, folders: &str| locations(Some(file.into()), Some(folders.into()));
        assert_eq!(of("own", ""), ["own", FOLDERS[0], FOLDERS[1]].map(PathBuf::from));
        assert_eq!(of("own", "a:b"), ["own", "a", "b"].map(PathBuf::from));
        let usual = of("", "");
        assert_eq!(of("", "a"), [&usual[..usual.len() - FOLDERS.len()], &["a".into()]].concat());
    }
}
