//! `undo`: one EtcdKeyRestore that counts, and then one that writes.

use anyhow::Result;
use api::{EtcdKeyRestore, EtcdKeyRestoreSpec, LocalRef};

use crate::args::past::Undo;
use crate::follow::{self, Follower};
use crate::target::{Target, message, reported};
use crate::terminal::{confirm, tell};
use crate::{output, past};

pub async fn run(target: &Target<'_>, args: &Undo) -> Result<()> {
    let (kube, global) = (target.kube, target.global());
    let mut spec = EtcdKeyRestoreSpec {
        cluster_ref: LocalRef {
            name: target.name.clone(),
        },
        cluster_id: reported(target.cluster()?).cluster_id,
        prefix: args.then.prefix.clone(),
        from_backup: past::point(target, &args.then)?,
        mode: Some(args.mode),
        to_prefix: args.to_prefix.clone().unwrap_or_default(),
        dry_run: true,
    };
    anyhow::ensure!(
        !spec.cluster_id.is_empty(),
        "{} has never formed, so it has no keys",
        target.name
    );
    let mut follower = Follower::start(target, &args.wait).await;
    let name = output::stamped(&target.name, "count");
    let asked = kube
        .create(&EtcdKeyRestore::new(&name, spec.clone()))
        .await?;
    let counted = follower
        .until(async |_| follow::task::<EtcdKeyRestore>(target, &name).await)
        .await;
    _ = kube.delete(&asked).await;
    let counted = counted?;
    let counts = counted.status.clone().unwrap_or_default();
    let summary = format!(
        "Under {:?}, {}.",
        args.to_prefix.as_ref().unwrap_or(&spec.prefix),
        message(&counts.conditions)
    );
    if args.dry_run || counts.created + counts.updated + counts.deleted == 0 {
        return output::result(global, &counted, summary);
    }
    confirm(
        global,
        &format!("{summary}\nClients see the keys come one at a time."),
    )
    .await?;

    (spec.dry_run, spec.from_backup.target.time) = (false, String::new());
    spec.from_backup.target.revision = Some(counts.source_revision);
    let name = output::stamped(&target.name, "undo");
    let asked = kube.create(&EtcdKeyRestore::new(&name, spec)).await?;
    if !args.wait.wait {
        return output::result(global, &asked, format!("Created EtcdKeyRestore {name}"));
    }
    let done: EtcdKeyRestore = follower
        .until(async |_| follow::task(target, &name).await)
        .await?;
    let status = done.status.clone().unwrap_or_default();
    tell(format!(
        "To take this back: kubectl etcd undo {} --prefix {:?} --revision {} --mode Exact",
        target.name,
        args.to_prefix.as_ref().unwrap_or(&args.then.prefix),
        status.revision_before
    ));
    output::result(
        global,
        &done,
        format!("EtcdKeyRestore {name}: {}", message(&status.conditions)),
    )
}
