//! The guided part of the demo: real calls through the gateway, each checked against what it should show.

use std::fs;
use std::io::{IsTerminal, stdout};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};
use rmcp::model::{CallToolRequestParams, CallToolResult, ClientConfig, ProtocolVersion};
use rmcp::service::RunningService;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceExt};
use rustls::RootCertStore;
use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;
use wicket_base::{text, tls};
use wicket_store::Store;

use super::POLICY;
use super::gateway::Gateway;

/// Longer than a hold. It only keeps a fault from hanging the demo.
const REPLY_WAIT: Duration = Duration::from_secs(60);
const OLD_BOUND: &str = "value: 5000";
const NEW_BOUND: &str = "value: 20000";

const BOLD: &str = "1";
const GREEN: &str = "32";
const RED: &str = "31";

/// Gives the task of the agent whose last call still waits for a person.
pub async fn run(
    gateway: &mut Gateway,
    url: &str,
    policy: &Path,
    store: &Store,
) -> anyhow::Result<AbortOnDropHandle<()>> {
    let agent = Agent::connect(url).await?;
    println!("This is its policy:\n");
    for line in
        POLICY.lines().filter(|line| !line.is_empty() && !line.trim_start().starts_with('#'))
    {
        println!("   {line}");
    }

    heading("1. A call that the policy allows reaches the server");
    agent.call("find_order", json!({"order": 1042}), "allowed").await?;

    heading("2. One that it denies does not, and the agent is told why");
    let refund = json!({"order": 1042, "cents": 12900});
    agent.call("issue_refund", refund.clone(), "denied").await?;

    heading("3. A rate limit lets two emails through, then says how long to wait");
    for (subject, expected) in
        [("Sorry", "allowed"), ("So sorry", "allowed"), ("Truly sorry", "limited")]
    {
        agent.call("send_email", json!({"order": 1042, "subject": subject}), expected).await?;
    }

    heading("4. A change to the policy applies with no restart, in the same session");
    println!(
        "   {}\n   {}",
        paint(RED, &format!("- {OLD_BOUND}")),
        paint(GREEN, &format!("+ {NEW_BOUND}"))
    );
    let draft = policy.with_extension("draft");
    fs::write(&draft, POLICY.replace(OLD_BOUND, NEW_BOUND).replace("above 50.00", "above 200.00"))
        .and_then(|()| fs::rename(&draft, policy))
        .with_context(|| format!("cannot change {}", policy.display()))?;
    gateway.reloaded().await?;
    agent.call("issue_refund", refund, "allowed").await?;

    heading("5. A call that needs a person waits for one");
    let waiting = AbortOnDropHandle::new(tokio::spawn(async move {
        // It fails when the gateway stops, which the demo reports itself.
        let _ = agent.wait_for_person("close_account", json!({"order": 1043})).await;
    }));
    timeout(REPLY_WAIT, approval_is_asked(store)).await.context("no approval was asked for")??;
    Ok(waiting)
}

async fn approval_is_asked(store: &Store) -> anyhow::Result<()> {
    while store.pending_approvals().await?.is_empty() {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}

struct Agent(RunningService<RoleClient, ClientConfig>);

impl Agent {
    async fn connect(url: &str) -> anyhow::Result<Self> {
        // The SDK's client, without a proxy, which could not reach our loopback address.
        let tls = tls::client(RootCertStore::empty());
        let http = reqwest::Client::builder().tls_backend_preconfigured(tls).no_proxy().build()?;
        let transport = StreamableHttpClientTransport::with_client(
            http,
            StreamableHttpClientTransportConfig::with_uri(url),
        );
        let mut config = ClientConfig::default();
        config.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        let session = timeout(REPLY_WAIT, config.serve(transport))
            .await
            .context("the gateway did not answer")?;
        Ok(Self(session.with_context(|| format!("cannot connect to {url}"))?))
    }

    /// Makes a call and prints it with its reply. Fails unless the outcome is the expected one.
    async fn call(
        &self,
        tool: &'static str,
        arguments: Value,
        expected: &str,
    ) -> anyhow::Result<()> {
        println!("   → {tool} {arguments}");
        let reply = self.send(tool, arguments).await?;
        show(&reply);
        let outcome = outcome(&reply);
        ensure!(
            outcome == expected,
            "{tool} should have been {expected}, but the outcome was: {outcome}"
        );
        Ok(())
    }

    /// Repeats the call each time its hold ends, as the gateway's answer tells an agent to.
    async fn wait_for_person(&self, tool: &'static str, arguments: Value) -> anyhow::Result<()> {
        println!("   → {tool} {arguments}");
        loop {
            let reply = self.send(tool, arguments.clone()).await?;
            if outcome(&reply) != "pending" {
                heading(&format!("The call to {tool} has its answer"));
                show(&reply);
                return Ok(());
            }
        }
    }

    async fn send(&self, tool: &'static str, arguments: Value) -> anyhow::Result<CallToolResult> {
        let request =
            CallToolRequestParams::new(tool).with_arguments(serde_json::from_value(arguments)?);
        timeout(REPLY_WAIT, self.0.call_tool(request))
            .await
            .with_context(|| format!("{tool} got no answer"))?
            .with_context(|| format!("{tool} failed"))
    }
}

fn show(reply: &CallToolResult) {
    let outcome = outcome(reply);
    let text: String =
        reply.content.iter().filter_map(|block| Some(block.as_text()?.text.as_str())).collect();
    let label = paint(if outcome == "allowed" { GREEN } else { RED }, &format!("{outcome:7}"));
    println!("   ← {label}  {}", text::visible(&text));
}

fn outcome(reply: &CallToolResult) -> &str {
    let decided =
        reply.meta.as_ref().and_then(|meta| meta.0.get("wicket/decision")?["outcome"].as_str());
    decided.unwrap_or(if reply.is_error == Some(true) { "error" } else { "allowed" })
}

fn heading(text: &str) {
    println!("\n{}", paint(BOLD, text));
}

fn paint(style: &str, text: &str) -> String {
    let plain = !stdout().is_terminal()
        || std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    if plain { text.to_owned() } else { format!("\x1b[{style}m{text}\x1b[0m") }
}
