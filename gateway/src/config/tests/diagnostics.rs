use super::*;

#[test]
fn an_error_shows_its_place_its_line_and_a_suggestion() {
    let folder = Folder::new();
    let error = folder.load("servers:\n  a:\n    comand: [x]\n").unwrap_err();
    let expected = r#"error: unknown key "comand"
 --> wicket.yaml:3:5
  |
3 |     comand: [x]
  |     ^^^^^^
  |
  = help: did you mean `command`?"#;
    assert_eq!(folder.render(&error), expected);
}

#[test]
fn a_rejection_is_shown_where_its_pointer_leads() {
    let folder = Folder::new();
    let config = folder
        .load("# policy\ntools:\n  a: 1\n  'a: b/~':\n    - {x: 1, é: 2}\n  empty:\nlast: 1\n")
        .unwrap();
    let explain = |rejection| config.plugins[0].explain(rejection);
    assert_eq!(explain("/tools/a: bad: very").position(), Some((3, 6)));
    assert_eq!(explain("/tools/a: b~1~0/0/é: bad").position(), Some((5, 17)));
    assert_eq!(explain("/tools/empty: bad").position(), Some((6, 3)));
    assert_eq!(explain("no pointer").position(), Some((2, 1)));
    assert!(explain("/gone: bad").to_string().starts_with("error: plugin \"rules\": /gone: bad\n"));
    let expected = r#"error: plugin "rules": unknown key "é"
 --> wicket.yaml:5:14
  |
5 |     - {x: 1, é: 2}
  |              ^
  |
  = help: try `e`"#;
    assert_eq!(
        folder.render(&explain("/tools/a: b~1~0/0/é: unknown key \"é\"\nhelp: try `e`")),
        expected
    );
}

#[test]
fn a_load_failure_is_shown_at_the_entry_and_names_the_file() {
    let folder = Folder::new();
    folder.write("hours.wasm", "junk");
    let config =
        folder.load("servers: {a: {command: x}}\nplugins:\n  - use: ./hours.wasm\n").unwrap();
    let text = folder.render(&config.plugins[0].locate("not a component"));
    assert!(
        text.starts_with(
            "error: plugin \"hours\" (hours.wasm): not a component\n --> wicket.yaml:3:10\n"
        ),
        "{text}"
    );
}

#[test]
fn control_characters_are_made_visible() {
    let config = Folder::new().load("{\"a\":\t\"\u{202e}\u{9b}\"}").unwrap();
    let text = config.plugins[0].explain("/a: \x1b[2Jgone\rx\nhelp: \x07").to_string();
    assert!(
        text.contains("␛[2Jgone␍x") && text.contains("{\"a\":␉\"��\"}") && text.contains("help: ␇"),
        "{text}"
    );
    assert!(text.contains("wicket.yaml:1:7"), "{text}");
}

#[test]
fn no_error_shows_a_header_or_an_expanded_variable() {
    let server = "servers:\n  a:\n    url: http://localhost/\n    policy: {}\n";
    let endings = [
        "    headers: {Host: hunter2}",
        "    headers: {A: hunter2, a: hunter2}",
        "    headers: {A: hunter2, A: hunter2}",
        "    headers: {Authorization:Bearer hunter2}",
        "    headers: {A: \"hunter2\\nx\"}",
        "    headers: {A: \"hunter2 ${UNSET}\"}",
        "    headers: {A: \"${LINES}\"}",
        "    headers: {A: \"hunter2",
        "    headers: [\"A: hunter2\"]",
        "    headers: A hunter2",
        "    header: {A: hunter2}",
        "    headers:\n    A: Bearer hunter2",
        "    headers:\n  A: Bearer hunter2",
        "    headers:\n\tA: Bearer hunter2",
        "    timeout: ${TOKEN}",
        "    plugins: ['${TOKEN}']",
        "    plugins: ['./${TOKEN}.wasm']",
        "  b: {url: 'http://me:hunter2@localhost/'}",
        "  b: {url: 'http://localhost/', headers: {A: hunter2}, timeout: soon}",
    ];
    for ending in endings {
        let error = Folder::new().load(format!("{server}{ending}")).unwrap_err();
        assert!(
            error.position().is_some() && !error.to_string().contains("hunter2"),
            "{ending}\n{error}"
        );
    }
}

