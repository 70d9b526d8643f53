//! The gateway file that `init` writes, and adds to. What its owner has written there stays.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use wicket_document::Document;

use super::Protection;
use crate::config::SandboxConfig;
use crate::tools::files::{self, Encoding, folder_of};
use crate::tools::policy::word;

const HEAD: &str = "\
# Written by `wicket init`, and yours to edit. A change applies to the next call.
plugins: [schema, pin, redact, flow]
approvals: {ask_client: true}

# Each is started as its client's own entry says. `wicket policy show FILE` prints the rules.
servers:
";

pub struct GatewayFile {
    pub path: PathBuf,
    /// Absent while there is no such file.
    existing: Option<(String, Encoding, Document)>,
}

impl GatewayFile {
    pub fn read(path: PathBuf) -> anyhow::Result<Self> {
        let read = || {
            let (text, encoding) = files::read(&path)?;
            let document = Document::parse(path.display().to_string(), text.as_bytes())?;
            anyhow::Ok((text, encoding, document))
        };
        Ok(Self { existing: path.exists().then(read).transpose()?, path })
    }

    pub fn servers(&self) -> impl Iterator<Item = String> {
        let servers =
            self.existing.iter().filter_map(|(.., document)| document.root.get("servers"));
        servers.flat_map(|servers| servers.entries()).map(|entry| entry.key.to_string())
    }

    pub fn has(&self, server: &str) -> bool {
        self.servers().any(|name| name == server)
    }

    pub fn has_sandbox(&self, server: &str) -> bool {
        let document = self.existing.as_ref().map(|(.., document)| document);
        document.and_then(|it| it.root.get("servers")?.get(server)?.get("sandbox")).is_some()
    }

    /// Writes the policies of the servers that it lacks, then the file itself.
    pub fn add(&self, protections: &[&Protection]) -> anyhow::Result<()> {
        let (mut added, mut blocks) = (Vec::new(), String::new());
        std::fs::create_dir_all(folder_of(&self.path))
            .with_context(|| format!("cannot make the folder of {:?}", self.path))?;
        for protection in protections {
            if !self.has(&protection.server) && !added.contains(&&protection.server) {
                blocks += &self.block(protection)?;
                added.push(&protection.server);
            }
        }
        let Some((text, encoding, document)) = &self.existing else {
            return Ok(files::save(&self.path, (HEAD.to_owned() + &blocks).as_bytes(), false)?);
        };
        if added.is_empty() {
            return Ok(());
        }
        let cannot =
            || format!("cannot add to {:?}: its `servers` must have a line for each", self.path);
        let servers = document.root.entry("servers").with_context(cannot)?;
        let first = servers.value.entries().first().with_context(cannot)?;
        let mut lines: Vec<_> = text.split_inclusive('\n').map(String::from).collect();
        let first = lines.get(document.source.line_of(first.key_span) - 1).with_context(cannot)?;
        let indent = &first[..first.len() - first.trim_start().len()];
        let end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let blocks = blocks.lines().map(|line| format!("{indent}{}{end}", &line[2..])).collect();
        lines.insert(document.source.line_of(servers.key_span), blocks);
        let text = lines.concat();
        let joined = Document::parse(String::new(), text.as_bytes()).ok();
        let count = joined.and_then(|it| Some(it.root.get("servers")?.entries().len()));
        ensure!(count == Some(servers.value.entries().len() + added.len()), cannot());
        Ok(files::save(&self.path, &encoding.encode(&text), true)?)
    }

    fn block(
        &self,
        Protection { server, ready, policy, sandbox, .. }: &Protection,
    ) -> anyhow::Result<String> {
        let policy = match policy {
            Some(text) => word(&self.write_policy(server, text)?),
            None => format!("{{extends: {}}}", ready.unwrap_or("baseline")),
        };
        let mut block =
            format!("  {}:\n    from_client: true\n    policy: {policy}\n", word(server));
        if let Some(SandboxConfig { write, network, .. }) = sandbox {
            let path = |it: &PathBuf| word(&it.display().to_string().replace("${", "$${"));
            let write = write.iter().map(path).collect::<Vec<_>>().join(", ");
            block += &format!("    sandbox: {{write: [{write}], network: {network}}}\n");
        }
        Ok(block)
    }

    /// Gives its path from the gateway file. A file that is there already is left alone.
    fn write_policy(&self, server: &str, text: &str) -> anyhow::Result<String> {
        let folder = folder_of(&self.path);
        std::fs::create_dir_all(folder.join("policies"))?;
        let is_free = |name: &String| Path::symlink_metadata(&folder.join(name)).is_err();
        let numbered = (2..).map(|number| format!("policies/{server}.{number}.yaml"));
        let name = std::iter::once(format!("policies/{server}.yaml"))
            .chain(numbered)
            .find(is_free)
            .unwrap_or_default();
        files::save(&folder.join(&name), text.as_bytes(), false)?;
        Ok(name)
    }
}
