//! Which addresses backends may be at. The rules judge the address that is dialled, never the name that led to it.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

use drawgate_model::HttpUrl;
use ipnet::IpNet;

/// Why an address may not be dialled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Forbidden {
    /// The address is in a denied network.
    #[error("{0} is in `backends.deny`")]
    Denied(IpAddr),
    /// There are allowed networks, and the address is in none.
    #[error("{0} is not in `backends.allow`")]
    NotAllowed(IpAddr),
    /// The address is link-local, and no allowed network names it.
    #[error("{0} is link-local or a cloud's metadata service; only naming it in `backends.allow` opens it")]
    LinkLocal(IpAddr),
    /// The address is unspecified, multicast or broadcast.
    #[error("{0} is not the address of one host")]
    NotAHost(IpAddr),
    /// The address leads back to this process.
    #[error("{0} is one of Drawgate's own listeners; see `backends.allow_own_listeners`")]
    OwnListener(SocketAddr),
}

/// The networks that may be dialled.
#[derive(Clone, Debug, Default)]
pub struct NetworkRules {
    /// If this is empty, every network is allowed.
    pub allow: Vec<IpNet>,
    /// These networks are refused even if they are allowed.
    pub deny: Vec<IpNet>,
    /// The addresses that this process listens on, which are refused.
    pub own_listeners: Vec<SocketAddr>,
}

impl NetworkRules {
    /// Refuses an address that may not be dialled.
    pub fn check(&self, address: SocketAddr) -> Result<(), Forbidden> {
        let ip = effective(address.ip());
        let is_listed =
            |networks: &[IpNet], fits: fn(&IpNet) -> bool| networks.iter().any(|it| it.contains(&ip) && fits(it));
        let reaches = |own: &SocketAddr| {
            own.port() == address.port() && (effective(own.ip()) == ip || (own.ip().is_unspecified() && is_ours(ip)))
        };
        if is_listed(&self.deny, |_| true) {
            Err(Forbidden::Denied(ip))
        } else if ip.is_unspecified() || ip.is_multicast() || ip == Ipv4Addr::BROADCAST {
            Err(Forbidden::NotAHost(ip))
        // A wide entry such as 0.0.0.0/0 does not count as naming it.
        } else if is_link_local(ip)
            && !is_listed(&self.allow, |it| is_link_local(it.network()) && is_link_local(it.broadcast()))
        {
            Err(Forbidden::LinkLocal(ip))
        } else if !self.allow.is_empty() && !is_listed(&self.allow, |_| true) {
            Err(Forbidden::NotAllowed(ip))
        } else if self.own_listeners.iter().any(reaches) {
            Err(Forbidden::OwnListener(address))
        } else {
            Ok(())
        }
    }

    /// Refuses a URL whose address is known to be forbidden without asking a resolver.
    pub fn check_url(&self, url: &HttpUrl) -> Result<(), Forbidden> {
        let ip = if url.host == "localhost" { Ok(Ipv4Addr::LOCALHOST.into()) } else { url.host.parse::<IpAddr>() };
        ip.map_or(Ok(()), |ip| self.check((ip, url.port).into()))
    }
}

/// The IPv4 address that an IPv6 one stands for, by mapping or by NAT64 (RFC 6052), or else the address itself.
fn effective(ip: IpAddr) -> IpAddr {
    match ip {
        IpAddr::V6(v6) if v6.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            Ipv4Addr::from_bits(v6.to_bits() as u32).into()
        }
        _ => ip.to_canonical(),
    }
}

fn is_link_local(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(v4) => v4.is_link_local(),
        IpAddr::V6(v6) => v6.is_unicast_link_local() || v6 == Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254),
    }
}

/// Only an address of this machine can be bound. Nothing is sent.
fn is_ours(ip: IpAddr) -> bool {
    ip.is_loopback() || UdpSocket::bind((ip, 0)).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The classifier alone: none of these addresses is contacted.
    fn verdict(allow: &[&str], deny: &[&str], address: &str) -> String {
        let networks = |list: &[&str]| list.iter().map(|network| network.parse().unwrap()).collect();
        let own_listeners = vec!["127.0.0.1:9763".parse().unwrap(), "0.0.0.0:8280".parse().unwrap()];
        let rules = NetworkRules { allow: networks(allow), deny: networks(deny), own_listeners };
        format!("{:?}", rules.check(address.parse().unwrap()).err())
            .replace("Some(", "")
            .split('(')
            .next()
            .unwrap()
            .into()
    }

    #[test]
    fn link_local_addresses_and_own_listeners_are_refused_in_any_spelling() {
        for (address, expected) in [
            ("169.254.10.1:80", "LinkLocal"),
            ("[::ffff:169.254.10.1]:80", "LinkLocal"),
            ("[64:ff9b::169.254.10.1]:80", "LinkLocal"),
            ("[fe80::1]:80", "LinkLocal"),
            ("[fd00:ec2::254]:80", "LinkLocal"),
            ("0.0.0.0:9763", "NotAHost"),
            ("[::]:80", "NotAHost"),
            ("224.0.0.1:80", "NotAHost"),
            ("127.0.0.1:9763", "OwnListener"),
            ("[::ffff:127.0.0.1]:9763", "OwnListener"),
            ("127.0.0.9:8280", "OwnListener"),
            ("127.0.0.9:9763", "None"),
            ("10.0.0.1:80", "None"),
        ] {
            assert_eq!(verdict(&[], &[], address), expected, "{address}");
        }
    }

    #[test]
    fn deny_beats_allow_and_link_local_must_be_named() {
        assert_eq!(verdict(&["10.0.0.0/8"], &["10.1.0.0/16"], "10.1.0.1:80"), "Denied");
        assert_eq!(verdict(&["10.0.0.0/8"], &["10.1.0.0/16"], "10.2.0.1:80"), "None");
        assert_eq!(verdict(&["10.0.0.0/8"], &[], "192.0.2.1:80"), "NotAllowed");
        assert_eq!(verdict(&["0.0.0.0/0"], &[], "169.254.10.1:80"), "LinkLocal");
        assert_eq!(verdict(&["169.254.10.0/24"], &[], "169.254.10.1:80"), "None");
    }
}
