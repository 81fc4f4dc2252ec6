//! Takes up a new master key or cluster secret when the files that they came from change.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use drawgate_control::services::master_key::lost_with;
use drawgate_node::ClusterSecret;
use drawgate_storage::Database;
use drawgate_tokens::SealingKey;

use super::data::DataDirectory;
use crate::arguments::Installation;
use crate::failure::{Failure, Result};
use crate::files;
use crate::settings::Rotating;

const LOOK_EVERY: Duration = Duration::from_secs(1);

pub struct Rotation {
    pub place: Installation,
    pub files: Vec<PathBuf>,
    pub secret: Option<ClusterSecret>,
    pub master: Option<(Arc<SealingKey>, Database)>,
}

impl Rotation {
    /// Runs until dropped. What cannot be used leaves the keys before it in use, and is tried again.
    pub async fn follow_files(mut self) {
        // A pipe can be read only once.
        if !self.files.iter().all(|file| file.is_file()) {
            return;
        }
        let (key_file, mut seen, mut complaint) = (DataDirectory::at(&self.place.data).key_file(), None, None);
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let contents: Vec<_> = self.files.iter().chain([&key_file]).map(|path| files::read(path).ok()).collect();
            if seen.as_ref() == Some(&contents) {
                continue;
            }
            let failure = self.take_up().await.err().map(|failure| failure.message);
            if let Some(error) = failure.as_ref().filter(|_| failure != complaint) {
                tracing::error!(error, "the changed settings cannot be used; the keys before them stay");
            }
            (seen, complaint) = (failure.is_none().then_some(contents), failure);
        }
    }

    async fn take_up(&mut self) -> Result<()> {
        let Rotating { master_key, secret, files } = Rotating::load(&self.place)?;
        self.files = files;
        if self.secret.as_ref().zip(secret).is_some_and(|(present, next)| present.replace(&next)) {
            tracing::info!("cluster.secret was reloaded");
        }
        let Some((present, database)) = &self.master else { return Ok(()) };
        let Some((next, source)) = DataDirectory::at(&self.place.data).present_master_key(&master_key)? else {
            return Err(Failure::new("there is no master key"));
        };
        if present.is(&next) {
            return Ok(());
        }
        if let Some(place) = lost_with(database, present, &next).await?.first() {
            return Err(Failure::new(format!(
                "{source} does not open `{place}`; keep the old key in the list until `drawgate master-key rotate` has run"
            )));
        }
        present.replace(next);
        tracing::info!("the master key was reloaded");
        Ok(())
    }
}
