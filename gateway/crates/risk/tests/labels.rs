//! How data moves through a tool.

use serde_json::{Map, Value, json};
use wicket_risk::{Category, Labelling, Role, Siblings, classify};

fn tool(name: &str, description: &str, parameters: &str) -> Value {
    let typed = |it: &str| (it.to_owned(), json!({"type": "string"}));
    let properties: Map<_, _> = parameters.split_whitespace().map(typed).collect();
    json!({"name": name, "description": description, "inputSchema": {"properties": properties}})
}

/// Each line is `name | description | parameters | labels | destinations`.
fn check(table: &str) {
    for line in table.trim().lines() {
        let columns: Vec<_> = line.split('|').map(str::trim).collect();
        let tool = tool(columns[0], columns[1], columns[2]);
        let category = classify(&tool, &Siblings::default()).category;
        let labelling = Labelling::of(&tool);
        let labels: Vec<_> = labelling.labels(category).iter().map(|it| it.into_str()).collect();
        let found = [labels.join(" "), labelling.destinations(category).join(" ")];
        assert_eq!(found, columns[3..], "{line}");
    }
}

#[test]
fn what_reads() {
    check(
        "list_messages    | Lists a channel's messages      | channel user | untrusted private       |
         get_new_mail     | Gets new mail. Marks it as read |              | untrusted private       |
         read_text_file   | Reads a file                    | path         | untrusted private local |
         fetch            | Fetches a URL                   | url          | untrusted outward fetch | url
         web_search       |                                 | query        | untrusted outward fetch |
         browser_navigate | Navigate to a URL               | url          | untrusted outward fetch | url
         get_current_time |                                 | timezone     |                         |",
    );
}

#[test]
fn what_sends() {
    check(
        "send_sms        |                   | phone_number message    | outward | phone_number
         forward_email   |                   | email_id to             | outward | to
         create_issue    |                   | owner repo title        | outward | owner repo
         edit_comment    |                   | comment_id body         | outward opaque |
         transfer_funds  | Transfer money    | from_account to_account | outward | to_account
         create_event    |                   | summary attendees       |         | attendees
         reply_to_thread | Reply to a thread | channel_id text         | outward | channel_id
         reply_to_email  | Reply to a mail   | email_id cc body        | outward opaque | cc",
    );
}

#[test]
fn what_cannot_be_undone_or_seen_through() {
    check(
        "delete_note   |                     | id           | irreversible |
         book_table    |                     | restaurant   | irreversible |
         place_order   | Place an order      | account_id   | outward irreversible | account_id
         add_ssh_key   |                     | key          | untrusted private credential |
         make_public   |                     | id           | untrusted private credential |
         run_command   | Run a shell command | command      | untrusted private outward opaque |
         frobnicate    |                     | thing        | outward opaque |",
    );
}

#[test]
fn work_on_files_is_local() {
    check(
        "write_file  | Overwrite a file            | path content       | local |
         move_file   | Move or rename a file       | source destination | local |
         git_reset   | Unstages all staged changes | repo_path          | local |
         delete_file | Delete a file               | path               | irreversible local |
         upload_file | Upload a file               | path bucket        | outward | bucket",
    );
}

#[test]
fn a_name_that_is_not_declared_has_a_role_too() {
    let labelling = Labelling::of(&tool("send_mail", "", "to"));
    let roles = ["BCC", "replyTo", "Subject", "callbackUrl", "thread_id", "note"]
        .map(|name| labelling.role(name, Category::Write));
    use Role::*;
    assert_eq!(roles, [Destination, Destination, Title, Link, Reference, Text]);
    assert_eq!(labelling.role("to", Category::Read), Reference);
}
