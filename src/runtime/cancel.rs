//! A request, from any thread, to kill a job.

use tokio::sync::watch;

/// Kills the job that was run with it, or with a clone of it.
#[derive(Clone, Debug, Default)]
pub struct Cancel(watch::Sender<bool>);

impl Cancel {
    pub fn cancel(&self) {
        self.0.send_replace(true);
    }

    pub fn is_cancelled(&self) -> bool {
        *self.0.borrow()
    }

    /// Ends once [`Cancel::cancel`] has been called. Needs no Tokio runtime.
    pub(super) async fn cancelled(&self) {
        // The sender is `self`, so the channel cannot close.
        let _ = self.0.subscribe().wait_for(|&cancelled| cancelled).await;
    }
}
