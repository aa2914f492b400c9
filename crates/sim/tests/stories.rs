//! What the operator does, request by request, in each operation and each kind of repair.
//! `UPDATE_STORIES=1 cargo test --workspace --test stories` rewrites the files, to review as a diff.

use std::path::Path;
use std::{env, fs};

use plan::Port;
use sim::Backups::*;
use sim::Event::*;
use sim::Maintenance::*;
use sim::Security::*;
use sim::{Event, Others as Other, Sim, Source};

fn new(replicas: i32) -> Sim {
    Sim::new(1, replicas)
}

fn healthy(replicas: i32) -> Sim {
    new(replicas).settle()
}

/// The cluster comes to rest after each list of events.
fn tell(name: &str, summary: &str, start: Sim, acts: &[&[Event]]) {
    let end = acts
        .iter()
        .fold(start.recording(), |sim, it| sim.after(it).settle());
    let transcript = end.transcript();
    let lines = transcript
        .lines()
        .filter(|it| !it.contains("status of EtcdMember"));
    let lines = lines.map(|it| it.replace("operator 0: ", "") + "\n");
    let story = format!("#{summary}\n\n{}", String::from_iter(lines));
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/stories/{name}.txt"));
    if env::var_os("UPDATE_STORIES").is_some() {
        fs::write(&path, &story).expect("the folder is writable");
    }
    let stored = fs::read_to_string(&path).unwrap_or_default();
    let difference = stored
        .lines()
        .zip(story.lines())
        .find(|(old, new)| old != new);
    assert!(
        stored == story,
        "{name} has changed; if that is meant, rewrite it with UPDATE_STORIES=1\n{difference:#?}"
    );
}

macro_rules! stories {
    ($(#[doc = $summary:literal] $name:ident: $start:expr $(, $events:expr)+;)*) => {$(
        #[test]
        fn $name() {
            tell(stringify!($name), $summary, $start, &[$(&$events),+]);
        }
    )*};
}

