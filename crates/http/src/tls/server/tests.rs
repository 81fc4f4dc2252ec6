use futures_util::FutureExt;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::PrivateKeyDer;
use rustls::version::{TLS12, TLS13};
use rustls::{AlertDescription, ClientConfig, ClientConnection, HandshakeKind, RootCertStore};
use tokio::io::{AsyncReadExt, DuplexStream, duplex};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream as ClientStream;

use super::*;

fn configs(is_old: bool) -> (Arc<ServerConfig>, ClientConfig) {
    configs_with(crate::provider(), is_old)
}

fn configs_with(of_server: Arc<CryptoProvider>, is_old: bool) -> (Arc<ServerConfig>, ClientConfig) {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).expect("a certificate");
    let server = ServerConfig::builder_with_provider(of_server)
        .with_safe_default_protocol_versions()
        .expect("versions")
        .with_no_client_auth()
        .with_single_cert(vec![made.cert.der().clone()], PrivateKeyDer::from(made.signing_key));
    let mut roots = RootCertStore::empty();
    roots.add(made.cert.der().clone()).expect("a root");
    let client = ClientConfig::builder_with_provider(crate::provider())
        .with_protocol_versions(&[if is_old { &TLS12 } else { &TLS13 }])
        .expect("a version");
    let mut server = server.expect("a configuration");
    server.alpn_protocols = vec![b"h2".into()];
    (Arc::new(server), client.with_root_certificates(roots).with_no_client_auth())
}

fn run<T>(test: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
    runtime.block_on(async { tokio::time::timeout(std::time::Duration::from_secs(60), test).await.expect("no hang") })
}

/// The pipe between the two holds at most `room` bytes, which cuts records at every place.
async fn connect(
    (server, client): (Arc<ServerConfig>, ClientConfig),
    room: usize,
) -> (io::Result<TlsStream<DuplexStream>>, io::Result<ClientStream<DuplexStream>>) {
    let (near, far) = duplex(room);
    let choose = |hello: ClientHello<'_>| {
        assert_eq!(hello.server_name(), Some("localhost"));
        server
    };
    let connector = TlsConnector::from(Arc::new(client));
    tokio::join!(TlsStream::accept(near, choose), connector.connect("localhost".try_into().expect("a name"), far))
}

async fn pair(is_old: bool) -> (TlsStream<DuplexStream>, ClientStream<DuplexStream>) {
    let (server, client) = connect(configs(is_old), 1 << 20).await;
    (server.expect("a handshake"), client.expect("a handshake"))
}

fn alert(error: io::Error) -> Option<AlertDescription> {
    match error.get_ref()?.downcast_ref()? {
        rustls::Error::AlertReceived(alert) => Some(*alert),
        _ => None,
    }
}

