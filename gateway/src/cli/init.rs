//! `wicket init`

use std::io::Write;
use std::path::{Path, PathBuf, absolute};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use wicket_base::text::line;
use wicket_store::Store;

use super::flags::State;
use super::output::print;
use super::running::{builder, cache_folder};
use crate::config::{self, SandboxConfig, Sources};
use crate::runtime::Generation;
use crate::tools::clients::{self, ClientFile};
use crate::tools::init::{self, GatewayFile, Launcher, Protection, Record, Step, Verdict};
use crate::tools::scan::output::count_of_tools;

#[derive(clap::Args)]
pub struct Flags {
    /// Clients' configurations [default: those of this project and this user]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Make the changes without asking, sandboxes included
    #[arg(short, long)]
    yes: bool,
    /// Take Wicket out of the files again
    #[arg(long)]
    undo: bool,
    /// Give no server a sandbox
    #[arg(long, conflicts_with = "undo")]
    no_sandbox: bool,
    /// The gateway file to write or add to [default: wicket/gateway.yaml in the user's configuration folder]
    #[arg(short = 'c', long = "config", value_name = "FILE", conflicts_with = "undo")]
    gateway_file: Option<PathBuf>,
    /// How long each server has to list its tools
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = config::parse_duration)]
    timeout: Duration,
    #[command(flatten)]
    state: State,
}

pub async fn run(flags: Flags) -> anyhow::Result<ExitCode> {
    let mut record = Record::read(&flags.state.folder()?)?;
    let (mut files, unreadable) = client_files(&flags.files, &record)?;
    unreadable.iter().for_each(|error| eprintln!("warning: left as it is: {}", line(error)));
    if flags.undo {
        return undo(files, &mut record);
    }
    let named: Vec<_> = files.iter_mut().map(|file| init::unwrap_stale(file, &record)).collect();
    let mut in_use = named.concat();
    in_use.dedup();
    // An entry that is mended keeps the policy that its user has written.
    ensure!(
        flags.gateway_file.is_some() || in_use.len() < 2,
        "the entries to mend name several gateway files, {in_use:?}: run `wicket init FILE -c GATEWAY_FILE` for each"
    );
    let is_own = |path: &PathBuf| Some(path) != init::default_gateway_file().as_ref();
    if flags.gateway_file.is_none() && in_use.iter().any(is_own) {
        // The servers of other clients' files do not belong in a project's gateway file.
        let mut named = named.iter();
        files.retain(|file| {
            let is_mended = named.next().is_some_and(|it| !it.is_empty());
            if !is_mended {
                eprintln!("Run `wicket init` again for {}", line(file.path.display()));
            }
            is_mended
        });
    }
    let path = flags.gateway_file.clone().or(in_use.pop()).or_else(init::default_gateway_file);
    let gateway =
        GatewayFile::read(absolute(path.context("there is no home folder: pass -c FILE")?)?)?;
    let launcher = launcher(&gateway.path, &flags.state)?;
    // A state that exists may have logins. A new one is made only once the user has agreed.
    let store = flags.state.folder()?.exists().then(|| flags.state.open()).transpose()?;
    let mut steps =
        init::plan(&files, (&gateway, &launcher), &mut record, store.as_ref(), flags.timeout)
            .await?;
    ensure!(
        !steps.is_empty(),
        "found no MCP server in the clients' files; name a file: wicket init FILE"
    );

    for it in protections(&mut steps).filter(|it| flags.no_sandbox || gateway.has(&it.server)) {
        it.sandbox = None;
    }
    show(&steps, &gateway)?;
    let count = protections(&mut steps).count();
    if count > 0 {
        print(format!(
            "\nEach of these entries will start Wicket in front of its server, under the same name.\n\
             The policies go in {}, with the guards schema, pin, redact and flow.",
            line(gateway.path.display())
        ))?;
        if !flags.yes && !confirm(&mut steps)? {
            print("Nothing was changed.")?;
            return Ok(ExitCode::SUCCESS);
        }
        let _made = store.map_or_else(|| flags.state.open(), Ok)?;
        let all: Vec<_> = protections(&mut steps).map(|it| &*it).collect();
        gateway.add(&all)?;
        prepare(&gateway.path, &all).await?;
    }
    apply(&mut steps, &launcher, &mut record, flags.state.folder()?.exists())?;
    report(&steps)
}

