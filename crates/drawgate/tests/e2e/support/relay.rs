//! A stretch of network that a test can cut, silence, and listen in on.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

/// A relay remembers this many bytes of what the server has sent.
const MOST_HEARD: usize = 16 << 20;

pub struct Relay {
    pub url: String,
    pub port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    is_cut: bool,
    is_silent: bool,
    sockets: Vec<Weak<TcpStream>>,
    /// What the server has sent.
    heard: Vec<u8>,
    /// A text that the server sends, and one of the same length that arrives in its place.
    swap: Option<[&'static str; 2]>,
}

impl State {
    fn overhear(&mut self, bytes: &mut [u8]) {
        if self.heard.len() < MOST_HEARD {
            self.heard.extend_from_slice(bytes);
        }
        let Some([old, new]) = self.swap else { return };
        for at in 0..bytes.len() {
            if bytes[at..].starts_with(old.as_bytes()) {
                bytes[at..at + old.len()].copy_from_slice(new.as_bytes());
            }
        }
    }
}

fn forward(mut from: &TcpStream, mut to: &TcpStream, state: &Mutex<State>, is_from_server: bool) {
    to.set_nodelay(true).ok();
    let mut buffer = [0; 1 << 16];
    loop {
        let length = from.read(&mut buffer).unwrap_or(0);
        while state.lock().unwrap().is_silent {
            std::thread::sleep(Duration::from_millis(20));
        }
        if is_from_server {
            state.lock().unwrap().overhear(&mut buffer[..length]);
        }
        if length == 0 || to.write_all(&buffer[..length]).is_err() {
            to.shutdown(Shutdown::Both).ok();
            return;
        }
    }
}

impl Relay {
    pub fn to(server_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let state = Arc::<Mutex<State>>::default();
        let weak = Arc::downgrade(&state);
        std::thread::spawn(move || {
            while let (Ok((client, _)), Some(state)) = (listener.accept(), weak.upgrade()) {
                let mut locked = state.lock().unwrap();
                let Some(Ok(server)) = (!locked.is_cut).then(|| TcpStream::connect(("127.0.0.1", server_port))) else {
                    continue;
                };
                let [client, server] = [client, server].map(Arc::new);
                locked.sockets.extend([&client, &server].map(Arc::downgrade));
                for (from, to, is_from_server) in [(client.clone(), server.clone(), false), (server, client, true)] {
                    let state = state.clone();
                    std::thread::spawn(move || forward(&from, &to, &state, is_from_server));
                }
            }
        });
        Self { url: format!("http://127.0.0.1:{port}"), port, state }
    }

    /// Closes every connection, and refuses new ones.
    pub fn cut(&self, is_cut: bool) {
        let mut state = self.state.lock().unwrap();
        state.is_cut = is_cut;
        for socket in state.sockets.extract_if(.., |_| is_cut).filter_map(|socket| socket.upgrade()) {
            socket.shutdown(Shutdown::Both).ok();
        }
    }

    /// Holds back every byte, and the end of a connection too. They arrive late, as TCP would deliver them.
    pub fn silence(&self, is_silent: bool) {
        self.state.lock().unwrap().is_silent = is_silent;
    }

    pub fn swap(&self, texts: Option<[&'static str; 2]>) {
        self.state.lock().unwrap().swap = texts;
    }

    /// What the server has sent since this was last asked.
    pub fn heard(&self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.state.lock().unwrap().heard)).into()
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.cut(true);
        self.silence(false);
    }
}
