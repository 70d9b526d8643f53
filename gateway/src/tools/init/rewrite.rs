//! The edits that put Wicket into a client's entry, and those that take it out.

use anyhow::{Context, bail, ensure};
use serde_json::{Value, json};
use wicket_document::foreign::{Edit, ForeignFile};

use crate::tools::clients::{Client, Entry, URL_KEYS};

const URL_VARIABLE: &str = "WICKET_UPSTREAM";
const HEADER_VARIABLE: &str = "WICKET_HEADER_";

/// With one of these the client does more for an HTTP server than send fixed headers.
const SIGN_IN_KEYS: &[&str] = &[
    "oauth",
    "oauth_resource",
    "scopes",
    "auth",
    "authProviderType",
    "headersHelper",
    "http_headers_helper",
    "bearer_token",
];

/// How a client is to start the gateway.
pub struct Launcher {
    pub program: String,
    pub gateway_file: String,
    /// What a client's environment would not tell it, such as a state folder of the user's choice.
    pub flags: Vec<String>,
}

impl Launcher {
    fn arguments(&self, server: &str) -> Vec<String> {
        let own = ["-c", &self.gateway_file, "--server", server].map(String::from);
        [&own[..], &self.flags].concat()
    }
}

pub fn is_from_init(entry: &Entry) -> bool {
    let words = entry.words();
    entry.is_behind_wicket()
        && words.iter().any(|it| *it == "--server")
        && words.iter().any(|it| *it == "--" || *it == "--upstream-env")
}

/// Gives what [`restore`] needs besides the entry.
pub fn put_behind(
    file: &mut ForeignFile,
    entry: &Entry,
    server: &str,
    launcher: &Launcher,
) -> anyhow::Result<Vec<Edit>> {
    let mut edited = file.clone();
    let arguments = launcher.arguments(server);
    let undo = if entry.words().is_empty() {
        edited.apply(&of_url(entry, &launcher.program, arguments)?)?
    } else {
        let (first, rest) = of_command(entry, &launcher.program, arguments);
        let undo = edited.apply(first.as_slice())?;
        edited.apply(&rest)?;
        undo
    };
    // A file may have forms that nobody thought of. None may be damaged.
    let (mut trial, mut now) = (edited.clone(), entry.clone());
    now.value = edited.value(&entry.path);
    let is_sound = is_from_init(&now)
        && [entry.client.headers_key()]
            .iter()
            .chain(URL_KEYS)
            .all(|key| now.value.get(key).is_none())
        && restore(&mut trial, &now, Some(&undo)).is_ok()
        && trial.text() == file.text();
    ensure!(is_sound, "its entry is written in a form that cannot be edited in place");
    *file = edited;
    Ok(undo)
}

/// A command is restored from the entry alone, so also on another machine or after changes to it.
pub fn restore(file: &mut ForeignFile, entry: &Entry, undo: Option<&[Edit]>) -> anyhow::Result<()> {
    let (launch, program) = entry.launch();
    let mut edits = match entry.words().iter().position(|word| *word == "--") {
        Some(mark) if launch[program].is_array() => {
            vec![Edit::RemoveFirst { path: at(entry, &[program]), count: mark + 1 }]
        }
        Some(mark) => vec![
            Edit::Swap(at(entry, &[program]), at(entry, &["args", &mark.to_string()])),
            Edit::RemoveFirst { path: at(entry, &["args"]), count: mark + 1 },
        ],
        None if undo.is_none() => {
            bail!(
                "this state folder has no record of it; its URL and headers are among its variables"
            )
        }
        None => Vec::new(),
    };
    edits.extend(for_present_headers(entry, undo.unwrap_or_default()));
    file.apply(&edits).map(drop).context("its entry has changed too much")
}

/// The user may have added or removed a header since.
fn for_present_headers(entry: &Entry, undo: &[Edit]) -> Vec<Edit> {
    let headers =
        entry.values_of("--header-env").into_iter().filter_map(|pair| pair.split_once('='));
    let has = |variable: &str| entry.value[entry.client.env_key()].get(variable).is_some();
    let mut headers: Vec<_> =
        headers.filter(|(_, it)| it.starts_with(HEADER_VARIABLE) && has(it)).collect();
    let mut edits = undo.to_vec();
    edits.retain(|edit| match edit {
        Edit::Rename { path, key, .. }
            if path.last().is_some_and(|it| it.starts_with(HEADER_VARIABLE)) =>
        {
            let is_it = |(header, variable): &mut (&str, &str)| {
                header == key && path.ends_with(&[(*variable).into()])
            };
            headers.extract_if(.., is_it).count() > 0
        }
        _ => true,
    });
    let rename = |(header, variable): (&str, &str)| Edit::Rename {
        path: at(entry, &[entry.client.headers_key(), variable]),
        key: header.into(),
        written: None,
    };
    edits.into_iter().chain(headers.into_iter().map(rename)).collect()
}

