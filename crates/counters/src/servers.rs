//! Finds the server that takes writes, and connects to it.

use std::time::Duration;

use drawgate_model::Secret;
use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::{
    AsyncConnectionConfig, Client, Cmd, ConnectionAddr, ConnectionInfo, ErrorKind, IntoConnectionInfo,
    RedisConnectionInfo, RedisResult, TlsCertificates,
};

use crate::address::{Address, Layout};

/// What the URL does not say.
pub struct Access {
    /// In PEM, the authorities to trust in the place of the system's.
    pub ca: Option<String>,
    pub sentinel_password: Option<Secret>,
    /// For connecting to one server, and for each of its replies.
    pub patience: Duration,
}

pub(crate) struct Servers {
    tls: Option<TlsCertificates>,
    login: RedisConnectionInfo,
    patience: Duration,
    way: Way,
}

enum Way {
    Single(Client),
    /// With the name of the master.
    Sentinels(Vec<Client>, String),
    Cluster(Box<ClusterClient>),
}

pub(crate) enum Connection {
    One(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Connection {
    pub(crate) async fn run(&self, command: &Cmd) -> RedisResult<Vec<i64>> {
        match self {
            Self::One(connection) => command.query_async(&mut connection.clone()).await,
            Self::Cluster(connection) => command.query_async(&mut connection.clone()).await,
        }
    }
}

fn place((host, port): (String, u16), is_secure: bool, login: &RedisConnectionInfo) -> RedisResult<ConnectionInfo> {
    let address = match is_secure {
        true => ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None },
        false => ConnectionAddr::Tcp(host, port),
    };
    Ok(address.into_connection_info()?.set_redis_settings(login.clone()))
}

fn client(host: (String, u16), tls: &Option<TlsCertificates>, login: &RedisConnectionInfo) -> RedisResult<Client> {
    match tls {
        Some(certificates) => Client::build_with_tls(place(host, true, login)?, certificates.clone()),
        None => Client::open(place(host, false, login)?),
    }
}

fn login(user: Option<&str>, password: Option<&Secret>) -> RedisConnectionInfo {
    let login = user.into_iter().fold(RedisConnectionInfo::default(), RedisConnectionInfo::set_username);
    password.map(Secret::expose).into_iter().fold(login, RedisConnectionInfo::set_password)
}

impl Servers {
    pub(crate) fn new(address: &Address, Access { ca, sentinel_password, patience }: Access) -> RedisResult<Self> {
        let tls = address.tls.then(|| TlsCertificates { client_tls: None, root_cert: ca.map(String::into_bytes) });
        let own = login(address.user.as_deref(), address.password.as_ref()).set_db(address.database);
        let hosts = address.hosts.iter().cloned();
        let way = match &address.layout {
            Layout::Single => Way::Single(client(address.hosts[0].clone(), &tls, &own)?),
            Layout::Sentinel(master) => {
                let theirs = login(None, sentinel_password.as_ref());
                Way::Sentinels(
                    hosts.map(|host| client(host, &tls, &theirs)).collect::<RedisResult<_>>()?,
                    master.clone(),
                )
            }
            Layout::Cluster => {
                let seeds = hosts.map(|host| place(host, address.tls, &own)).collect::<RedisResult<Vec<_>>>()?;
                let builder = ClusterClient::builder(seeds).connection_timeout(patience).response_timeout(patience);
                let builder = builder.retries(2).min_retry_wait(10).max_retry_wait(50);
                Way::Cluster(Box::new(tls.iter().cloned().fold(builder, |builder, tls| builder.certs(tls)).build()?))
            }
        };
        Ok(Self { tls, login: own, patience, way })
    }

    pub(crate) async fn connect(&mut self) -> RedisResult<Connection> {
        let patience = Some(self.patience);
        let config = AsyncConnectionConfig::new().set_connection_timeout(patience).set_response_timeout(patience);
        let open = async |client: &Client| client.get_multiplexed_async_connection_with_config(&config).await;
        let (sentinels, name) = match &mut self.way {
            Way::Single(client) => return open(client).await.map(Connection::One),
            Way::Cluster(client) => return client.get_async_connection().await.map(Connection::Cluster),
            Way::Sentinels(sentinels, name) => (sentinels, name),
        };
        // Redis's "Sentinel client spec". The crate's own way waits on a silent sentinel at every connection.
        let mut outcome = Err((ErrorKind::Client, "no sentinel is named").into());
        for _ in 0..sentinels.len() {
            let ask = async {
                let mut question = redis::cmd("SENTINEL");
                let master: Option<(String, u16)> = question
                    .arg("get-master-addr-by-name")
                    .arg(&*name)
                    .query_async(&mut open(&sentinels[0]).await?)
                    .await?;
                let master = master.ok_or((ErrorKind::Client, "the sentinels know no master of this name"))?;
                let mut connection = open(&client(master, &self.tls, &self.login)?).await?;
                match redis::cmd("ROLE").query_async(&mut connection).await? {
                    redis::Role::Primary { .. } => Ok(Connection::One(connection)),
                    _ => Err((ErrorKind::Client, "the server that the sentinels name is no master").into()),
                }
            };
            outcome = ask.await;
            if outcome.is_ok() {
                break;
            }
            sentinels.rotate_left(1);
        }
        outcome
    }
}
