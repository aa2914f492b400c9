//! Material as OpenSSL makes it, and as people then paste it.

#![expect(clippy::unwrap_used, reason = "fixtures fail by panicking too")]

use std::process::Command;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tls::{Certificate, Flaw, Key, Pair, Purpose, Request, Signatures};

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn openssl(&self, line: &str) {
        let output = Command::new("openssl")
            .args(line.split(' '))
            .current_dir(&self.0)
            .output()
            .unwrap();
        assert!(output.status.success(), "{line}: {output:?}");
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.0.path().join(name), text).unwrap();
    }

    fn pair(&self, stem: &str) -> Pair {
        let key = Key::parse(self.read(&format!("{stem}.key")).as_bytes()).unwrap();
        Pair::new(&certificates(&self.read(&format!("{stem}.crt"))), &key).unwrap()
    }

    fn root(&self, stem: &str, subject: &str) -> Pair {
        self.openssl(&format!(
            "req -x509 -newkey rsa:2048 -nodes -subj {subject} -keyout {stem}.key -out {stem}.crt"
        ));
        self.pair(stem)
    }

    fn signed(&self, stem: &str, by: &str, options: &str) {
        self.openssl(&format!(
            "req -newkey rsa:2048 -nodes -subj /CN={stem} -keyout {stem}.key -out {stem}.csr"
        ));
        self.openssl(&format!(
            "x509 -req -in {stem}.csr -CA {by}.crt -CAkey {by}.key -out {stem}.crt {options}"
        ));
    }
}

fn certificates(text: &str) -> Vec<Arc<Certificate>> {
    Certificate::parse_all(text.as_bytes()).unwrap()
}

fn request(purpose: Purpose) -> Request {
    let now = Timestamp::now();
    Request {
        common_name: "test".into(),
        names: ["*.a.ns.svc".into(), "127.0.0.1".into(), "::1".into()].into(),
        purpose,
        not_before: now - SignedDuration::from_mins(5),
        not_after: now + SignedDuration::from_hours(1),
    }
}

fn trusted_until(pair: &Pair, authority: &Pair) -> Option<Timestamp> {
    Signatures::among(pair.chain().chain(authority.chain())).trusted_until(pair, authority.leaf())
}

#[test]
fn a_ca_with_any_kind_of_key_signs_what_openssl_accepts() {
    let folder = Folder::new();
    for (make, tag) in [
        (
            "genrsa -traditional -out ca.key 2048",
            "BEGIN RSA PRIVATE KEY",
        ),
        ("genrsa -out ca.key 3072", "BEGIN PRIVATE KEY"),
        (
            "ecparam -genkey -name prime256v1 -out ca.key",
            "BEGIN EC PARAMETERS",
        ),
        (
            "ecparam -genkey -noout -name secp384r1 -out ca.key",
            "BEGIN EC PRIVATE KEY",
        ),
        (
            "genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out ca.key",
            "BEGIN PRIVATE KEY",
        ),
        (
            "genpkey -algorithm ed25519 -out ca.key",
            "BEGIN PRIVATE KEY",
        ),
    ] {
        folder.openssl(make);
        assert!(folder.read("ca.key").contains(tag), "{make}");
        folder.openssl("req -x509 -key ca.key -subj /C=DE/O=Example/CN=ca -out ca.crt");
        let leaf = tls::issue(&request(Purpose::Server), &folder.pair("ca")).unwrap();
        assert_eq!(leaf.leaf().names, request(Purpose::Server).names);
        folder.write("leaf.crt", &tls::to_pem(leaf.chain()));
        folder.openssl(
            "verify -CAfile ca.crt -purpose sslserver -verify_hostname x.a.ns.svc leaf.crt",
        );
    }
}

#[test]
fn pasted_pem_reads_like_clean_pem() {
    let folder = Folder::new();
    let clean = folder.root("ca", "/CN=ca");
    let (crt, key) = (folder.read("ca.crt"), folder.read("ca.key"));
    let both = format!("{key}{crt}");
    for text in [
        both.replace('\n', "\r\n"),
        format!("\u{feff}Bag Attributes\n  friendlyName: é\n{crt}subject=CN = ca\n\n{key}the end"),
        both.replace('\n', "  \n    "),
        both.replace('\n', "\n\n"),
        format!("{both}{crt}").trim_end().to_owned(),
    ] {
        let pair = Pair::new(&certificates(&text), &Key::parse(text.as_bytes()).unwrap());
        assert_eq!(pair.as_ref(), Some(&clean), "{text}");
    }
}