/// The path of `keys` beside the entry's program.
fn at(entry: &Entry, keys: &[&str]) -> Vec<String> {
    let nested = entry.value["command"].is_object().then_some("command");
    let keys = nested.iter().chain(keys).map(|key| (*key).to_owned());
    entry.path.iter().cloned().chain(keys).collect()
}

/// First what cannot be told from the result.
fn of_command(entry: &Entry, wicket: &str, mut words: Vec<String>) -> (Option<Edit>, Vec<Edit>) {
    let (launch, program) = entry.launch();
    words.push("--".into());
    if launch[program].is_array() {
        words.insert(0, wicket.into());
        return (None, vec![Edit::Prepend { path: at(entry, &[program]), words }]);
    }
    let path = at(entry, &["args"]);
    let first = match launch.get("args") {
        None => {
            Some(Edit::Add { path: path.clone(), after: Some(program.into()), value: json!([]) })
        }
        Some(Value::Null) => Some(Edit::Set { path: path.clone(), written: "[]".into() }),
        Some(_) => None,
    };
    let swap = Edit::Swap(at(entry, &[program]), at(entry, &["args", &words.len().to_string()]));
    words.push(wicket.into());
    (first, vec![Edit::Prepend { path, words }, swap])
}

/// The URL and the headers become variables, which the client fills in as before and which no list
/// of processes shows.
fn of_url(entry: &Entry, wicket: &str, mut words: Vec<String>) -> anyhow::Result<Vec<Edit>> {
    let Entry { client, value, .. } = entry;
    if SIGN_IN_KEYS.iter().any(|key| value.get(key).is_some_and(|it| it != false && !it.is_null()))
    {
        bail!("its client signs in to it, which Wicket cannot take over");
    }
    let url_key =
        URL_KEYS.iter().find(|key| value.get(key).is_some()).context("it has no `url`")?;
    let (env, headers) = (client.env_key(), client.headers_key());
    let rename = |keys: &[&str], key: &str| Edit::Rename {
        path: at(entry, keys),
        key: key.into(),
        written: None,
    };
    let add = |keys: &[&str], after: Option<&str>, value| Edit::Add {
        path: at(entry, keys),
        after: after.map(Into::into),
        value,
    };
    let pairs = |key| value[key].as_object().into_iter().flatten();

    // opencode refuses `oauth: false` beside a command.
    let unused = SIGN_IN_KEYS.iter().filter(|key| value.get(key).is_some());
    let mut edits: Vec<_> =
        unused.map(|key| Edit::Remove { path: at(entry, &[key]), if_empty: false }).collect();
    words.extend(["--upstream-env", URL_VARIABLE].map(String::from));
    for (number, (header, _)) in (1..).zip(pairs(headers)) {
        let variable = format!("{HEADER_VARIABLE}{number}");
        edits.push(rename(&[headers, header], &variable));
        words.extend(["--header-env".into(), format!("{header}={variable}")]);
    }
    // Codex takes some headers from its own environment, and refuses those keys beside a command.
    let mut passed = Vec::new();
    for (header, variable) in
        pairs("env_http_headers").filter_map(|(key, it)| Some((key, it.as_str()?)))
    {
        words.extend(["--header-env".into(), format!("{header}={variable}")]);
        passed.push(variable);
    }
    match (value.get(headers), value.get("env_http_headers")) {
        (Some(_), None) => edits.push(rename(&[headers], env)),
        (Some(_), Some(_)) => edits
            .extend([rename(&[headers], env), rename(&["env_http_headers"], "x_env_http_headers")]),
        (None, Some(_)) => edits.push(rename(&["env_http_headers"], env)),
        (None, None) if value.get(env).is_some() => {}
        (None, None) => edits.push(add(&[env], Some(url_key), json!({}))),
    }
    if let Some(variable) = value["bearer_token_env_var"].as_str() {
        words.extend(["--bearer-env", variable].map(String::from));
        passed.push(variable);
        let set = Edit::Set { path: at(entry, &["env_vars"]), written: json!(passed).to_string() };
        edits.extend([rename(&["bearer_token_env_var"], "env_vars"), set]);
    } else if !passed.is_empty() {
        edits.push(add(&["env_vars"], Some(url_key), json!(passed)));
    }

    let is_one_list = *client == Client::Opencode;
    let command = if is_one_list {
        json!([&[wicket.to_owned()][..], &words].concat())
    } else {
        json!(wicket)
    };
    edits.extend([
        add(&[env, URL_VARIABLE], None, command),
        rename(&[url_key], "command"),
        Edit::Swap(at(entry, &["command"]), at(entry, &[env, URL_VARIABLE])),
    ]);
    edits.extend((!is_one_list).then(|| add(&["args"], Some("command"), json!(words))));
    let written = json!(if is_one_list { "local" } else { "stdio" }).to_string();
    edits.extend(value.get("type").map(|_| Edit::Set { path: at(entry, &["type"]), written }));
    Ok(edits)
}
