//! An SMTP server on loopback that keeps what it is sent.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use base64::prelude::*;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::backend::serving_tls;
use super::{Setup, eventually};

const GREETING: &[u8] = b"220 test\r\n";

pub struct Mailbox {
    port: u16,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    /// Each recipient, with the message.
    letters: Mutex<Vec<(String, String)>>,
    /// What each `AUTH PLAIN` held.
    logins: Mutex<Vec<String>>,
    tls: Option<Arc<ServerConfig>>,
    /// Whether TLS waits for `STARTTLS`.
    starts_plain: bool,
    refusals: AtomicUsize,
    is_closed: AtomicBool,
}

impl Mailbox {
    pub fn start() -> Self {
        Self::of(State { starts_plain: true, ..State::default() })
    }

    pub fn over_tls(identity: &(String, String)) -> Self {
        Self::of(State { tls: Some(serving_tls(identity)), ..State::default() })
    }

    pub fn with_starttls(identity: &(String, String)) -> Self {
        Self::of(State { tls: Some(serving_tls(identity)), starts_plain: true, ..State::default() })
    }

    fn of(state: State) -> Self {
        let (socket, state) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(state));
        let (port, shared) = (socket.local_addr().unwrap().port(), state.clone());
        std::thread::spawn(move || {
            for stream in socket.incoming().flatten().take_while(|_| !shared.is_closed.load(SeqCst)) {
                shared.accept(stream).ok();
            }
        });
        Self { port, state }
    }

    pub fn serve(&self, setup: Setup) -> Setup {
        self.serve_at(setup, "smtp://HOST")
    }

    /// `HOST` in the URL stands for this server.
    pub fn serve_at(&self, setup: Setup, url: &str) -> Setup {
        let url = url.replace("HOST", &format!("127.0.0.1:{}", self.port));
        setup.set(&format!("smtp.url={url}")).set("smtp.from=APIs <apis@example.com>")
    }

    pub fn logins(&self) -> Vec<String> {
        self.state.logins.lock().unwrap().clone()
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
    fn accept(&self, mut socket: TcpStream) -> io::Result<()> {
        if self.starts_plain {
            socket.write_all(GREETING)?;
            self.converse(&mut socket, self.tls.is_some())?;
        }
        let Some(tls) = &self.tls else { return Ok(()) };
        let mut stream = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket);
        if !self.starts_plain {
            stream.write_all(GREETING)?;
        }
        self.converse(stream, false)
    }

    /// Returns at `QUIT` or `STARTTLS`. Where TLS is on offer, nothing else is taken before it.
    fn converse(&self, stream: impl Read + Write, offers_tls: bool) -> io::Result<()> {
        let (mut stream, mut to) = (BufReader::new(stream), String::new());
        while let Some(line) = stream.by_ref().lines().next().transpose()? {
            let answer = match &line[..4] {
                "QUIT" => return stream.get_mut().write_all(b"221 bye\r\n"),
                "STAR" => return stream.get_mut().write_all(b"220 go on\r\n"),
                "EHLO" if offers_tls => "250-test\r\n250 STARTTLS",
                "EHLO" => "250-test\r\n250 AUTH PLAIN",
                _ if offers_tls => "530 STARTTLS first",
                "AUTH" => {
                    let login = BASE64_STANDARD.decode(line.trim_start_matches("AUTH PLAIN ")).unwrap();
                    self.logins.lock().unwrap().push(String::from_utf8(login).unwrap());
                    "235 ok"
                }
                "RCPT" => (to = line.split(['<', '>']).nth(1).unwrap().into(), "250 ok").1,
                "DATA" if self.refusals.swap(0, SeqCst) > 0 => "451 later",
                "DATA" => {
                    stream.get_mut().write_all(b"354 go on\r\n")?;
                    let lines = stream.by_ref().lines().map_while(Result::ok);
                    let text: String = lines.take_while(|line| line != ".").map(|line| line + "\r\n").collect();
                    self.letters.lock().unwrap().push((to.clone(), text.replace("=\r\n", "")));
                    "250 ok"
                }
                _ => "250 ok",
            };
            write!(stream.get_mut(), "{answer}\r\n")?;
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
