use std::fs;
use std::path::Path;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

/// Generates a certificate authority, and a server and a client certificate for loopback that it signs.
///
/// Writes `ca.pem`, `server.pem`, `server.key`, `client.pem` and `client.key` to `directory`.
///
/// # Panics
///
/// Panics if a file cannot be written.
pub fn write_certificates(directory: &Path) {
    let mut authority_params = CertificateParams::default();
    authority_params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority_params.distinguished_name.push(DnType::CommonName, "test authority");
    let authority = CertifiedIssuer::self_signed(authority_params, KeyPair::generate().unwrap()).unwrap();
    fs::write(directory.join("ca.pem"), authority.pem()).unwrap();

    for file_stem in ["server", "client"] {
        let key = KeyPair::generate().unwrap();
        let subject_alt_names = ["localhost", "127.0.0.1"].map(str::to_owned);
        let certificate = CertificateParams::new(subject_alt_names).unwrap().signed_by(&key, &authority).unwrap();
        fs::write(directory.join(format!("{file_stem}.pem")), certificate.pem()).unwrap();
        fs::write(directory.join(format!("{file_stem}.key")), key.serialize_pem()).unwrap();
    }
}
