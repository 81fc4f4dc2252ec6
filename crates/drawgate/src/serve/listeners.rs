//! Binds every listener at once, and works out the public URLs from them.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use drawgate_model::HttpUrl;
use socket2::{Domain, Socket, Type};

use crate::arguments::Role;
use crate::failure::{Failure, Result};
use crate::settings::Settings;

const BACKLOG: i32 = 4096;

struct Bound {
    /// Its setting, such as `gateway.https`.
    key: &'static str,
    address: SocketAddr,
    socket: TcpListener,
}

pub struct Listeners(Vec<Bound>);

pub struct PublicUrls {
    pub gateway: Option<HttpUrl>,
    pub control: HttpUrl,
    pub keys: HttpUrl,
}

impl Bound {
    fn is_of(&self, part: &str) -> bool {
        self.key.split('.').next() == Some(part)
    }

    fn is_secure(&self) -> bool {
        self.key.ends_with("https")
    }

    fn url_at(&self, address: SocketAddr) -> String {
        format!("{}://{address}", if self.is_secure() { "https" } else { "http" })
    }
}

impl Listeners {
    pub fn bind(settings: &Settings, roles: &[Role]) -> Result<Self> {
        let is_wanted = |key: &str| match key.split('.').next() {
            Some("gateway") => roles.contains(&Role::Gateway),
            Some("keys") => roles.contains(&Role::Keys),
            _ => true,
        };
        let bind = |&(key, address): &(&'static str, SocketAddr)| {
            let socket = listen(address).map_err(|error| match error.kind() {
                io::ErrorKind::AddrInUse => format!("{key}: the address {address} is already in use; free it, or choose another with --set {key}=HOST:PORT"),
                _ => format!("{key}: cannot listen on {address}: {error}"),
            });
            let socket = socket.map_err(Failure::new)?;
            Ok(Bound { key, address: socket.local_addr()?, socket })
        };
        settings.listeners.iter().filter(|(key, _)| is_wanted(key)).map(bind).collect::<Result<_>>().map(Self)
    }

    pub fn public_urls(&self, settings: &Settings) -> Result<PublicUrls> {
        let first = |part: &str| self.0.iter().find(|bound| bound.is_of(part));
        let parse = |url: String| url.parse::<HttpUrl>().map_err(Failure::new);
        // Others must be able to reach these, and a wildcard address does not say how.
        let own_url = |part: &str| match first(part) {
            Some(bound) if bound.address.ip().is_unspecified() => Err(Failure::new(format!(
                "{part}.url must be set, because {} is the wildcard address {}",
                bound.key, bound.address
            ))),
            bound => bound.map(|bound| parse(bound.url_at(bound.address))).transpose(),
        };
        let control = match &settings.control_url {
            Some(url) => url.clone(),
            None if settings.database_url.is_some() => {
                return Err(Failure::new(
                    "control.url must be set with a database.url, so that every node names the same issuer",
                ));
            }
            None => own_url("control")?
                .ok_or_else(|| Failure::new("control.url must be set when both control listeners are off"))?,
        };
        let keys = settings
            .keys_url
            .clone()
            .map_or_else(|| own_url("keys"), |url| Ok(Some(url)))?
            .unwrap_or_else(|| control.clone());
        let local = |bound: &Bound| match bound.address.ip().is_unspecified() {
            true => bound.url_at((Ipv4Addr::LOCALHOST, bound.address.port()).into()),
            false => bound.url_at(bound.address),
        };
        let gateway = settings
            .gateway_url
            .clone()
            .map(Ok)
            .or_else(|| first("gateway").map(|bound| parse(local(bound))))
            .transpose()?;
        Ok(PublicUrls { gateway, control, keys })
    }

    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.0.iter().map(|bound| bound.address).collect()
    }

    pub fn banner(&self) -> String {
        let lines: String =
            self.0.iter().map(|bound| format!("  {:14} {}\n", bound.key, bound.url_at(bound.address))).collect();
        format!("{lines}Drawgate is ready.\n")
    }

    /// The sockets of one part, each with whether it is for TLS.
    pub fn take(&mut self, part: &str) -> Vec<(TcpListener, bool)> {
        let taken = self.0.extract_if(.., |bound| bound.is_of(part));
        let logged = taken.inspect(|bound| tracing::info!(listener = bound.key, address = %bound.address, "listening"));
        logged.map(|bound| (bound.is_secure(), bound.socket)).map(|(secure, socket)| (socket, secure)).collect()
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}
