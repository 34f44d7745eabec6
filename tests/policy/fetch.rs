//! The `fetch` tool, against loopback servers.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, thread};

use crate::support::*;

const ONLINE: [&str; 4] = ["--approval", "auto", "--sandbox", "online"];
const PAGE: &str = "<!doctype html><head><style>p {}</style></head><nav>Menu</nav><h1>Guide</h1>\
    <script>track()</script><p>Read <b>the</b>\n <a href='../more'>rest</a>.\
    <img alt='a map' src='data:image/png;base64,AAAA'></p><pre>a\n  b</pre>";

pub struct Site {
    port: u16,
    visits: Arc<AtomicUsize>,
}

impl Site {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { port: listener.local_addr().unwrap().port(), visits: Arc::default() };
        let visits = site.visits.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                visits.fetch_add(1, Ordering::SeqCst);
                _ = serve(stream);
            }
        });
        site
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }
}

fn serve(mut stream: TcpStream) -> io::Result<()> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let path = head[0].split(' ').nth(1).unwrap();
    let mut send = |head: &str, body: &[u8]| {
        write!(stream, "HTTP/1.1 {head}\r\nconnection: close\r\n\r\n")?;
        stream.write_all(body)
    };
    let html = "200 OK\r\ncontent-type: text/html";
    match path {
        "/text" => send("200 OK", b"plain words"),
        "/docs/page" => send(html, PAGE.as_bytes()),
        "/framed" => send(html, b"<p>Sign in<main><p>The point</main><p>Legal"),
        "/packed" => {
            let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
            packed.write_all(b"unpacked")?;
            send("200 OK\r\ncontent-encoding: gzip", &packed.finish()?)
        }
        "/image" => {
            let mut png = io::Cursor::new(Vec::new());
            image::RgbImage::new(32, 32).write_to(&mut png, image::ImageFormat::Png).unwrap();
            send("200 OK\r\ncontent-type: image/png", png.get_ref())
        }
        "/cyrillic" => send(html, b"<meta charset=\"windows-1251\"><p>\xe4\xe0"),
        "/deep" => send(html, format!("{}bottom", "<div>".repeat(1000)).as_bytes()),
        "/bottomless" => send(html, "<div>".repeat(200_000).as_bytes()),
        "/json" => send("200 OK", br#"{"items": [{"id": 1}, {"id": "two"}]}"#),
        "/long" => send("200 OK", format!("{}the end", "é line\n".repeat(50_000)).as_bytes()),
        "/binary" => send("200 OK", b"\x01\0\x02"),
        "/huge" => send("200 OK", &vec![b'a'; 17 << 20]),
        "/announced" => send("200 OK\r\ncontent-length: 99999999999", b""),
        "/loop" => send("302 Found\r\nlocation: /loop", b""),
        _ if let Some(target) = path.strip_prefix("/to?") => {
            send(&format!("302 Found\r\nlocation: {target}"), b"")
        }
        _ => send("404 Not Found", b"no such page"),
    }
}

#[test]
fn a_page_comes_as_markdown_text_or_html() {
    let (rig, site) = (Rig::new(), Site::start());
    let mut session = rig.session(&ONLINE);
    let mut get = |path: &str, format: &str| {
        session.call("fetch", json!({"url": site.url(path), "format": format}))
    };
    let markdown = format!(
        "# Guide\n\nRead **the** [rest]({}).(image: a map)\n\n```\na\n  b\n```",
        site.url("/more")
    );
    assert_eq!(get("/docs/page", "markdown").trim(), markdown);
    assert_eq!(get("/docs/page", "text").trim(), "Guide\nRead the rest.\na\n  b");
    assert_eq!(get("/docs/page", "html"), PAGE);
    assert_eq!(get("/cyrillic", "markdown").trim(), "да");
    assert_eq!(get("/deep", "markdown").trim(), "bottom");
    assert_eq!(get("/framed", "markdown").trim(), "The point");
    assert_eq!(get("/packed", "text"), "unpacked");
    get("/image", "markdown");
    assert!(rig.model.last_request().mentions("data:image/png;base64,"));
}

