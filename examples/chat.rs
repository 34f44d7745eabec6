//! A chat on the SDK: each line of input is a prompt. An argument names a session to go on with.

use std::io;

use kit::{Event, Kit};

fn main() -> kit::Result<()> {
    kit::block_on(async {
        let mut kit = Kit::builder().start().await?;
        if let Some(session) = std::env::args().nth(1) {
            kit.load(&session).await?;
        }
        // Blocking is harmless here: kit has nothing to do between turns.
        for prompt in io::stdin().lines() {
            kit.stream(&prompt?, |event| {
                if let Event::Text { text } = event {
                    print!("{text}");
                }
            })
            .await?;
            println!();
        }
        kit.close().await
    })
}
