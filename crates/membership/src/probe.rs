//! Asks one member how it is, and who its fellows are.

use crate::{Connection, Error, Member, Status};

/// What a member said before `error`, if there was one.
#[derive(Default)]
pub struct Reply {
    pub status: Option<Status>,
    /// Only a voter that is part of a quorum gives them.
    pub members: Option<Vec<Member>>,
    pub error: Option<Error>,
}

impl Reply {
    /// A new leader fails the reads that are waiting, on all members at once.
    fn met_an_election(&self) -> bool {
        let had_no_leader = self.status.as_ref().is_some_and(|it| it.leader() == 0);
        self.error.as_ref().is_some_and(Error::is_leader_change)
            || (had_no_leader && self.members.is_some())
    }
}

impl Connection {
    /// After an election it starts over, so that the status names the new leader.
    pub async fn probe(&self) -> Reply {
        match self.probe_once().await {
            reply if reply.met_an_election() => self.probe_once().await,
            reply => reply,
        }
    }

    async fn probe_once(&self) -> Reply {
        let mut reply = Reply::default();
        let calls = async {
            if !reply.status.insert(self.status().await?).is_learner() {
                reply.members = Some(self.current_members().await?);
            }
            Ok(())
        };
        reply.error = calls.await.err();
        reply
    }
}