fn records_of(session: &mut ClientConnection, text: &[u8]) -> Vec<u8> {
    let mut records = Vec::new();
    io::Write::write_all(&mut session.writer(), text).expect("room");
    while session.wants_write() {
        session.write_tls(&mut records).expect("room");
    }
    records
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn bytes_pass_both_ways_whole_however_records_and_writes_are_cut(
        is_old: bool,
        is_appending: bool,
        room in prop_oneof![600..3000_usize, 3000..300_000_usize],
        fragment in prop_oneof![Just(None), (32..400_usize).prop_map(Some)],
        read_size in 50..40_000_usize,
        sizes in prop::collection::vec(prop_oneof![3 => 0..40_usize, 3 => 0..5000_usize, 1 => 0..90_000_usize], 1..24),
    ) {
        let pieces: Vec<Vec<u8>> =
            sizes.iter().enumerate().map(|(at, size)| (0..*size).map(|it| (it * 7 + it / 256 + at) as u8).collect()).collect();
        let (heard, echoed) = run(async {
            let mut configs = configs(is_old);
            configs.1.max_fragment_size = fragment;
            let (server, client) = connect(configs, room).await;
            let (mut server, mut client) = (server?, client?);
            let serving = async {
                let (mut heard, mut unread, mut buffer) = (Vec::new(), Bytes::new(), vec![0; read_size]);
                while is_appending && poll_fn(|cx| server.poll_append(cx, &mut unread)).await? {
                    // Some is left unread, as part of a request would be.
                    heard.extend(unread.split_to(unread.len().min(read_size)));
                }
                heard.extend(unread);
                while let length @ 1.. = server.read(&mut buffer).await? {
                    heard.extend(&buffer[..length]);
                }
                let mut slices: Vec<_> = pieces.iter().map(|piece| IoSlice::new(piece)).collect();
                let mut left = &mut slices[..];
                while !left.is_empty() {
                    let written = server.write_vectored(left).await?;
                    IoSlice::advance_slices(&mut left, written);
                }
                server.shutdown().await.map(|()| heard)
            };
            let calling = async {
                for (at, piece) in pieces.iter().enumerate() {
                    if !is_old && at % 5 == 1 && !piece.is_empty() {
                        client.get_mut().1.refresh_traffic_keys().expect("new keys");
                    }
                    client.write_all(piece).await?;
                }
                client.shutdown().await?;
                let mut echoed = Vec::new();
                client.read_to_end(&mut echoed).await.map(|_| echoed)
            };
            tokio::try_join!(serving, calling)
        })?;
        prop_assert!(heard == pieces.concat() && echoed == heard);
    }

    #[test]
    fn a_damaged_record_is_never_read_and_nothing_is_read_or_written_after_it(is_old: bool, at: prop::sample::Index, bit in 0..8_u8) {
        run(async {
            let (mut server, mut client) = pair(is_old).await;
            let (socket, session) = client.get_mut();
            let mut damaged = records_of(session, b"pay 10");
            // Past the header, whose version is not protected.
            let at = 5 + at.index(damaged.len() - 5);
            damaged[at] ^= 1 << bit;
            socket.write_all(&damaged).await.expect("room");
            assert_eq!(server.read(&mut [0; 64]).await.expect_err("no plaintext").kind(), io::ErrorKind::InvalidData);

            damaged[at] ^= 1 << bit;
            socket.write_all(&damaged).await.expect("room");
            assert!(server.read(&mut [0; 64]).await.is_err() && server.write(b"paid").await.is_err());
            assert_eq!(alert(client.read(&mut [0; 64]).await.expect_err("an alert")), Some(AlertDescription::BadRecordMac));
        });
    }
}

#[test]
fn a_stream_that_is_cut_is_an_error_and_what_follows_its_proper_end_is_ignored() {
    run(async {
        let (mut server, mut client) = pair(false).await;
        client.write_all(b"half").await.expect("room");
        drop(client);
        let mut heard = Vec::new();
        assert_eq!(
            server.read_to_end(&mut heard).await.expect_err("no clean end").kind(),
            io::ErrorKind::UnexpectedEof
        );
        assert_eq!(heard, b"half");

        let (mut server, mut client) = pair(false).await;
        let (socket, session) = client.get_mut();
        let whole = records_of(session, b"whole");
        session.send_close_notify();
        socket.write_all(&[whole, records_of(session, b""), vec![0xff; 100_000]].concat()).await.expect("room");
        assert_eq!(server.read_to_end(&mut Vec::new()).await.expect("a clean end"), 5);
    });
}

#[test]
fn half_a_record_waits_while_a_reply_goes_out_and_another_caller_is_served() {
    run(async {
        let (mut server, mut client) = pair(false).await;
        let (socket, session) = client.get_mut();
        let (first, second) = (records_of(session, b"first"), records_of(session, b"second"));
        socket.write_all(&[&first, &second[..9]].concat()).await.expect("room");
        let mut buffer = [0; 64];
        assert_eq!(server.read(&mut buffer).await.expect("a record"), 5);
        server.write_all(b"reply").await.expect("room");
        let (mut other, mut caller) = pair(false).await;
        caller.write_all(&[1; 64]).await.expect("room");
        assert_eq!((other.read(&mut buffer).await.expect("a record"), buffer), (64, [1; 64]));
        socket.write_all(&second[9..]).await.expect("room");
        assert_eq!((server.read(&mut buffer).await.expect("a record"), &buffer[..6]), (6, &b"second"[..]));
        assert_eq!((client.read(&mut buffer).await.expect("a record"), &buffer[..5]), (5, &b"reply"[..]));
    });
}