stories! {
    /// Three members are founded together, and sealed before they serve.
    found: new(3), [];
    /// A cluster is founded with the operator's own CAs, and serves once auth is on.
    found_with_tls_and_auth: new(3).secured(Source::Managed, true), [];
    /// One member is restored from a snapshot, and two more join it.
    found_from_a_snapshot: new(3).restored(), [];
    /// Each new member joins as a learner, after the founders have taken a raft snapshot.
    grow: healthy(3), [Scale(5)];
    /// The newest members leave one at a time. Their volumes go last.
    shrink: healthy(3), [Scale(1)];
    /// The last member stops and keeps its volume, and later starts on it.
    pause_and_resume: healthy(1), [Scale(0)], [Scale(1)];
    /// An edit restarts the followers, then the leader after a handover.
    roll: healthy(3), [GoodEdit];
    /// An edit that keeps etcd from starting stops at one member, until it is taken back.
    roll_a_bad_edit: healthy(3), [BadEdit], [RevertEdits];
    /// Under Surge, a sole member's successor joins before it leaves.
    roll_by_surging: healthy(1), [Maintain(Surge(true)), GoodEdit];
    /// A roll waits while other clusters use up the limit on disruptions.
    roll_after_other_clusters: healthy(3), [Maintain(WithholdDisruptionSlot(true)), GoodEdit], [Maintain(WithholdDisruptionSlot(false))];
    /// Volumes grow in place.
    grow_volumes: healthy(3), [GrowVolumes];
    /// With `growUpTo`, volumes grow as the database does.
    grow_volumes_ahead_of_need: healthy(3), [Maintain(AllowGrowth)], [Maintain(Bloat)];
    /// An upgrade from 3.6 to 3.7 is a roll.
    upgrade: healthy(3), [Maintain(Version(2))];
    /// Before a downgrade from 3.6 to 3.5, etcd converts its storage.
    downgrade: healthy(3), [Maintain(Version(0))];
    /// Each member leaves the client Service while it is defragmented.
    defragment: healthy(3), [Maintain(RequestDefrag)];
    /// Each member of a large cluster is restarted, and defragments before it serves again.
    defragment_in_a_restart: healthy(3), [Maintain(Enlarge)], [Maintain(Bloat)];
    /// History that nearly fills the quota is compacted, and the space is given back.
    compact: healthy(3), [Maintain(Churn)];
    /// A full database is defragmented, and the alarm is disarmed.
    clear_a_space_alarm: healthy(3), [Maintain(Fill)];
    /// Leadership leaves a node that is cordoned.
    cordon: healthy(3), [Maintain(Cordon(0))];
    /// The members trust both peer CAs, switch their certificates, and drop the old CA.
    replace_a_ca: new(3).secured(Source::Managed, true).settle(), [Secure(ReplaceCa(Port::Peer))];
    /// Clients get TLS beside plaintext in one roll, and lose plaintext in another.
    add_client_tls: healthy(3), [Secure(ServeBoth(Source::Managed))], [Secure(ClosePlaintext)];
    /// The members restart to be able to dial TLS, and are then replaced by ones that listen with it.
    add_peer_tls: healthy(3), [Secure(UseForPeers(Source::Managed))];
    /// An edit waits for the maintenance window, until the user lets it go ahead.
    roll_in_a_window: healthy(3), [Maintain(Window(Some(48))), GoodEdit], [Maintain(Proceed(600))];
    /// Certificates are renewed with no restart.
    renew_certificates: new(3).secured(Source::Managed, true).settle(), [Secure(Age(70))];
    /// A user is added, the root password changes, and the user is revoked.
    manage_users: new(1).secured(Source::Secrets, true).settle(), [Secure(PutUser(0))], [Secure(ChangePassword)], [Secure(DeleteUser(0))];
    /// Auth is turned on with a generated password. Tokens are signed from the end of a pause.
    sign_tokens_after_a_pause: healthy(1), [Secure(EnableAuthWithoutSecret)], [Scale(0)], [Scale(1)];
    /// A new key for tokens rolls the members.
    replace_the_token_key: new(3).secured(Source::Managed, true).settle(), [Secure(LoseTokenKey)];
    /// The first snapshot comes before the change log and the drill.
    back_up: healthy(3), [Backup(Ask(true))];
    /// Deleting an EtcdMember replaces it, by adding its successor first.
    replace_on_request: healthy(3), [DeleteMember(0)];
    /// A Pod that its kubelet has ended is created again on the same volume.
    repair_an_ended_pod: healthy(3), [EndPod(0)];
    /// A member with an empty disk is removed before its successor joins.
    repair_a_wiped_disk: healthy(3), [Wipe(0)];
    /// A member with damaged data is replaced, and its volume is kept.
    repair_damaged_data: healthy(3), [Damage(0)];
    /// Two comparisons of hashes outvote a member, which is replaced.
    repair_altered_data: healthy(3), [Alter(0)];
    /// A member on a lost node is replaced once `unreachableAfter` has passed.
    repair_a_lost_node: healthy(3), [CrashNode(0)];
    /// A member whose volume is deleted keeps its Pod until it has a successor.
    repair_a_deleted_volume: healthy(3), [DeleteVolume(0)];
    /// A learner that never answers makes way for another.
    repair_a_silent_learner: healthy(1), [HangLearners(1), Scale(2)];
    /// A learner that someone else has added is removed.
    repair_a_stray_learner: healthy(3), [AddStrayLearner];
    /// The EtcdCluster is deleted and applied again, and finds its members by their volumes.
    rebuild_from_volumes: healthy(3), [Recreate];
    /// Quorum is lost and nothing is deleted, until the user asks for a recovery.
    recover_from_a_survivor: healthy(3), [Wipe(0), Wipe(1)], [RecoverFromSurvivor];
    /// A healthy cluster goes back to a backup, and serves until that is restored.
    recover_from_a_backup: healthy(3), [RecoverFromBackup];
    /// The Go operator's members are taken over with no restart.
    take_over: healthy(3), [HandOver];
    /// A member joins an etcd that others run, and their members are retired.
    join_and_retire: new(1).joining(2), [], [Others(Other::RetireAll)];
}
