//! kit killed, starved of room, kept waiting and kept running. docs/endurance.md has the full runs.

mod disk;
mod documents;
mod hazards;
mod kills;
mod limits;
pub mod process;
mod shown;
mod stall;
mod turns;
mod work;

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader};
use std::net::{TcpListener, TcpStream};

use conformance::testing::{WIRES, scale};
const UNCONFINED: &[&str] = &["--approval", "auto", "--sandbox", "off"];

/// All that went wrong in a long run, so that one kind of fault does not hide the others.
#[derive(Default)]
struct Faults(BTreeMap<&'static str, Vec<String>>);

impl Faults {
    fn note(&mut self, kind: &'static str, details: impl IntoIterator<Item = String>) {
        details.into_iter().for_each(|detail| self.0.entry(kind).or_default().push(detail));
    }

    #[track_caller]
    fn assert_none(&self) {
        let describe = |(kind, details): (_, &Vec<String>)| {
            format!("{} × {kind}: {:#?}\n", details.len(), &details[..details.len().min(6)])
        };
        assert!(self.0.is_empty(), "{}", self.0.iter().map(describe).collect::<String>());
    }
}

/// The address of a web server on loopback. `respond` writes all of each response.
pub fn site(respond: impl Fn(&mut TcpStream) -> io::Result<()> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            _ = respond(&mut stream);
        }
    });
    url
}