#[test]
fn a_refused_handshake_tells_the_caller_why() {
    run(async {
        let mut configs = configs(false);
        configs.1.alpn_protocols = vec![b"spdy/3".into()];
        let (server, client) = connect(configs, 1 << 20).await;
        assert!(server.is_err());
        assert_eq!(alert(client.expect_err("an alert")), Some(AlertDescription::NoApplicationProtocol));
    });
}

#[test]
fn a_hello_that_is_not_tls_or_never_ends_is_refused_before_the_caller_has_gone() {
    let mut endless = b"\x16\x03\x01\x00\x04\x01\x00\xff\xff".to_vec();
    endless.extend(b"\x16\x03\x01\x00\x01x".repeat(20_000));
    for first in [b"GET / HTTP/1.1\r\n\r\n".to_vec(), endless] {
        run(async {
            let (near, mut far) = duplex(1 << 20);
            far.write_all(&first).await.expect("room");
            assert!(TlsStream::accept(near, |_| unreachable!("there is no hello")).await.is_err());
        });
    }
}

#[test]
fn a_hello_can_be_asked_for_again_and_a_session_resumed() {
    let mut provider = (*crate::provider()).clone();
    provider.kx_groups = vec![rustls::crypto::aws_lc_rs::kx_group::SECP256R1];
    let (server, client) = configs_with(provider.into(), false);
    run(async {
        for expected in [HandshakeKind::FullWithHelloRetryRequest, HandshakeKind::Resumed] {
            let (server, client) = connect((server.clone(), client.clone()), 1 << 20).await;
            let (mut server, mut client) = (server.expect("a handshake"), client.expect("a handshake"));
            server.write_all(b"x").await.expect("room");
            assert_eq!(client.read_u8().await.expect("a byte"), b'x');
            assert_eq!(client.get_ref().1.handshake_kind(), Some(expected));
        }
    });
}

/// rustls passes over 16 KiB, and its unbuffered interface counts each record at least twice.
#[test]
fn early_data_on_another_servers_ticket_is_passed_over() {
    let (server, mut client) = configs(false);
    let mut former = (*server).clone();
    (former.max_early_data_size, client.enable_early_data) = (16 << 10, true);
    former.session_storage = rustls::server::ServerSessionMemoryCache::new(8);
    let (client, name) = (Arc::new(client), || "localhost".try_into().expect("a name"));
    run(async {
        let (near, far) = duplex(1 << 20);
        let (acceptor, connector) =
            (tokio_rustls::TlsAcceptor::from(Arc::new(former)), TlsConnector::from(client.clone()));
        let (mut near, mut far) = tokio::try_join!(acceptor.accept(near), connector.connect(name(), far))?;
        near.write_all(b"x").await.and(far.read_u8().await)?;

        let ((near, mut far), mut session) =
            (duplex(1 << 20), ClientConnection::new(client, name()).map_err(invalid_data)?);
        io::Write::write_all(&mut session.early_data().expect("a ticket that allows it"), &[b'e'; 7000])?;
        let calling = async {
            let mut buffer = vec![0; 4096];
            while session.is_handshaking() {
                far.write_all(&records_of(&mut session, b"")).await?;
                let length = far.read(&mut buffer).await?;
                session.read_tls(&mut &buffer[..length])?;
                session.process_new_packets().map_err(invalid_data)?;
            }
            far.write_all(&records_of(&mut session, b"late")).await
        };
        let ((mut server, ()), mut heard) = (tokio::try_join!(TlsStream::accept(near, |_| server), calling)?, [0; 64]);
        assert_eq!((server.read(&mut heard).await?, &heard[..4]), (4, &b"late"[..]));
        io::Result::Ok(())
    })
    .expect("a handshake");
}

#[test]
fn a_flood_leaves_other_tasks_their_turns() {
    run(async {
        let (server, client) = connect(configs(false), 8 << 20).await;
        let (mut server, mut client) = (server.expect("a handshake"), client.expect("a handshake"));
        let (socket, session) = client.get_mut();
        for _ in 0..100 {
            socket.write_all(&records_of(session, &[0; 16 << 10])).await.expect("room");
        }
        tokio::task::yield_now().await;
        let (mut buffer, mut taken) = (vec![0; SCRATCH_SIZE], 0);
        while let Some(length) = server.read(&mut buffer).now_or_never() {
            taken += length.expect("plaintext");
        }
        assert!((1..=640 << 10).contains(&taken), "{taken} bytes in one turn");
    });
}
