#![expect(deprecated, reason = "X25519 is what every release of age reads")]

use age::secrecy::ExposeSecret;
use backup::Compression;
use fastrand::Rng;

use super::*;

/// The secret key and the public one.
fn key_pair() -> (String, String) {
    let identity = age::x25519::Identity::generate();
    let secret = identity.to_string().expose_secret().into();
    (secret, identity.to_public().to_string())
}

#[test]
fn every_encoding_comes_back_and_no_damaged_one_passes_for_other_content() {
    let ((secret, public), (_, other)) = (key_pair(), key_pair());
    let identities = Identities::parse(&secret).unwrap();
    for seed in 0..16 {
        let rng = &mut Rng::with_seed(seed);
        let list = [String::new(), format!("{other}, {public}\n")];
        let encoding = Encoding {
            compression: [Compression::None, Compression::Zstd][seed as usize % 2],
            recipients: Recipients::parse(&list[seed as usize / 2 % 2]).unwrap(),
        };
        let mut data = vec![0; [0, 100, 65_536, 150_000][seed as usize / 4]];
        rng.fill(&mut data);
        let (mut encoder, mut stored) = (Encoder::new(&encoding).unwrap(), Vec::new());
        for piece in data.chunks(rng.usize(1..40_000)) {
            stored.extend(encoder.update(piece).unwrap());
        }
        stored.extend(encoder.finish().unwrap());
        assert!(stored.len() as u64 <= Encoding::upper_bound(data.len() as u64));
        assert!(identities.decode(&stored, data.len()).unwrap() == data);

        assert_eq!(is_encoded(&stored), seed % 4 > 0);
        if is_encoded(&stored) && !data.is_empty() {
            let cut = &stored[..rng.usize(MAGIC_BYTES..stored.len())];
            assert!(identities.decode(cut, usize::MAX).is_err(), "seed {seed}");
            let at = rng.usize(MAGIC_BYTES..stored.len());
            stored[at] ^= 1;
            assert!(identities.decode(&stored, usize::MAX).is_err(), "{seed}");
        }
    }
}

#[test]
fn what_stands_in_the_way_is_named() {
    let encoding = Encoding {
        compression: Compression::Zstd,
        recipients: Recipients::parse(&key_pair().1).unwrap(),
    };
    let stored = encoding.encode(b"content").unwrap();
    let stranger = Identities::parse(&key_pair().0).unwrap();
    let nobody = Identities::parse(" \n").unwrap();
    assert_eq!(nobody.decode(&stored, 9), Err(Undecodable::NoIdentity));
    assert_eq!(stranger.decode(&stored, 9), Err(Undecodable::WrongIdentity));

    let bomb = zstd::encode_all(&[0; 1 << 20][..], 3).unwrap();
    assert_eq!(nobody.decode(&bomb, 9), Err(Undecodable::TooLarge(9)));
    let endless = format!("age-encryption.org/v1\n{}", "-> a\n\n".repeat(20_000));
    let refusal = stranger.decode(endless.as_bytes(), 9).unwrap_err();
    assert!(refusal.to_string().contains("does not end"), "{refusal}");
}

#[test]
fn identity_files_are_read_as_people_keep_them() {
    let ((old, _), (secret, public)) = (key_pair(), key_pair());
    let encoding = Encoding {
        recipients: Recipients::parse(&public).unwrap(),
        ..Encoding::default()
    };
    let file = format!("\u{feff}# old\r\n{old}\r\n\r\nAGE-PLUGIN-X-1\n# {public}\r\n  {secret} ");
    let stored = encoding.encode(b"content").unwrap();
    let identities = Identities::parse(&file).unwrap();
    assert_eq!(identities.decode(&stored, 7).unwrap(), b"content");
}

#[test]
fn bad_keys_are_refused_without_an_echo() {
    let (secret, public) = key_pair();
    let (body, cut) = (&secret[16..60], &secret[..70]);
    let zero = "age1qqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqq5cu47z";
    assert!(zero.parse::<age::x25519::Recipient>().is_ok());
    let recipients = |list: &str| Recipients::parse(list).err().unwrap().to_string();
    let identities = |text: &str| Identities::parse(text).err().unwrap().to_string();
    for (message, words) in [
        (recipients(&format!("{public},{secret}")), "a secret key"),
        (recipients(&secret.to_lowercase()), "a secret key"),
        (recipients(&format!("{public},{body}")), "number 2"),
        (recipients(zero), "number 1"),
        (recipients(" , "), "names no key"),
        (identities(&format!("# comment\n{cut}")), "number 2"),
        (identities(&public), "not an age secret key"),
        (identities(&format!("# {secret}")), "holds no X25519 key"),
    ] {
        assert!(message.contains(words), "{message}");
        assert!(!message.to_uppercase().contains(body));
    }
}
