//! An SMTP server on loopback that keeps what it is sent.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use super::{Setup, eventually};

pub struct Mailbox {
    port: u16,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    /// Each recipient, with the message.
    letters: Mutex<Vec<(String, String)>>,
    refusals: AtomicUsize,
    is_closed: AtomicBool,
}

impl Mailbox {
    pub fn start() -> Self {
        let (socket, state) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<State>::default());
        let (port, shared) = (socket.local_addr().unwrap().port(), state.clone());
        std::thread::spawn(move || {
            for stream in socket.incoming().flatten().take_while(|_| !shared.is_closed.load(SeqCst)) {
                shared.converse(stream).ok();
            }
        });
        Self { port, state }
    }

    pub fn serve(&self, setup: Setup) -> Setup {
        setup.set(&format!("smtp.url=smtp://127.0.0.1:{}", self.port)).set("smtp.from=APIs <apis@example.com>")
    }

    /// Answers the next message with 451.
    pub fn refuse_once(&self) {
        self.state.refusals.store(1, SeqCst);
    }

    /// Waits for the next message to this address.
    #[track_caller]
    pub fn take(&self, address: &str) -> String {
        let position = || self.state.letters.lock().unwrap().iter().position(|(to, _)| to == address);
        eventually(&format!("a message to {address}"), || position().is_some());
        let index = position().unwrap();
        self.state.letters.lock().unwrap().remove(index).1
    }

    /// What follows `#` in the link of the next message.
    #[track_caller]
    pub fn take_token(&self, address: &str) -> String {
        self.take(address).split_once("/account/").unwrap().1.split(['#', '\r']).nth(1).unwrap().into()
    }

    pub fn waiting(&self) -> usize {
        self.state.letters.lock().unwrap().len()
    }
}

impl State {
    fn converse(&self, mut stream: TcpStream) -> io::Result<()> {
        let (mut lines, mut to) = (BufReader::new(stream.try_clone()?).lines().map_while(Result::ok), String::new());
        stream.write_all(b"220 test\r\n")?;
        while let Some(line) = lines.next() {
            let answer = match &line[..4] {
                "QUIT" => return stream.write_all(b"221 bye\r\n"),
                "RCPT" => (to = line.split(['<', '>']).nth(1).unwrap().into(), "250 ok").1,
                "DATA" if self.refusals.swap(0, SeqCst) > 0 => "451 later",
                "DATA" => {
                    stream.write_all(b"354 go on\r\n")?;
                    let text: String =
                        lines.by_ref().take_while(|line| line != ".").map(|line| line + "\r\n").collect();
                    self.letters.lock().unwrap().push((to.clone(), text.replace("=\r\n", "")));
                    "250 ok"
                }
                _ => "250 ok",
            };
            write!(stream, "{answer}\r\n")?;
        }
        Ok(())
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        self.state.is_closed.store(true, SeqCst);
        TcpStream::connect(("127.0.0.1", self.port)).ok();
    }
}
