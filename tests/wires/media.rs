use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{GenericImageView, ImageFormat, Rgb, RgbImage, Rgba, RgbaImage};
use proptest::prelude::*;

use super::{read, rig};
use crate::support::{Reply, Session, Turn, Value, assert_has, json};

fn picture(width: u32, height: u32, shade: u8, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    RgbImage::from_pixel(width, height, Rgb([shade, 0, 0])).write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

fn dot(shade: u8) -> String {
    BASE64_STANDARD.encode(picture(1, 1, shade, ImageFormat::Png))
}

fn show(session: &mut Session, images: impl IntoIterator<Item = String>) -> Turn {
    let block = |data| json!({"type": "image", "mimeType": "image/png", "data": data});
    let pending = session.begin_with(images.into_iter().map(block).collect::<Value>());
    let turn = session.finish(pending);
    assert_eq!(turn.stop_reason(), "end_turn");
    turn
}

conformance::on_every_wire!(
    images_arrive_from_prompts_and_from_tools,
    a_refused_image_becomes_a_note_for_good
);

fn images_arrive_from_prompts_and_from_tools(wire: &str) {
    let rig = rig(wire);
    rig.write("dot.png", BASE64_STANDARD.decode(dot(2)).unwrap());
    let calls = read("dot.png").and_call("read", json!({"path": "a.txt"}));
    rig.model.say([calls, Reply::text("Dots.")]);
    show(&mut rig.session(&[]), [dot(1)]);
    assert_eq!(rig.model.last_request().media(), [dot(1), dot(2)]);
}

fn a_refused_image_becomes_a_note_for_good(wire: &str) {
    let rig = rig(wire);
    let mut session = rig.session(&[]);
    rig.model.say([
        Reply::error(400, "Invalid argument"),
        Reply::text("Blind."),
        Reply::text("Dot."),
    ]);
    assert_has(show(&mut session, [dot(1)]).text(), "without the attachments");
    show(&mut session, [dot(2)]);
    let request = rig.model.last_request();
    assert!(request.mentions("the provider refused it"));
    assert_eq!(request.media(), [dot(2)]);
}

#[test]
fn a_huge_image_is_shrunk_and_a_misnamed_one_gets_its_real_type() {
    let rig = rig("anthropic");
    rig.model.say([Reply::text("Seen.")]);
    let images = [picture(9000, 18, 1, ImageFormat::Png), picture(8, 8, 1, ImageFormat::Jpeg)];
    show(&mut rig.session(&[]), images.map(|bytes| BASE64_STANDARD.encode(bytes)));
    let request = rig.model.last_request();
    let shrunk = BASE64_STANDARD.decode(&request.media()[0]).unwrap();
    assert_eq!(image::load_from_memory(&shrunk).unwrap().dimensions(), (2000, 4));
    assert_has(request.body.to_string(), r#""media_type":"image/jpeg""#);
}

#[test]
fn a_shrunk_image_keeps_its_colours_and_only_the_transparency_that_it_had() {
    let rig = rig("chat");
    rig.model.otherwise(|_| Reply::text("Seen."));
    let mut session = rig.session(&[]);
    let mut shrunk = |bytes: &[u8]| {
        show(&mut session, [BASE64_STANDARD.encode(bytes)]);
        let data = rig.model.last_request().media().pop().unwrap();
        image::load_from_memory(&BASE64_STANDARD.decode(data).unwrap()).unwrap()
    };
    let opaque = shrunk(&picture(4000, 4, 200, ImageFormat::Png));
    assert_eq!(opaque.as_rgb8().unwrap().get_pixel(9, 1).0, [200, 0, 0]);

    let mut bytes = Cursor::new(Vec::new());
    let glass = RgbaImage::from_pixel(4000, 4, Rgba([1, 2, 3, 4]));
    glass.write_to(&mut bytes, ImageFormat::Png).unwrap();
    assert_eq!(shrunk(bytes.get_ref()).get_pixel(9, 1).0, [1, 2, 3, 4]);
    assert_eq!(shrunk(&picture(4000, 4, 200, ImageFormat::Jpeg)).dimensions(), (2000, 2));
}

#[test]
fn of_many_images_the_newest_are_kept() {
    let rig = rig("chat");
    rig.model.otherwise(|_| Reply::text("Seen."));
    let mut session = rig.session(&[]);
    for batch in 0..8 {
        show(&mut session, (0..10).map(|number| dot(batch * 10 + number)));
    }
    let sent: Vec<_> = rig.model.requests().iter().map(|request| request.media()).collect();
    assert_eq!(sent.iter().map(Vec::len).collect::<Vec<_>>(), [10, 20, 30, 40, 20, 30, 40, 20]);
    assert_eq!(sent[7].last(), Some(&dot(79)));
}

proptest! {
    #![proptest_config(crate::support::seeded_cases(48))]

    #[test]
    fn a_damaged_image_is_refused_or_shrunk(at in 8..200usize, byte: u8, is_png: bool) {
        let format = if is_png { ImageFormat::Png } else { ImageFormat::Jpeg };
        let mut bytes = picture(2100, 2, 9, format);
        let at = at % bytes.len();
        bytes[at] = byte;
        let rig = rig("chat");
        rig.write("damaged", bytes);
        rig.session(&[]).call("read", json!({"path": "damaged"}));
        for data in rig.model.last_request().media() {
            let bytes = Cursor::new(BASE64_STANDARD.decode(data).unwrap());
            let reader = image::ImageReader::new(bytes).with_guessed_format().unwrap();
            prop_assert!(reader.into_dimensions().unwrap().0 <= 2000);
        }
    }
}
