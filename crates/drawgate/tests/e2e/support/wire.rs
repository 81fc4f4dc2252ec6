//! HTTP/1 by hand, so that tests choose and see every byte.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use base64::Engine;
use serde_json::Value;

pub trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

#[derive(Clone, Debug, Default)]
pub struct Message {
    pub line: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    pub trailers: Vec<(String, String)>,
}

impl Message {
    pub fn status(&self) -> u16 {
        self.target().parse().unwrap()
    }

    pub fn target(&self) -> &str {
        self.line.split(' ').nth(1).unwrap()
    }

    pub fn all(&self, name: &str) -> Vec<&str> {
        self.headers.iter().filter(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str()).collect()
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> Option<&str> {
        let all = self.all(name);
        assert!(all.len() < 2, "{name} is repeated: {all:?}");
        all.first().copied()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("not JSON: {} {}", self.line, self.text()))
    }

    /// The status, and the code if it is an error document: `200`, `403 not-subscribed`.
    pub fn verdict(&self) -> String {
        let json = serde_json::from_slice::<Value>(&self.body).unwrap_or_default();
        match json["code"].as_str().or(json["error"].as_str()) {
            Some(code) => format!("{} {code}", self.status()),
            None => self.status().to_string(),
        }
    }
}

pub struct Connection {
    reader: BufReader<Box<dyn Stream>>,
    pub socket: TcpStream,
}

impl Connection {
    pub fn over(socket: TcpStream, wrap: impl FnOnce(TcpStream) -> Box<dyn Stream>) -> Self {
        socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        socket.set_nodelay(true).unwrap();
        Self { reader: BufReader::new(wrap(socket.try_clone().unwrap())), socket }
    }

    pub fn try_open(port: u16) -> io::Result<Self> {
        Ok(Self::over(TcpStream::connect(("127.0.0.1", port))?, |socket| Box::new(socket)))
    }

    pub fn open(port: u16) -> Self {
        Self::try_open(port).unwrap()
    }

    pub fn open_tls(port: u16, name: &str, config: std::sync::Arc<rustls::ClientConfig>) -> Self {
        let session = rustls::ClientConnection::new(config, name.to_owned().try_into().unwrap()).unwrap();
        Self::over(TcpStream::connect(("127.0.0.1", port)).unwrap(), |socket| {
            Box::new(rustls::StreamOwned::new(session, socket))
        })
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        self.reader.get_mut().write_all(bytes.as_ref())?;
        self.reader.get_mut().flush()
    }

    fn line(&mut self) -> io::Result<String> {
        let mut line = Vec::new();
        self.reader.read_until(b'\n', &mut line)?;
        let line = line.strip_suffix(b"\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(String::from_utf8_lossy(line).into_owned())
    }

    fn fields(&mut self) -> io::Result<Vec<(String, String)>> {
        let mut fields = Vec::new();
        while let Some((name, value)) = self.line()?.split_once(':') {
            fields.push((name.to_owned(), value.trim_matches([' ', '\t']).to_owned()));
        }
        Ok(fields)
    }

    pub fn read_head(&mut self) -> io::Result<Message> {
        Ok(Message { line: self.line()?, headers: self.fields()?, ..Message::default() })
    }

    pub fn read_exactly(&mut self, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.reader.read_exact(&mut bytes).map(|()| bytes)
    }

    /// Empty for the last one.
    pub fn read_chunk(&mut self) -> io::Result<Vec<u8>> {
        let length = usize::from_str_radix(&self.line()?, 16).map_err(io::Error::other)?;
        let chunk = self.read_exactly(length)?;
        if length > 0 {
            self.line()?;
        }
        Ok(chunk)
    }

    pub fn read_body(&mut self, mut message: Message) -> io::Result<Message> {
        let is_reply = message.line.starts_with("HTTP/");
        if is_reply && matches!(message.status(), 100..200 | 204 | 304) {
            return Ok(message);
        }
        if message.header("transfer-encoding").is_some() {
            while let chunk @ [_, ..] = &self.read_chunk()?[..] {
                message.body.extend(chunk);
            }
            message.trailers = self.fields()?;
        } else if let Some(length) = message.header("content-length") {
            message.body = self.read_exactly(length.parse().map_err(io::Error::other)?)?;
        } else if is_reply {
            self.reader.read_to_end(&mut message.body)?;
        }
        Ok(message)
    }

    pub fn read(&mut self) -> io::Result<Message> {
        let head = self.read_head()?;
        self.read_body(head)
    }

    pub fn try_send(&mut self, request: &Request) -> io::Result<Message> {
        self.write(request.bytes())?;
        if request.line.starts_with("HEAD ") { self.read_head() } else { self.read() }
    }

    #[track_caller]
    pub fn send(&mut self, request: &Request) -> Message {
        self.try_send(request).unwrap()
    }

    /// Waits for the other side to close, and fails if it says more first.
    pub fn is_closed(&mut self) -> bool {
        self.reader.fill_buf().map_or_else(|error| error.kind() != io::ErrorKind::WouldBlock, <[u8]>::is_empty)
    }
}

#[derive(Clone)]
pub struct Request {
    port: u16,
    line: String,
    headers: Vec<(String, String)>,
    body: Option<Vec<u8>>,
}

impl Request {
    /// `line` is a method and a target.
    pub fn new(port: u16, line: &str) -> Self {
        Self { port, line: line.into(), headers: Vec::new(), body: None }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn bearer(self, token: &str) -> Self {
        self.header("Authorization", &format!("Bearer {token}"))
    }

    pub fn basic(self, name: &str, password: &str) -> Self {
        self.header(
            "Authorization",
            &format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(format!("{name}:{password}"))),
        )
    }

    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: Some(body.into()), ..self }
    }

    pub fn json(self, json: Value) -> Self {
        self.header("Content-Type", "application/json").body(json.to_string())
    }

    pub fn form(self, form: &str) -> Self {
        self.header("Content-Type", "application/x-www-form-urlencoded").body(form)
    }

    pub fn bytes(&self) -> Vec<u8> {
        let mut head = format!("{} HTTP/1.1\r\n", self.line);
        if self.headers.iter().all(|(name, _)| name != "Host") {
            head += "Host: localhost\r\n";
        }
        head.extend(self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        head.extend(self.body.iter().map(|body| format!("Content-Length: {}\r\n", body.len())));
        [head.as_bytes(), b"\r\n", self.body.as_deref().unwrap_or_default()].concat()
    }

    /// Sends it on a new connection, and leaves the reply to be read.
    pub fn start(&self) -> Connection {
        let mut connection = Connection::open(self.port);
        connection.write(self.bytes()).unwrap();
        connection
    }

    pub fn try_send(&self) -> io::Result<Message> {
        Connection::try_open(self.port)?.try_send(self)
    }

    #[track_caller]
    pub fn send(&self) -> Message {
        self.try_send().unwrap()
    }

    #[track_caller]
    pub fn verdict(&self) -> String {
        self.send().verdict()
    }
}