#[test]
fn json_path_selects_values_and_a_miss_shows_the_shape() {
    let (rig, site) = (Rig::new(), Site::start());
    let mut session = rig.session(&ONLINE);
    let mut select =
        |path: &str| session.call("fetch", json!({"url": site.url("/json"), "json_path": path}));
    assert_eq!(select("$.items[*].id").trim(), "1\n\"two\"");
    assert_eq!(select("items[0]").trim(), r#"{"id":1}"#);
    assert_has(select("$.results"), r#"keys ["items"]"#);
    assert_has(select("items.#.id"), "must be a JSONPath");
    assert_has(select(&"$[?@".repeat(50)), "limit");
}

#[test]
fn ask_returns_the_answer_in_place_of_the_page() {
    let (rig, site) = (Rig::new(), Site::start());
    let call = Reply::call("fetch", json!({"url": site.url("/text"), "ask": "Which words?"}));
    rig.session(&ONLINE)
        .converse("look", [call, Reply::text("Simple ones."), Reply::text("Done.")]);
    let requests = rig.model.requests();
    assert!(requests[1].mentions("Which words?") && requests[1].mentions("plain words"));
    assert_eq!(requests[2].tool_results(), ["Simple ones."]);
}

#[test]
fn the_rest_of_a_long_page_can_be_searched() {
    let (rig, site) = (Rig::new(), Site::start());
    let mut session = rig.session(&ONLINE);
    let result = session.call("fetch", json!({"url": site.url("/long")}));
    let file = result.split("All of it is in ").nth(1).unwrap().split(": ").next().unwrap();
    assert!(result.len() <= 51_200);
    assert_has(session.call("grep", json!({"pattern": "the end", "path": file})), "50001");
}

#[test]
fn a_failure_names_its_cause() {
    let (rig, site) = (Rig::new(), Site::start());
    let mut session = rig.session(&ONLINE);
    for (url, cause) in [
        (site.url("/absent"), "404 Not Found.\nno such page"),
        (site.url("/huge"), "limit of 16 MiB"),
        (site.url("/announced"), "limit of 16 MiB"),
        (site.url("/bottomless"), "nests more than"),
        (site.url("/binary"), "binary data"),
        (site.url("/loop"), "more than 10 times"),
        (site.url("/to?file:///a"), "no web address"),
        ("file:///a".into(), "only http and https"),
        ("http://".into(), "not a URL"),
    ] {
        assert_has(session.call("fetch", json!({"url": url})), cause);
    }
}

#[test]
fn a_redirect_reaches_another_private_server_only_by_a_rule() {
    let (rig, site, inner) = (Rig::new(), Site::start(), Site::start());
    let detour = json!({"url": site.url(&format!("/to?{}", inner.url("/text")))});
    let rule = format!("fetch(127.0.0.1:{})", inner.port);
    let mut session = rig.session(&ONLINE);
    assert_has(session.call("fetch", json!({"url": site.url("/to?/text")})), "plain words");
    assert_has(session.call("fetch", detour.clone()), &rule);

    rig.write("~/.kit.json", json!({"permissions": {"allow": [rule], "deny": [rule]}}).to_string());
    assert_has(rig.session(&ONLINE).call("fetch", detour.clone()), "deny rule");
    assert_eq!(inner.visits.load(Ordering::SeqCst), 0);

    rig.write("~/.kit.json", json!({"permissions": {"allow": [rule]}}).to_string());
    assert_has(rig.session(&ONLINE).call("fetch", detour), "plain words");
}

#[test]
fn a_name_is_judged_by_the_address_it_resolves_to() {
    let (rig, site) = (Rig::new(), Site::start());
    let by_name = json!({"url": format!("localhost:{}/text", site.port)});
    rig.write("~/.kit.yml", "permissions: {deny: ['fetch(127.*)']}");
    assert_has(rig.session(&ONLINE).call("fetch", by_name.clone()), "forbids its address");
    assert_eq!(site.visits.load(Ordering::SeqCst), 0);
    rig.write("~/.kit.yml", "");
    assert_has(rig.session(&ONLINE).call("fetch", by_name), "plain words");
}
