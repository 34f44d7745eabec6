use base64::Engine;
use conformance::testing::fuzz::{Grammar, fuzz};
use conformance::testing::seeded;
use proptest::prelude::*;

use super::code::Code;

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_code_survives_wrapping_but_not_cutting(secret: [u8; 16], address: ([u8; 4], u16), at in 0..70usize) {
        let host = iroh::SecretKey::from_bytes(&[7; 32]).public();
        let code = Code { host, secret, relay: "none".into(), addresses: vec![address.into()] };
        let text = code.to_string();
        let (start, end) = text.split_at(text.len() - 1 - at);
        prop_assert!(start.parse::<Code>().is_err());
        prop_assert_eq!(format!(" {start}\r\n{end}\n").parse::<Code>().unwrap(), code);
    }
}

#[test]
fn fuzz_a_pairing_code_that_reads_can_be_written_again() {
    let host = iroh::SecretKey::from_bytes(&[7; 32]).public();
    let sample = [host.as_bytes(), &[9; 16][..], b"none 127.0.0.1:4000 [::1%2]:1 ."].concat();
    fuzz("pairing codes", Grammar::new([sample], ".· .·:·[·]·%·65536·0"), 4000, |input| {
        let encoded = base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(input);
        for typed in [format!("kit{encoded}"), format!("kit{}", String::from_utf8_lossy(input))] {
            if let Ok(code) = typed.parse::<Code>() {
                assert_eq!(code.to_string().parse::<Code>().unwrap(), code);
            }
        }
    });
}
