//! A stretch of network that a test can cut, and listen in on.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub struct Relay {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    is_cut: bool,
    sockets: Vec<TcpStream>,
    /// All that the server has sent.
    heard: Vec<u8>,
    /// A text that the server sends, and one of the same length that arrives in its place.
    swap: Option<[&'static str; 2]>,
}

impl Relay {
    pub fn to(port: u16) -> Self {
        let (listener, state) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<State>>::default());
        let (url, weak) = (format!("http://{}", listener.local_addr().unwrap()), Arc::downgrade(&state));
        std::thread::spawn(move || {
            while let (Ok((client, _)), Some(state)) = (listener.accept(), weak.upgrade()) {
                let mut locked = state.lock().unwrap();
                let Some(Ok(server)) = (!locked.is_cut).then(|| TcpStream::connect(("127.0.0.1", port))) else {
                    continue;
                };
                for (from, to, is_heard) in [(&client, &server, false), (&server, &client, true)] {
                    let ([mut from, mut to], state) = ([from, to].map(|it| it.try_clone().unwrap()), state.clone());
                    to.set_nodelay(true).ok();
                    std::thread::spawn(move || {
                        let mut buffer = [0; 1 << 16];
                        while let Ok(length @ 1..) = from.read(&mut buffer) {
                            state.lock().unwrap().heard.extend(if is_heard { &buffer[..length] } else { &[] });
                            if let Some([old, new]) = state.lock().unwrap().swap.filter(|_| is_heard) {
                                for at in 0..length.saturating_sub(old.len()) {
                                    if buffer[at..].starts_with(old.as_bytes()) {
                                        buffer[at..at + old.len()].copy_from_slice(new.as_bytes());
                                    }
                                }
                            }
                            to.write_all(&buffer[..length]).ok();
                        }
                        to.shutdown(Shutdown::Both).ok();
                    });
                }
                locked.sockets.extend([client, server]);
            }
        });
        Self { url, state }
    }

    pub fn cut(&self, is_cut: bool) {
        let mut state = self.state.lock().unwrap();
        state.is_cut = is_cut;
        state.sockets.extract_if(.., |_| is_cut).for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
    }

    pub fn swap(&self, texts: Option<[&'static str; 2]>) {
        self.state.lock().unwrap().swap = texts;
    }

    /// Since the last time.
    pub fn heard(&self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.state.lock().unwrap().heard)).into()
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.cut(true);
    }
}
