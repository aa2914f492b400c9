//! Hands this program to the next init container, which runs in the etcd image.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::ExitCode;

use backup::env;
use transport::Error;

use crate::outcome::log_failure;
use crate::settings::given;

#[derive(clap::Args)]
pub struct InstallToolsArgs {
    /// Directory that receives the program, as `manager` [default: /tools]
    #[arg(long, env = env::TOOLS_DEST_DIR)]
    dest_dir: Option<String>,
}

pub async fn install_tools(args: InstallToolsArgs) -> ExitCode {
    let directory = Path::new(given(&args.dest_dir).unwrap_or("/tools"));
    let target = directory.join("manager");
    match copy_self(directory, &target) {
        Ok(()) => {
            tracing::info!("installed {}", target.display());
            ExitCode::SUCCESS
        }
        Err(error) => log_failure(&Error::writing(&target, &error)),
    }
}

fn copy_self(directory: &Path, target: &Path) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    let mut copy = tempfile::NamedTempFile::new_in(directory)?;
    let file = copy.as_file_mut();
    io::copy(&mut File::open(std::env::current_exe()?)?, file)?;
    file.set_permissions(Permissions::from_mode(0o755))?;
    file.sync_all()?;
    copy.persist(target)?;
    Ok(())
}
