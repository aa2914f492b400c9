//! `report`: an archive of all that someone who helps would ask for.

mod collect;
mod redact;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::GzEncoder;
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use self::collect::{Bundle, File};
use crate::args::Report;
use crate::output;
use crate::snapshot::{begin_file, finish_file};
use crate::target::Target;
use crate::terminal::tell;

pub async fn run(target: &Target<'_>, args: &Report) -> Result<()> {
    let folder = output::stamped(&target.name, "report");
    let path = args
        .file
        .clone()
        .unwrap_or_else(|| PathBuf::from(format!("{folder}.tar.gz")));
    let mut archive = begin_file(target.global(), &path).await?;
    let Bundle {
        mut files,
        gaps,
        mut redactor,
    } = Bundle::collect(target, args.tail).await;
    if !gaps.is_empty() {
        files.push(("gaps.txt".into(), File::Text(gaps.join("\n"))));
    }
    // A value that one object shows to be secret is taken out of every other file too.
    for (_, file) in &files {
        if let File::Object(value) = file {
            redactor.learn_from(value);
        }
    }
    let mut texts = Vec::new();
    for (name, file) in files {
        let text = match file {
            File::Object(value) => serde_saphyr::to_string(&redactor.object(value))?,
            File::Text(text) => redactor.log(&text),
        };
        texts.push((format!("{folder}/{name}"), text));
    }
    pack(&mut archive, &texts).with_context(|| format!("cannot write {}", path.display()))?;
    finish_file(archive, &path)?;
    if !gaps.is_empty() {
        tell(format!(
            "warning: {} things could not be read, which gaps.txt lists",
            gaps.len()
        ));
    }
    let (shown, count) = (path.display().to_string(), texts.len());
    let caution = match gaps.iter().any(|it| it.to_lowercase().contains("secret")) {
        true => "Not every Secret could be read and searched for, so read it before you share it",
        false => "It holds no secret, but etcd's logs can name your keys",
    };
    let line = format!("Wrote {shown} ({count} files). {caution}");
    output::result(target.global(), &json!({"file": shown, "gaps": gaps}), line)
}

fn pack(out: impl Write, files: &[(String, String)]) -> io::Result<()> {
    let mut archive = tar::Builder::new(GzEncoder::new(out, Compression::default()));
    for (name, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        header.set_mtime(Timestamp::now().as_second().unsigned_abs());
        archive.append_data(&mut header, name, text.as_bytes())?;
    }
    archive.into_inner()?.finish().map(drop)
}
