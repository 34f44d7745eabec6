use conformance::testing::seeded;
use proptest::collection::vec;
use proptest::prelude::*;

use super::Text;

fn any_file() -> impl Strategy<Value = Vec<u8>> {
    let mark = prop::sample::select(vec![&b""[..], b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"]);
    let byte = prop_oneof![1..=255u8, Just(b'\r'), Just(b'\n'), Just(b'a')];
    (mark, vec(byte, 0..60)).prop_map(|(mark, rest)| [mark, &rest].concat())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn decoding_loses_no_byte(bytes in any_file()) {
        if let Some(text) = Text::decode(&bytes) {
            prop_assert_eq!(text.encode(text.as_str()).unwrap(), bytes);
        }
    }
}
