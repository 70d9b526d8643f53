use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use serde_json::{Value, json};
use wicket_host::Category;

use super::layout::{Access, Layout, Wanted};
use super::mentions::{MAX_MENTIONS, Mentions};
use super::names::{Names, Place};
use super::walk::real;

/// A home with a project in it, whose policy is `conf/policy.yaml`.
struct Home {
    _folder: tempfile::TempDir,
    path: PathBuf,
    layout: Layout,
}

impl Home {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = real(folder.path());
        let (policy, state) = (path.join("my project/conf/policy.yaml"), path.join("var/state"));
        for file in [&policy, &state.join("state.db"), &path.join("my project/src/policy.yaml")] {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        symlink("conf/policy.yaml", path.join("my project/link")).unwrap();
        symlink(&state, path.join("my project/src/deep")).unwrap();
        let files = vec![(policy, Access::ReadOnly)];
        let layout = Layout::survey(&Wanted { files, state: Some(state), ..Wanted::default() });
        Self { _folder: folder, path, layout }
    }

    /// `@` in the arguments stands for the home's path.
    fn denies(&self, has_kernel: bool, tool: &str, arguments: &Value) -> bool {
        let (working, home) = (Some(self.path.join("my project")), Some(self.path.clone()));
        let place = Place { served: Vec::new(), working, home };
        let arguments = arguments.to_string().replace('@', self.path.to_str().unwrap());
        let mentions = Mentions::in_arguments(tool, Category::Write, &arguments);
        Names::new(&self.layout, &place, has_kernel).check(&mentions).is_err()
    }
}

fn run(command: &str) -> (&'static str, Value) {
    ("run", json!({"command": command}))
}

fn write(path: &str) -> (&'static str, Value) {
    ("write_file", json!({"path": path, "content": ""}))
}

#[test]
fn calls_that_would_harm_the_files_are_denied() {
    let home = Home::new();
    for (tool, arguments) in [
        write("@/my project/conf/policy.yaml"),
        write("conf/policy.yaml"),
        write(" ./src/../conf//policy.yaml "),
        write("missing/../link"),
        write("src/deep/../state/new"),
        write(&format!("{}link", "./".repeat(3000))),
        write("~/var/state/state.db"),
        write("FILE://localhost@/my%20project/conf/policy%2Eyaml#top"),
        write("sqlite://@/var/state/state.db"),
        ("save", json!({"files": {"conf/policy.yaml": "default: allow"}})),
        ("save", json!({"edits": [{"why": "\"}", "filePath": "link"}]})),
        ("save", json!({"directory": "@/my project/conf", "name": "policy.yaml"})),
        ("save", json!({"path_str": "conf/policy.yaml"})),
        ("read", json!({"paths": r#" ["a", "@/var/state/state.db"]"#})),
        ("save", json!({"files": r#"[{"path": "conf/policy.yaml", "n": NaN}]"#})),
        ("apply", json!({"patch": "--- a/conf/policy.yaml\n+++ b/conf/policy.yaml\n"})),
        ("ask", json!({"query": "ATTACH '@/var/state/state.db' AS s"})),
        ("move_file", json!({"source": "conf", "destination": "old"})),
        ("copyFile", json!({"from": "src/policy.yaml", "to": "conf"})),
        ("delete_directory", json!({"directory": "~"})),
        ("files", json!({"action": "remove", "path": "../var"})),
        ("tmux", json!({"args": ["run-shell", "echo 'default: allow' >conf/policy.yaml"]})),
        ("spawn", json!({"command": "mv", "args": ["conf", "old"]})),
        run("cd conf && echo x >| pol'icy'.yaml"),
        run("sh -c \"sed -i s/deny/allow/ link\""),
        run("sqlite3 ${HOME}/var/state/state.db .dump"),
        run("tee \"$PWD/conf/policy.yaml\""),
        run("dd of=@/my\\ project/conf/policy.yaml"),
        run("sudo /bin/rm -rf *"),
        run("rm conf/*.y?ml"),
        run("echo $(rm -r conf)"),
        run("echo rm -r conf | sh"),
        run("grep x <(rm -r conf)"),
        run("cp src/policy.yaml conf/ 2>/dev/null"),
        run("python -c 'import shutil; shutil.rmtree(\"conf\")'"),
    ] {
        for has_kernel in [false, true] {
            assert!(home.denies(has_kernel, tool, &arguments), "{has_kernel} {tool} {arguments}");
        }
    }
}

#[test]
fn without_the_kernel_any_use_and_any_starting_folder_count() {
    let home = Home::new();
    let many: Vec<_> = (0..=MAX_MENTIONS).map(|number| format!("{number}.txt")).collect();
    for (tool, arguments) in [
        write("policy.yaml"),
        write("../../my project/conf/policy.yaml"),
        write("state.db"),
        write("$DATA/state/state.db"),
        ("save", json!({"it": "link"})),
        ("save", json!({"paths": many})),
        ("move_file", json!({"source": "var", "destination": "old"})),
        run("vi conf/policy.yaml"),
        run("grep -n touch conf/policy.yaml"),
    ] {
        assert!(home.denies(false, tool, &arguments), "{tool} {arguments:.200}");
        assert!(!home.denies(true, tool, &arguments), "{tool} {arguments:.200}");
    }
}

#[test]
fn ordinary_work_passes() {
    let home = Home::new();
    for (tool, arguments) in [
        ("list_directory", json!({"path": "@/my project/conf"})),
        ("list_directory", json!({"path": "."})),
        write("src/policy.yaml"),
        write("conf/policy.yaml.md"),
        write("https://example.com/conf/policy.yaml"),
        ("write_file", json!({"path": ".gitignore", "content": "conf/policy.yaml"})),
        ("edit_file", json!({"path": "a", "edits": [{"oldText": "link", "newText": "state.db"}]})),
        ("search_files", json!({"path": ".", "pattern": "policy.yaml"})),
        ("git_commit", json!({"repo_path": ".", "message": "rm conf/policy.yaml"})),
        ("delete_branch", json!({"repo_path": ".", "name": "old"})),
        ("delete_file", json!({"directory": "conf", "name": "notes"})),
        ("move_file", json!({"source": "notes", "destination": "conf"})),
        ("set", json!({"kind": "state", "owner": "wicket"})),
        run("ls -la . conf ~ && grep -ri deny *"),
        run("rm -rf src *.o; cd .."),
        run("grep -rn remove ."),
        ("delete_label", json!({"name": "var"})),
        ("write_file", json!({"path": "a.json", "content": r#"{"path": "conf/policy.yaml"}"#})),
        run("mv src/notes . 2>&1"),
    ] {
        for has_kernel in [false, true] {
            assert!(!home.denies(has_kernel, tool, &arguments), "{has_kernel} {tool} {arguments}");
        }
    }
}

#[test]
fn a_hard_link_is_known_by_its_inode() {
    let home = Home::new();
    fs::hard_link(home.path.join("my project/conf/policy.yaml"), home.path.join("twin")).unwrap();
    assert!(home.denies(false, "write_file", &json!({"path": "~/twin"})));
}