/// The files that were named, or else those that are found, and what is wrong with the rest of those.
pub fn client_files(
    named: &[PathBuf],
    record: &Record,
) -> anyhow::Result<(Vec<ClientFile>, Vec<String>)> {
    let (mut files, mut errors) = (Vec::<ClientFile>::new(), Vec::new());
    let paths = if named.is_empty() {
        [clients::discover(), record.files()].concat()
    } else {
        named.to_vec()
    };
    for path in paths {
        if files.iter().any(|file| file.path.canonicalize().ok() == path.canonicalize().ok()) {
            continue;
        }
        match ClientFile::read(&path) {
            Ok(Some(file)) => files.push(file),
            Ok(None) => ensure!(named.is_empty(), "{path:?} is not a client's configuration"),
            Err(error) if named.is_empty() => errors.push(error.to_string()),
            Err(error) => bail!(error),
        }
    }
    Ok((files, errors))
}

fn protections(steps: &mut [Step]) -> impl Iterator<Item = &mut Protection> {
    steps.iter_mut().filter_map(|step| match &mut step.verdict {
        Verdict::Protect(protection) => Some(protection),
        _ => None,
    })
}

/// A client started from a dock has neither the shell's `PATH` nor its other variables.
fn launcher(gateway_file: &Path, state: &State) -> anyhow::Result<Launcher> {
    let text = |path: &Path| {
        path.to_str().map(String::from).with_context(|| format!("{path:?} is not UTF-8"))
    };
    let own = std::env::current_exe()?.canonicalize()?;
    // A package manager's link outlasts the version that it points to.
    let search = std::env::var_os("PATH").unwrap_or_default();
    let mut on_path = std::env::split_paths(&search).map(|folder| folder.join("wicket"));
    let linked = on_path.find(|it| it.is_absolute() && it.canonicalize().is_ok_and(|it| it == own));
    let mut flags = state.flags_for_a_client()?;
    if let Some(cache) = cache_folder().filter(|_| std::env::var_os("XDG_CACHE_HOME").is_some()) {
        flags.extend(["--cache-dir".into(), text(&cache)?]);
    }
    Ok(Launcher {
        program: text(&linked.unwrap_or(own))?,
        gateway_file: text(gateway_file)?,
        flags,
    })
}

fn show(steps: &[Step], gateway: &GatewayFile) -> anyhow::Result<()> {
    let width = steps.iter().map(|step| line(&step.entry.name).chars().count()).max().unwrap_or(0);
    for steps in
        steps.chunk_by(|one, next| one.file == next.file && one.entry.project == next.entry.project)
    {
        let Step { file, entry, .. } = &steps[0];
        let project = entry.project.as_ref().filter(|_| entry.path[0] == "projects");
        let project = project.map(|it| format!(", for {}", it.display())).unwrap_or_default();
        print(format!(
            "\n{} ({}{})",
            line(file.display()),
            entry.client.into_str(),
            line(project)
        ))?;
        for Step { entry, verdict, .. } in steps {
            let text = match verdict {
                Verdict::Protect(it) if gateway.has(&it.server) => {
                    let (tools, server) = (count_of_tools(it.tools), &it.server);
                    let sandbox = if gateway.has_sandbox(server) {
                        ", with the `sandbox` that it has there"
                    } else {
                        ""
                    };
                    format!("protect: {tools}, as {server} in the gateway file{sandbox}")
                }
                Verdict::Protect(Protection { server, tools, ready, sandbox, .. }) => {
                    let policy = ready
                        .map_or("a generated policy".into(), |it| format!("the ready policy {it}"));
                    let sandbox = sandbox
                        .as_ref()
                        .map(|it| format!(", {}", describe(it)))
                        .unwrap_or_default();
                    let name =
                        if *server == entry.name { String::new() } else { format!(" as {server}") };
                    format!("protect{name}: {}, {policy}{sandbox}", count_of_tools(*tools))
                }
                Verdict::AlreadyProtected => "already behind Wicket".into(),
                Verdict::Disabled => "disabled, so left as it is".into(),
                Verdict::Leave(why) => format!("UNPROTECTED, left as it is: {why}"),
            };
            print(format!("  {:width$}  {}", line(&entry.name), line(text)))?;
        }
    }
    Ok(())
}

