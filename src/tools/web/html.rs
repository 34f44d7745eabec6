//! The readable content of an HTML page.

use anyhow::{Result, ensure};
use htmd::element_handler::Handlers;
use htmd::node::{Node, Tree};
use htmd::options::{NestingDepthLimit, Options};
use htmd::{Element, HtmlToMarkdown};
use url::Url;

/// Deeper markup is given as plain text.
const MAX_MARKDOWN_DEPTH: usize = 128;
/// The parser's time grows with the square of the depth.
const MAX_OPEN_TAGS: usize = 2000;

const SKIPPED_TAGS: [&str; 8] =
    ["script", "style", "noscript", "template", "svg", "iframe", "nav", "head"];
const BLOCK_TAGS: &str = "article blockquote br dd div dt footer h1 h2 h3 h4 h5 h6 header hr li main p \
    pre section table tr";
/// Tags that need no closing.
const UNCLOSED_TAGS: &str = "area base br col dd dt embed hr img input li link meta option p param path \
    source td th tr track wbr";

pub fn to_markdown(html: &str, url: &Url) -> Result<String> {
    let options = Options {
        nesting_depth_limit: NestingDepthLimit::Error(MAX_MARKDOWN_DEPTH),
        pad_table_cells: false,
        bare_pre_as_code_block: true,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        ..Options::default()
    };
    let base = url.clone();
    let link = move |handlers: &dyn Handlers, element: &Element| {
        let content = handlers.walk_children_content(element.node, element.context);
        let href = element.node.attr("href").filter(|href| !href.starts_with('#'));
        let target = href.and_then(|href| base.join(&href).ok()).filter(super::download::is_web);
        Some(match target {
            Some(target) if !content.trim().is_empty() => {
                format!("[{}]({target})", content.trim()).into()
            }
            _ => content.into(),
        })
    };
    // An image's address can be the whole image.
    let image = |_: &dyn Handlers, element: &Element| {
        let description = element.node.attr("alt").filter(|text| !text.trim().is_empty())?;
        Some(format!("(image: {description})").into())
    };
    let converter = HtmlToMarkdown::builder()
        .options(options)
        .skip_tags(SKIPPED_TAGS.into())
        .add_handler(vec!["a"], link)
        .add_handler(vec!["img"], image)
        .build();
    check_depth(html)?;
    let tree = converter.html_to_tree(html)?;
    let content = main_content(&tree);
    Ok(converter.convert(&content).unwrap_or_else(|_| text_of(&content)))
}

pub fn to_text(html: &str) -> Result<String> {
    check_depth(html)?;
    Ok(text_of(&main_content(&HtmlToMarkdown::new().html_to_tree(html)?)))
}

/// The page without its menus and footers, if it says where they end.
fn main_content(tree: &Tree) -> Node<'_> {
    let main = tree.root().find(|node| node.tag_name() == Some("main"));
    main.filter(|main| !text_of(main).is_empty()).unwrap_or_else(|| tree.root())
}

fn text_of(root: &Node<'_>) -> String {
    // Each entry is a node still to read, with whether it is preformatted, or the end of a block.
    let (mut text, mut pending) =
        (String::new(), vec![root.first_child().map(|first| (first, false))]);
    while let Some(entry) = pending.pop() {
        let Some((node, keeps_blanks)) = entry else {
            end_line(&mut text);
            continue;
        };
        pending.extend(node.next_sibling().map(|next| Some((next, keeps_blanks))));
        let tag = node.tag_name().unwrap_or_default();
        if BLOCK_TAGS.split(' ').any(|block| block == tag) {
            end_line(&mut text);
            pending.push(None);
        } else if matches!(tag, "td" | "th") && !text.ends_with('\n') {
            text.push('\t');
        }
        for c in node.text().as_deref().unwrap_or_default().chars() {
            if keeps_blanks || !c.is_ascii_whitespace() {
                text.push(c);
            } else if !text.is_empty() && !text.ends_with([' ', '\n', '\t']) {
                text.push(' ');
            }
        }
        let child = node.first_child().filter(|_| !SKIPPED_TAGS.contains(&tag));
        pending.extend(child.map(|child| Some((child, keeps_blanks || tag == "pre"))));
    }
    text
}

fn end_line(text: &mut String) {
    text.truncate(text.trim_end().len());
    if !text.is_empty() {
        text.push('\n');
    }
}

/// Estimates how deep the tags nest, so that a page is refused before the parser gets slow on it.
fn check_depth(html: &str) -> Result<()> {
    let mut open = 0usize;
    for markup in html.split('<').skip(1) {
        let closed = markup.strip_prefix('/');
        let Some((tag, _)) = closed.unwrap_or(markup).split_once('>') else { continue };
        let name = tag.split(char::is_whitespace).next().unwrap_or_default();
        let counts = name.starts_with(char::is_alphabetic)
            && !tag.ends_with('/')
            && !UNCLOSED_TAGS.split(' ').any(|it| it.eq_ignore_ascii_case(name));
        if counts {
            open = if closed.is_some() { open.saturating_sub(1) } else { open + 1 };
        }
        ensure!(
            open <= MAX_OPEN_TAGS,
            "The page nests more than {MAX_OPEN_TAGS} tags; ask for the format html."
        );
    }
    Ok(())
}
