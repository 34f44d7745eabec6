use vt100::Color;

use super::terminal::*;
use crate::support::*;

const WHITE: &str = "\x1b]11;rgb:ffff/ffff/ffff\x1b\\";
const BLACK: &str = "\x1b]11;rgb:0000/0000/0000\x07";

fn true_colour() -> Rig {
    Rig::new().with_env("COLORTERM", "truecolor")
}

#[track_caller]
fn wait_for_primary(tui: &Tui, colour: Color) {
    tui.wait("the colour", |seen| {
        cell_of(seen.screen(), "▎").is_some_and(|bar| bar.fgcolor() == colour)
    });
}

#[test]
fn the_theme_follows_the_background_whenever_the_terminal_tells_it() {
    let rig = true_colour();
    let mut tui = Tui::start(&rig, &[]);
    wait_for_primary(&tui, Color::Idx(5));
    wait_for_primary(tui.press("be").press(WHITE), Color::Rgb(0xbc, 0x4f, 0x12));
    wait_for_primary(tui.press(BLACK).press("tween"), Color::Rgb(0xf0, 0xa0, 0x6a));
    tui.wait_for("▎ between");
}

#[test]
fn a_picked_theme_is_previewed_and_remembered() {
    let rig = true_colour();
    rig.write(
        "~/.config/kit/themes/Mine.YML",
        "\u{feff}Base: nord\r\n\r\nPrimary:\r\n  Dark: '#010203'\r\n",
    );
    let mut tui = Tui::start(&rig, &[]);
    tui.send("/theme").wait_for("catppuccin");
    wait_for_primary(tui.press("mine"), Color::Rgb(1, 2, 3));
    wait_for_primary(tui.press(ESC), Color::Idx(5));
    tui.send("/theme mine");
    eventually("it is saved", || rig.path("~/.config/kit/preferences.yml").exists());
    wait_for_primary(&Tui::start(&rig, &[]), Color::Rgb(1, 2, 3));
}

#[test]
fn a_faulty_theme_is_named_and_kit_still_starts() {
    let rig = true_colour();
    rig.write("~/.kit.yml", "theme:\n  primary: reddish\n");
    Tui::start(&rig, &[]).wait_for("`primary` is \"reddish\"");
    Tui::start(&rig, &["--theme", "nrod"]).wait_for("there is no theme `nrod`");
}

#[test]
fn no_color_means_none() {
    let rig = true_colour().with_env("NO_COLOR", "1");
    rig.model.say([Reply::text("# Title\n```rust\nfn main() {}\n```\nEND")]);
    let mut tui = Tui::start(&rig, &["--theme", "dracula"]);
    tui.press(WHITE).send("go").wait_for_reply("END");
    assert!(!tui.has_written(";38;") && !tui.has_written(";48;"));
}