pub fn describe(SandboxConfig { read, write, network }: &SandboxConfig) -> String {
    let paths: Vec<_> = write.iter().chain(read).map(|path| path.display().to_string()).collect();
    let files = if paths.is_empty() { "none of your files".into() } else { paths.join(", ") };
    format!("a sandbox with {files} and {}", if *network { "the network" } else { "no network" })
}

fn confirm(steps: &mut [Step]) -> anyhow::Result<bool> {
    if !ask("Make these changes? [y/N]")?
        .context("nobody answered, so nothing was changed; see --yes")?
        .starts_with('y')
    {
        return Ok(false);
    }
    let is_offered = protections(steps).any(|it| it.sandbox.is_some());
    if is_offered && ask("With the sandboxes? [Y/n]")?.is_some_and(|answer| answer.starts_with('n'))
    {
        protections(steps).for_each(|it| it.sandbox = None);
    }
    Ok(true)
}

fn ask(question: &str) -> std::io::Result<Option<String>> {
    print!("{question} ");
    std::io::stdout().flush()?;
    Ok(std::io::stdin().lines().next().transpose()?.map(|answer| answer.trim().to_lowercase()))
}

/// Loads what each client will, so that a mistake shows now and no client waits for a compilation.
async fn prepare(gateway_file: &Path, protections: &[&Protection]) -> anyhow::Result<()> {
    eprintln!("Preparing the guards.");
    let builder = builder(Store::in_memory()?)?;
    let mut loaded = Generation::default();
    for Protection { server, .. } in protections {
        let (file, server) = (Some(gateway_file.into()), Some(server.clone()));
        let config = config::load_policy_alone(&Sources { file, server, ..Sources::default() })?;
        ensure!(
            config.servers.iter().all(|it| it.awaits_client),
            "{} in the gateway file is not `from_client`",
            config.servers[0].name
        );
        loaded = builder.build(config, &loaded).await?;
    }
    Ok(())
}

fn apply(
    steps: &mut [Step],
    launcher: &Launcher,
    record: &mut Record,
    has_state: bool,
) -> anyhow::Result<()> {
    for Step { file, entry, verdict } in steps {
        if let Verdict::Protect(Protection { server, .. }) = verdict
            && let Err(error) = init::protect(file, entry, server, launcher, record)
        {
            print(line(format!("{} is UNPROTECTED, left as it is: {error:#}", entry.name)))?;
            *verdict = Verdict::Leave(format!("{error:#}"));
        }
        if let (Verdict::Leave(why), true) = (verdict, has_state) {
            record.note_left(file, entry, why.clone())?;
        }
    }
    Ok(())
}

fn report(steps: &[Step]) -> anyhow::Result<ExitCode> {
    let count =
        |is_it: fn(&Verdict) -> bool| steps.iter().filter(|step| is_it(&step.verdict)).count();
    let new = count(|it| matches!(it, Verdict::Protect(_)));
    let earlier = count(|it| matches!(it, Verdict::AlreadyProtected));
    let left = count(|it| matches!(it, Verdict::Leave(_)));
    print(format!("\n{new} newly protected, {earlier} already protected, {left} unprotected."))?;
    if new > 0 {
        print(
            "Restart your clients. A call that needs you asks in the client, or waits in `wicket approvals watch`.\n\
             The entries now name paths on this machine, so keep the change out of a file that others share.\n\
             `wicket doctor` checks the set-up, and `wicket init --undo` takes it back.",
        )?;
    }
    Ok(if new + earlier == 0 && left > 0 { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn undo(files: Vec<ClientFile>, record: &mut Record) -> anyhow::Result<ExitCode> {
    let (mut restored, mut failed) = (0, 0);
    for file in files {
        let path = file.path.display().to_string();
        for (entry, outcome) in init::undo(file, record)? {
            *if outcome.is_ok() { &mut restored } else { &mut failed } += 1;
            let text = outcome
                .map_or_else(|error| format!("NOT restored: {error:#}"), |()| "restored".into());
            print(line(format!("{path}: {}: {text}", entry.name)))?;
        }
    }
    print(match restored + failed {
        0 => "No entry in these files starts Wicket, so nothing was changed.",
        _ => "Restart your clients. The gateway file, its policies and the audit log are kept.",
    })?;
    for file in record.protected_files().iter().filter(|_| failed == 0) {
        print(line(format!("Still behind Wicket, until you name it: {}", file.display())))?;
    }
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