#[test]
fn a_plugin_cannot_echo_an_expanded_variable() {
    let file = "servers: {a: {command: x}}\nplugins: [{use: rules, config: {a: '${TOKEN}', b: '${LINES}'}}]";
    let config = Folder::new().load(file).unwrap();
    let text = config.plugins[0].explain("/a: bad hunter2 and \"hunter2\\nmore\"").to_string();
    assert!(text.starts_with("error: plugin \"rules\": bad ${TOKEN} and \"${LINES}\"\n"), "{text}");
}

#[test]
fn mistakes_in_a_gateway_file_are_located() {
    assert_refused(&[
        ("server:\n  a: {}", (1, 1), "did you mean `servers`?"),
        ("mcpServers:\n  a: {}", (1, 1), "did you mean `servers`?"),
        ("plugins: [rules]", (1, 1), "no `servers`"),
        ("servers:", (1, 1), "`servers` is empty"),
        ("servers: {}\nlimit: {}", (2, 1), "did you mean `limits`?"),
        ("servers:\n  a: {command: x}", (2, 3), "neither a policy nor plugins"),
        ("servers:\n  a: {command: x, plugins: []}", (2, 3), "neither a policy nor plugins"),
        (
            "servers:\n  a:\n    command: x\n    policy:\nplugins: [rules]",
            (4, 5),
            "a path or a mapping",
        ),
        ("servers:\n  a__b: {}", (2, 3), "invalid server name"),
        ("servers:\n  a: {policy: {}}", (2, 3), "neither `command` nor `url`"),
        ("servers:\n  a: {command: x, url: y}", (2, 19), "both `command` and `url`"),
        ("servers:\n  a: {command: npx -y x}", (2, 16), "no shell"),
        ("servers:\n  a: {command: []}", (2, 16), "names no program"),
        ("servers:\n  a: {url: 'http://x', cwd: y}", (2, 24), "needs a server with a `command`"),
        ("servers:\n  a: {command: x, timeout: 30}", (2, 28), "with its unit"),
        ("servers:\n  a: {command: ['${GONE}']}", (2, 17), "GONE is not set"),
        ("servers:\n  a: {command: ['${A:-b}']}", (2, 17), "write `$${`"),
        ("servers:\n  a: {command: x, policy: gone.yaml}", (2, 27), "gone.yaml: No such file"),
        ("servers:\n  a: {command: x, policy: .}", (2, 27), "not a regular file"),
        ("servers:\n  a: {command: x, plugins: [rule]}", (2, 29), "did you mean `rules`?"),
        ("servers:\n  a: {command: x, policy: {}}\nplugins: [rules]", (3, 11), "same chain"),
        ("servers: {}\nplugins: [{use: rules, name: 'grant:a'}]", (2, 30), "policies of grants"),
        ("servers: {}\nplugins: [{use: rules, permit: {store: yes}}]", (2, 40), "true or false"),
        ("servers: {}\nplugins: [{name: a}]", (2, 11), "no `use`"),
    ]);
}

#[test]
fn a_long_line_is_cut_around_the_fault() {
    for filler in ["x", "é", "漢", "😀", "e\u{301}"] {
        let padding = filler.repeat(5000);
        let error = Folder::new()
            .load(format!(r#"{{"a":"{padding}","a":"{padding}"}}"#))
            .unwrap_err()
            .to_string();
        let place = format!("wicket.yaml:1:{}\n", padding.chars().count() + 9);
        assert!(
            error.contains(&place) && error.contains(r#","a":"#) && error.len() < 1000,
            "{error}"
        );
    }
}