#[test]
fn each_mistake_is_named() {
    let folder = Folder::new();
    folder.root("ca", "/CN=ca");
    let (crt, key) = (folder.read("ca.crt"), folder.read("ca.key"));
    folder.openssl("base64 -in ca.crt -out twice");
    for (text, flaw) in [
        (String::new(), Flaw::NoCertificate),
        (key, Flaw::NoCertificate),
        (folder.read("twice"), Flaw::EncodedTwice),
        (format!("{crt}{}", &crt[..200]), Flaw::Damaged),
        (crt.replacen("MII", "AAA", 1), Flaw::Damaged),
        (crt.repeat(100), Flaw::TooLarge),
    ] {
        assert_eq!(Certificate::parse_all(text.as_bytes()), Err(flaw));
    }
    for (make, flaw) in [
        (
            "pkey -in ca.key -aes256 -passout pass:secret -out k",
            Flaw::Encrypted,
        ),
        (
            "rsa -traditional -in ca.key -aes256 -passout pass:secret -out k",
            Flaw::Encrypted,
        ),
        ("pkey -in ca.key -pubout -out k", Flaw::NoKey),
        ("genrsa -out k 1024", Flaw::UnsupportedKey),
        (
            "ecparam -genkey -name secp521r1 -out k",
            Flaw::UnsupportedKey,
        ),
    ] {
        folder.openssl(make);
        assert_eq!(Key::parse(folder.read("k").as_bytes()), Err(flaw), "{make}");
    }
}

#[test]
fn a_chain_in_any_order_is_trusted_until_its_first_expiry() {
    let folder = Folder::new();
    let root = folder.root("root", "/CN=root");
    folder.write("ca.ext", "basicConstraints=CA:TRUE");
    folder.signed("middle", "root", "-days 2 -extfile ca.ext");
    folder.signed("leaf", "middle", "-days 9");
    assert_eq!(trusted_until(&folder.pair("leaf"), &root), None);

    folder.write(
        "leaf.crt",
        &["root.crt", "leaf.crt", "middle.crt"]
            .map(|it| folder.read(it))
            .concat(),
    );
    let leaf = folder.pair("leaf");
    assert_eq!(leaf.leaf().common_name, "leaf");
    assert_eq!(
        trusted_until(&leaf, &root),
        Some(folder.pair("middle").leaf().not_after)
    );
    assert_eq!(
        trusted_until(&leaf, &folder.root("namesake", "/CN=root")),
        None
    );
    assert!(tls::client_config(&[root.leaf().clone()], Some(&leaf)).is_ok());

    folder.signed("weak", "root", "-sha1");
    assert_eq!(trusted_until(&folder.pair("weak"), &root), None);
}

#[test]
fn a_renewed_ca_vouches_for_what_the_old_one_signed_and_the_reverse() {
    let old = tls::self_signed(&request(Purpose::Authority), None).unwrap();
    let new = tls::self_signed(&request(Purpose::Authority), Some(&old.key)).unwrap();
    assert_ne!(old.leaf().id, new.leaf().id);
    for (signer, trusted) in [(&old, &new), (&new, &old)] {
        let leaf = tls::issue(&request(Purpose::Client), signer).unwrap();
        assert!(trusted_until(&leaf, trusted).is_some());
        assert!(leaf.leaf().client_auth && !leaf.leaf().server_auth && !leaf.leaf().can_sign);
    }
}

#[test]
fn damaged_bytes_never_panic_and_keys_never_show() {
    let pair = tls::self_signed(&request(Purpose::Authority), None).unwrap();
    assert!(!format!("{pair:?}").contains("PRIVATE"));
    let text = tls::to_pem(pair.chain()) + pair.key.pem.expose();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for _ in 0..2000 {
        let mut damage = |bytes: &[u8]| {
            let mut bytes = bytes.to_vec();
            let position = rng.usize(..bytes.len());
            bytes[position] = rng.u8(..);
            bytes
        };
        let (file, der) = (damage(text.as_bytes()), damage(&pair.leaf().der));
        let results = [
            Certificate::parse_all(&file).is_err(),
            Key::parse(&file).is_err(),
            Certificate::from_der(&der).is_err(),
        ];
        refused += results.into_iter().filter(|it| *it).count();
    }
    assert!(refused > 1000);
}

#[test]
fn a_server_that_clients_would_refuse_is_found_beforehand() {
    let folder = Folder::new();
    let root = folder.root("root", "/CN=root");
    for (extension, is_refused) in [
        ("", false),
        ("1.2.3.4=critical,ASN1:NULL", true),
        ("basicConstraints=CA:TRUE", true),
    ] {
        folder.write(
            "ext",
            &format!("subjectAltName=DNS:*.a.ns.svc\n{extension}"),
        );
        folder.signed("leaf", "root", "-extfile ext");
        let objection = tls::objection(&folder.pair("leaf"), &[root.leaf().clone()]);
        assert_eq!(
            objection.is_some(),
            is_refused,
            "{extension}: {objection:?}"
        );
    }
    let own = folder.root("own", "/CN=own -addext subjectAltName=DNS:*.a.ns.svc");
    assert_eq!(tls::objection(&own, &[own.leaf().clone()]), None);
}
