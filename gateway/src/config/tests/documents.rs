use super::*;

fn json(content: impl AsRef<[u8]>) -> String {
    Folder::new().load(content).unwrap().plugins.remove(0).spec.config
}

#[test]
fn encodings_and_line_endings_give_the_same_policy() {
    let text = "---\n# ü\na: é😀\nb: |\n  one\n  two\n";
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let little: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for content in [
        text.into(),
        text.replace('\n', "\r").into(),
        format!("{text}---\n").into(),
        windows.into(),
        little,
        big,
    ] {
        assert_eq!(json(content), r#"{"a":"é😀","b":"one\ntwo\n"}"#);
    }
}

#[test]
fn an_unknown_encoding_is_named() {
    let latin = Folder::new().load(b"a: 1\nb: caf\xe9\n").unwrap_err();
    assert_eq!(latin.position(), Some((2, 7)));
    assert!(latin.to_string().contains("not valid UTF-8"), "{latin}");
    assert_refused(&[("a\0:\0 \x001\0", (1, 2), "UTF-16 with a byte order mark")]);
}

#[test]
fn numbers_keep_every_digit() {
    let numbers = "[1.50,1E3,-0,1e999,123456789012345678901234567890]";
    assert_eq!(json(format!("a: {numbers}")), format!(r#"{{"a":{numbers}}}"#));
    assert_eq!(json(format!(r#"{{"a": {numbers}}}"#)), format!(r#"{{"a":{numbers}}}"#));
    assert_eq!(json("a: [+5, .5, -5., 0x1F, 0o17, 1.e+2]"), r#"{"a":[5,0.5,-5.0,31,15,1.0e+2]}"#);
}

#[test]
fn scalars_follow_the_core_schema() {
    assert_eq!(
        json(
            "a: [True, FALSE, ~, no, on, '5', 1.2.3, 12:30, 2024-01-02, e5, ., 5/min, !!str 007, !!int '7']"
        ),
        r#"{"a":[true,false,null,"no","on","5","1.2.3","12:30","2024-01-02","e5",".","5/min","007",7]}"#
    );
    assert_eq!(
        json("404: a\n007: b\nTrue: c\nnull:"),
        r#"{"404":"a","007":"b","True":"c","null":null}"#
    );
}

#[test]
fn written_keys_win_over_merged_ones_and_earlier_merges_over_later() {
    assert_eq!(
        json("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {<<: [*a, *b], x: 3}\nd: {'<<': *a}"),
        r#"{"a":{"x":1,"y":1},"b":{"y":2,"z":2},"c":{"y":1,"z":2,"x":3},"d":{"<<":{"x":1,"y":1}}}"#
    );
}

#[test]
fn json_as_editors_save_it() {
    let text =
        "// top\n{\n\t\"a\":\t\"\\ud83d\\ude00\", /* é */\n\t\"b\": [\"//\\\",]\", 1,], // end\n}";
    assert_eq!(json(text), r#"{"a":"😀","b":["//\",]",1]}"#);
    assert_eq!(json("{a: [http://x/*, 1]}"), r#"{"a":["http://x/*",1]}"#);
}

#[test]
fn a_broken_json_file_is_not_read_as_yaml() {
    let folder = Folder::new();
    for (content, position) in
        [("{\n  \"é\": 1\n  \"b\": 2}", (2, 9)), ("{\"é\": [,]}", (1, 8)), ("{\"a\": tru}", (1, 7))]
    {
        folder.write("policy.json", content);
        let error = load_policy_alone(&folder.sources("policy.json")).unwrap_err();
        assert_eq!(error.position(), Some(position), "{error}");
        assert!(error.to_string().contains("not valid JSON"), "{error}");
    }
}

#[test]
fn what_is_ambiguous_is_refused_with_its_cause() {
    assert_refused(&[
        ("", (1, 1), "the file is empty"),
        ("# only\n", (1, 1), "the file is empty"),
        ("---\nnull\n", (1, 1), "the file is empty"),
        ("- a\n", (1, 1), "holds a list"),
        ("default:deny\n", (1, 1), "a space after each colon"),
        ("é: [é, 0123]", (1, 8), "leading zero"),
        ("a: x # é😀\nb: 1_000", (2, 4), "YAML 1.1"),
        ("a: -.inf", (1, 4), "infinity"),
        ("a: 1\n---\nb: 2\n", (2, 1), "several YAML documents"),
        ("a: !env HOME", (1, 4), "unknown YAML tag"),
        ("a: !!int x", (1, 4), "not a `!!int`"),
        ("a:\n\tb: 1\n", (2, 1), "indented with tabs"),
        ("a:\n  b: 1\n\tc: 1\n", (3, 1), "indented with tabs"),
        ("tools:\n  *:\n    rules: []", (2, 3), "unquoted `*`"),
        ("hide: [*]", (1, 8), "unquoted `*`"),
        ("a: \"\\d+\"", (1, 4), "single quotes"),
        ("a: 1\nb: 2\n'a': 3", (3, 1), "first given on line 1"),
        ("{\"a\": 1,\n \"\\u0061\": 2}", (2, 2), "repeated key \"a\""),
        ("{\"a\": \"\\ud83d\"}", (1, 8), "not valid JSON"),
        ("a: {<<: {}, <<: {}}", (1, 13), "repeated key"),
        ("a: {<<: 1}", (1, 5), "merges only mappings"),
        ("```yaml\na: 1\n```", (1, 1), "Markdown code fence"),
        ("a: 1\nb:\u{a0}2\nc: 3", (2, 3), "no-break"),
        ("tools:\n  \u{a0}\u{a0}kill: {}", (2, 3), "no-break"),
        ("[a]: 1", (1, 1), "cannot be a list"),
        ("a: &a [*a]", (1, 8), "its own anchor"),
        ("tools: { // note\n  kill: {}}", (1, 10), "not a usable key"),
    ]);
}

#[test]
fn depth_size_and_expansion_are_bounded() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(json(format!("a: {}", nested(63))), format!("{{\"a\":{}}}", nested(63)));
    let aliases =
        (1..9).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(10)));
    assert_refused(&[
        (&format!("a: {}", nested(64)), (1, 67), "more than 64 levels"),
        (&format!("{{\"a\":{}}}", nested(10_000)), (1, 69), "more than 64 levels"),
        (&format!("a: &a {}\nb: [*a]", nested(63)), (2, 5), "more than 64 levels"),
        (&format!("a0: &a0 x\n{}", aliases.collect::<String>()), (7, 25), "more than 16 MiB"),
    ]);
    let error = Folder::new().load(vec![b' '; (8 << 20) + 1]).unwrap_err();
    assert!(error.to_string().contains("larger than 8 MiB"), "{error}");
}

#[test]
fn every_truncation_of_a_file_loads_or_gets_a_position() {
    let folder = Folder::new();
    let yaml = "servers:\n  é: &a {url: \"h\\u00e9\", headers: {A: 'é'}}\n  b:\n    <<: *a\n    c: >\n      é\n\t- !x é";
    for text in [yaml, "{\"é\": [1, \"\\é\"], /* é */ \"b\": {},} // é"] {
        for (end, _) in text.char_indices() {
            if let Err(error) = folder.load(&text[..end]) {
                assert!(
                    folder.render(&error).contains("--> wicket.yaml:"),
                    "{:?}\n{error}",
                    &text[..end]
                );
            }
        }
    }
}
