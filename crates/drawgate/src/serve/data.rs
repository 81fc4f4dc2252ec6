//! The data directory: its lock, the master key and the embedded database.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use drawgate_control::{ADMIN, check_master_key, found};
use drawgate_model::manifest::check_password;
use drawgate_model::{Clock, Secret};
use drawgate_storage::{Database, Location, ledgers, log, migrate};
use drawgate_tokens::{SealingKey, random_text};

use crate::failure::{Failure, Place, Result};
use crate::settings::Settings;
use crate::{files, output};

const ADMIN_PASSWORD: &str = "DRAWGATE_ADMIN_PASSWORD";

/// The file `reserve` has this size. It is ample for what SQLite writes when a server starts.
const RESERVE_BYTES: usize = 1 << 20;

pub struct DataDirectory(PathBuf);

impl DataDirectory {
    pub fn at(path: &Path) -> Self {
        Self(path.to_owned())
    }

    /// The lock lasts as long as the file is open, so a crash leaves none behind.
    fn lock(&self) -> Result<File> {
        let place = format!("the data directory {}", self.0.display());
        let file = drawgate_node::open_private(&self.0.join("lock")).place(&place)?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => Err(Failure::new(format!(
                "{place} is already in use by another Drawgate; stop it, or pass another --data"
            ))),
            Err(TryLockError::Error(error)) => Err(error).place(&place),
        }
    }

    /// Creates it if it is missing.
    pub fn claim(&self, held: Option<File>) -> Result<File> {
        files::create_private_folder(&self.0)?;
        held.map_or_else(|| self.lock(), Ok)
    }

    pub fn lock_if_present(&self) -> Result<Option<File>> {
        self.0.join("lock").exists().then(|| self.lock()).transpose()
    }

    fn database_file(&self) -> PathBuf {
        self.0.join("drawgate.db")
    }

    fn database_place(&self, settings: &Settings) -> String {
        if settings.database_url.is_some() { "database.url".into() } else { self.database_file().display().to_string() }
    }

    /// Connects to a database that exists already.
    pub async fn connect(&self, settings: &Settings) -> Result<Database> {
        let location = match &settings.database_url {
            Some(url) => Location::Url(url.clone()),
            None if self.database_file().exists() => Location::File(self.database_file()),
            None => {
                return Err(Failure::new(format!(
                    "there is no database in {}; pass the server's --data or --config",
                    self.0.display()
                )));
            }
        };
        Database::connect(&location, Clock::system()).await.place(self.database_place(settings))
    }

    /// Locks the directory and connects to the database, and creates those that are missing.
    pub async fn open(&self, held: Option<File>, settings: &Settings) -> Result<(File, Database)> {
        let server = if settings.database_url.is_some() { Some(self.connect(settings).await?) } else { None };
        let lock = self.claim(held)?;
        let database = match server {
            Some(database) => database,
            None => {
                for file in [self.database_file(), Location::ledger_file(&self.database_file())] {
                    drawgate_node::open_private(&file).place(file.display())?;
                }
                self.connect(settings).await?
            }
        };
        Ok((lock, database))
    }

    /// Gives the number of migrations applied. The embedded database is copied first.
    pub async fn migrate(&self, database: &Database, settings: &Settings) -> Result<usize> {
        let (place, pending) = (self.database_place(settings), migrate::pending(database).await?);
        if let Some(first) = pending.first().filter(|first| first.version > 1 && settings.database_url.is_none()) {
            let [draft, copy] =
                ["new", "db"].map(|end| self.0.join(format!("drawgate.schema-{}.{end}", first.version - 1)));
            let write = async {
                let file = drawgate_node::open_private(&draft)?;
                file.set_len(0)?;
                database.copy_to(draft.to_str().ok_or_else(|| Failure::new("its path is not UTF-8"))?).await?;
                file.sync_all()?;
                Ok::<_, Failure>(std::fs::rename(&draft, &copy)?)
            };
            let copied = write.await.inspect_err(|_| drop(std::fs::remove_file(&draft)));
            copied.place(format_args!("cannot copy the database to {} before migrating it", copy.display()))?;
        }
        let applied = migrate::run(database).await.place(&place)?;
        drawgate_control::upgrade(database).await.place(&place)?;
        ledgers::move_apart(database).await.place(&place)?;
        Ok(applied)
    }

    /// Creates whatever a first start needs, migrates the database, and checks the master key.
    pub async fn set_up(&self, held: Option<File>, settings: &Settings) -> Result<(File, Database, SealingKey)> {
        if !self.0.exists() && settings.database_url.is_none() {
            chosen_admin_password()?;
        }
        let held = self.free_reserve(held)?;
        let (lock, database) = self.open(held, settings).await?;
        let place = self.database_place(settings);
        let is_founded = log::is_founded(&database).await.place(&place)?;
        let (master, key_place) = self.master_key(settings, is_founded)?;
        if is_founded {
            check_master_key(&database, &master).await.place(&key_place)?;
        }
        self.migrate(&database, settings).await?;
        if !is_founded {
            let chosen = chosen_admin_password()?;
            let password = chosen.clone().map_or_else(random_password, Ok)?;
            if !found(&database, &master, password.clone()).await.place(&place)? {
                check_master_key(&database, &master).await.place(&key_place)?;
            } else if chosen.is_none() {
                output::print(&format!(
                    "Sign in as {ADMIN}. The password is shown this once.\nAdmin password: {}\n\n",
                    password.expose()
                ))?;
            }
        }

        Ok((lock, database, master))
    }

    /// Makes room to start on a full disk. It locks the directory first, since the reserve may be another server's.
    fn free_reserve(&self, held: Option<File>) -> Result<Option<File>> {
        let reserve = self.0.join("reserve");
        if !reserve.exists() {
            return Ok(held);
        }
        let lock = self.claim(held)?;
        std::fs::remove_file(&reserve).place(reserve.display())?;
        Ok(Some(lock))
    }

    /// Keeps room for the next start. This start has made its own writes by now.
    pub fn take_reserve(&self) {
        let file = drawgate_node::open_private(&self.0.join("reserve"));
        if let Err(error) = file.and_then(|mut file| file.write_all(&vec![0; RESERVE_BYTES])) {
            tracing::warn!(%error, "the data directory has no room to spare; changes will be refused once it is full");
        }
    }

    pub fn key_file(&self) -> PathBuf {
        self.0.join("master.key")
    }

    /// The key, and where it came from.
    pub fn present_master_key(&self, set: &Option<Secret>) -> Result<Option<(SealingKey, String)>> {
        let path = self.key_file();
        let (key, source) = match set {
            Some(key) => (key.clone(), "database.master_key".into()),
            None if path.exists() => (Secret::new(files::read_value(&path)?), path.display().to_string()),
            None => return Ok(None),
        };
        Ok(Some((SealingKey::parse(&key).place(&source)?, source)))
    }

    fn master_key(&self, settings: &Settings, is_founded: bool) -> Result<(SealingKey, String)> {
        let path = self.key_file();
        if !is_founded && settings.master_key.is_none() && !path.exists() {
            files::write_private(&path, format!("{}\n", SealingKey::generate()?.expose()).as_bytes())?;
        }
        let missing = || Failure::new(format!("{} is missing; restore it, or set database.master_key", path.display()));
        self.present_master_key(&settings.master_key)?.ok_or_else(missing)
    }
}

pub fn random_password() -> Result<Secret> {
    Ok(Secret::new(random_text("", 24)?))
}

fn chosen_admin_password() -> Result<Option<Secret>> {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let from_file =
        variable(&format!("{ADMIN_PASSWORD}_FILE")).map(|path| files::read_value(Path::new(&path))).transpose()?;
    let password = variable(ADMIN_PASSWORD).or(from_file).map(Secret::new);
    password.iter().try_for_each(check_password).place(ADMIN_PASSWORD)?;
    Ok(password)
}
