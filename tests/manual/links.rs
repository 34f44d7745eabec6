//! Relative links, and their anchors.

use super::*;

/// As GitHub makes them.
fn anchors(page: &Page) -> Vec<String> {
    let (mut events, mut found) = (page.events(), Vec::new());
    while let Some(event) = events.next() {
        if matches!(event, Event::Start(Tag::Heading { .. })) {
            let heading = text_until_end(&mut events).to_lowercase().replace(' ', "-");
            found.push(heading.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), ""));
        }
    }
    found
}

fn resolves(page: &Page, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').map_or((link, None), |(file, it)| (file, Some(it)));
    let target = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
    target.exists()
        && anchor.is_none_or(|anchor| anchors(&Page::read(target)).iter().any(|it| it == anchor))
}

fn links(page: &Page) -> impl Iterator<Item = String> {
    page.events().filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
            Some(dest_url.into_string())
        }
        _ => None,
    })
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let mut pages = Page::all();
    let others = ["CHANGELOG.md", "conformance/README.md", "editors/README.md"];
    pages.extend(others.map(|name| Page::read(repository().join(name))));
    assert_none(pages.iter().flat_map(|page| {
        let broken = links(page).filter(|link| !link.contains("://") && !resolves(page, link));
        broken.map(|link| format!("{}: {link} leads nowhere", page.name()))
    }));
}
