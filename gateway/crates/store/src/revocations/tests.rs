use std::fs;

use tempfile::TempDir;

use super::*;

fn open(folder: &Path) -> Arc<Revocations> {
    let revocations = Revocations::new(folder, "", None).unwrap();
    revocations.load().unwrap();
    Arc::new(revocations)
}

fn rotation(time: u64) -> Entry {
    let rotation = Rotation { created: 1, time, token: "00".repeat(32), expires: None };
    Entry::RotatedGrant { name: "ci".into(), rotation }
}

#[tokio::test]
async fn processes_learn_from_each_other_and_mend_the_file() {
    let folder = TempDir::new().unwrap();
    let (one, two) = (open(folder.path()), open(folder.path()));
    assert!(one.note_revoked("a", "ann").await && two.note_revoked("b", "bob").await);
    let backup = fs::read(&one.path).unwrap();
    assert!(one.note_revoked("c", "ann").await);
    assert!(one.has_revoked("b") && two.has_revoked("a"));

    let losses: [&dyn Fn() -> io::Result<()>; 4] = [
        &|| fs::write(&one.path, &backup),
        &|| fs::write(&one.path, ""),
        &|| fs::write(&one.path, &backup[..20]),
        &|| fs::remove_dir_all(folder.path()),
    ];
    for lose in losses {
        lose().unwrap();
        assert!(one.note(Vec::new()).await);
        let later = open(folder.path());
        assert!(["a", "b", "c"].iter().all(|name| later.has_revoked(name)));
    }
}

#[tokio::test]
async fn a_revocation_needs_no_new_space() {
    let folder = TempDir::new().unwrap();
    let revocations = open(folder.path());
    let size = || fs::metadata(&revocations.path).unwrap().len();
    let before = size();
    for name in 0..250 {
        assert!(revocations.note_revoked(&format!("grant-{name}"), "os:ann").await);
    }
    assert_eq!(size(), before);
}

#[tokio::test]
async fn lines_that_no_longer_count_are_dropped() {
    let folder = TempDir::new().unwrap();
    let (one, two) = (open(folder.path()), open(folder.path()));
    one.note_revoked("a", "ann").await;
    one.note((1..=2000).map(rotation).collect()).await;
    two.note_revoked("b", "bob").await;
    let text = fs::read_to_string(&one.path).unwrap();
    assert_eq!(text.split_whitespace().count(), 3);
    assert_eq!(open(folder.path()).list.read().rotated["ci"].time, 2000);
}

#[test]
fn each_store_and_prefix_has_a_file_of_its_own() {
    let path = |prefix, dsn: Option<&str>| {
        let dsn = dsn.map(|dsn| dsn.parse().unwrap());
        Revocations::new(Path::new("/state"), prefix, dsn.as_ref()).unwrap().path
    };
    let places = ["redis://a", "redis://a:1", "redis://a/1", "redis+sentinel://a:6379/main"];
    let places = places.map(Some).into_iter().chain([None]);
    let paths: HashSet<_> = places.flat_map(|dsn| ["", "b"].map(|it| path(it, dsn))).collect();
    assert_eq!(paths.len(), 10);
    assert_eq!(path("", Some("redis://a")), path("", Some("valkeys://me:secret@a:6379/0")));
}
