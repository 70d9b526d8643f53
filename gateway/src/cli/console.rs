//! `wicket console`: the console on the local state, for the person who runs the command.

use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::Context;
use tokio::signal::unix::{SignalKind, signal};
use wicket_base::token;
use wicket_store::Moment;

use super::login::open_browser;
use super::output::print;
use super::{actor, flags, running};
use crate::admin::{self, Console, Owner, Site};
use crate::config::Config;
use crate::front::http::Listener;
use crate::runtime::Gateway;

#[derive(clap::Args)]
pub struct Flags {
    /// The port to listen on, on loopback [default: any free one]
    #[arg(long)]
    port: Option<u16>,
    /// Print the address without opening a browser
    #[arg(long, alias = "no-browser")]
    no_open: bool,
    #[command(flatten)]
    state: flags::State,
}

pub async fn run(Flags { port, no_open, state }: Flags) -> anyhow::Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    let address = SocketAddr::new(Ipv4Addr::LOCALHOST.into(), port.unwrap_or(0));
    let listener =
        Listener::bind(address, None).with_context(|| format!("cannot listen on {address}"))?;
    // It has no server and no front, and does not announce itself as a running gateway.
    let gateway = Gateway::start(running::builder(state.open()?)?, Config::default()).await?;
    let (owner, secret) = Owner::new(actor());
    let url = format!("http://{}/#token={secret}", listener.address());
    print(format!(
        "The console is at:\n\n  {url}\n\nThe link signs in once, as {}. Ctrl-C ends the console.",
        owner.actor
    ))?;
    let _launcher = if no_open { None } else { open(&state, &url) };
    let console = Console {
        gateway: gateway.clone(),
        site: Site::new(listener.scheme(), listener.address(), None),
        owner: Some(owner),
        started: Moment::now(),
        overview: Default::default(),
        last_reload: Box::new(|| None),
    };
    tokio::select! {
        never = admin::serve(listener, console) => match never {},
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
        _ = hangup.recv() => {}
    }
    gateway.shut_down().await;
    Ok(())
}

fn open(state: &flags::State, url: &str) -> Option<Launcher> {
    let written = state.folder().and_then(|folder| Launcher::write(&folder, url));
    let launcher = written.inspect_err(|error| tracing::warn!("no browser was opened: {error:#}"));
    launcher.ok().inspect(|launcher| open_browser(&launcher.0))
}

/// A private page that leads to the link, which every user could read on the browser's command
/// line. It is in the state folder, from which servers are kept.
struct Launcher(PathBuf);

impl Launcher {
    fn write(folder: &Path, url: &str) -> anyhow::Result<Self> {
        let path = std::path::absolute(folder)?.join(format!("console-{}.html", token::unique()));
        let failed = || format!("cannot write {}", path.display());
        DirBuilder::new().recursive(true).mode(0o700).create(folder).with_context(failed)?;
        let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
        let (mut file, launcher) = (file.with_context(failed)?, Self(path.clone()));
        writeln!(
            file,
            "<!doctype html><title>Wicket</title>\
             <meta http-equiv=\"refresh\" content=\"0;url={url}\">\
             <a href=\"{url}\">Open the console</a>"
        )
        .with_context(failed)?;
        Ok(launcher)
    }
}

impl Drop for Launcher {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
