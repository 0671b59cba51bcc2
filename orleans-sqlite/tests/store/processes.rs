//! Faults that need a process of their own. Each test runs itself again as that process.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, io};

use orleans_core::ErrorKind;
use orleans_core::store::Store;
use orleans_core::store::Verdict::Applied;

use crate::{assert_not_run, load, members, open, own, put, scratch};

const CHILD: &str = "ORLEANS_TEST_SQLITE_CHILD";

/// The database to work on, if this is the child process.
fn child_database() -> Option<PathBuf> {
    env::var_os(CHILD).map(PathBuf::from)
}

fn rerun<'a>(command: &'a mut Command, test: &str, database: &PathBuf) -> &'a mut Command {
    command
        .args(["--exact", &format!("processes::{test}"), "--nocapture"])
        .env(CHILD, database)
}

fn assert_passes(command: &mut Command) {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success() && said.contains("1 passed"),
        "{said}"
    );
}

#[tokio::test]
async fn a_killed_silo_is_dead_at_once_and_loses_nothing() {
    if let Some(path) = child_database() {
        let store = open(&path).await.unwrap();
        let fence = own(&store).await;
        for version in load(&store).await.version.. {
            assert_eq!(
                put(&store, fence, version, 5000).await.unwrap(),
                Applied(version + 1)
            );
            // This panics, and so ends the child, if the parent has gone.
            println!("\nacknowledged {}", version + 1);
        }
    }
    let (_directory, path) = scratch();
    let watcher = open(&path).await.unwrap();
    for round in 0..5 {
        let mut command = Command::new(env::current_exe().unwrap());
        rerun(
            &mut command,
            "a_killed_silo_is_dead_at_once_and_loses_nothing",
            &path,
        );
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut acknowledged = BufReader::new(child.stdout.take().unwrap())
            .lines()
            .filter_map(|line| {
                line.unwrap()
                    .strip_prefix("acknowledged ")?
                    .parse::<u64>()
                    .ok()
            });
        let early = acknowledged
            .nth(round * 7)
            .expect("the child took the shard and wrote");
        assert_eq!(members(&watcher).await, 1);
        child.kill().unwrap();
        child.wait().unwrap();

        let last = acknowledged.last().unwrap_or(early);
        assert!((last..=last + 1).contains(&load(&watcher).await.version));
    }
    assert_eq!(members(&watcher).await, 0);
}

#[tokio::test]
async fn a_read_only_file_is_reported_and_recovers() {
    const NOBODY: u32 = 65534;
    let Some(path) = child_database() else {
        let (directory, path) = scratch();
        let mut command = Command::new(env::current_exe().unwrap());
        // Root may write to anything. Another user may not be able to reach the test's binary.
        if directory.path().metadata().unwrap().uid() == 0 {
            let copy = directory.path().join("test");
            // By another process, since a file that any of our forks has open for writing won't run.
            assert!(
                Command::new("cp")
                    .arg(command.get_program())
                    .arg(&copy)
                    .status()
                    .unwrap()
                    .success()
            );
            std::os::unix::fs::chown(directory.path(), Some(NOBODY), None).unwrap();
            command = Command::new(copy);
            command
                .uid(NOBODY)
                .gid(NOBODY)
                .current_dir(directory.path());
        }
        return assert_passes(rerun(
            &mut command,
            "a_read_only_file_is_reported_and_recovers",
            &path,
        ));
    };
    let store = open(&path).await.unwrap();
    assert_eq!(
        put(&store, own(&store).await, 0, 1).await.unwrap(),
        Applied(1)
    );
    drop(store);
    let store = open(&path).await.unwrap();

    fs::set_permissions(&path, Permissions::from_mode(0o444)).unwrap();
    assert_not_run(
        open(&path).await.unwrap_err(),
        ErrorKind::Storage,
        "read-only",
    );
    assert_not_run(
        store.shard_count(1).await.unwrap_err(),
        ErrorKind::Storage,
        "read-only",
    );

    fs::set_permissions(&path, Permissions::from_mode(0o644)).unwrap();
    assert_eq!(
        put(&store, own(&store).await, 1, 1).await.unwrap(),
        Applied(2)
    );
}

#[tokio::test]
async fn a_full_disk_is_reported_and_recovers() {
    let Some(path) = child_database() else {
        let (directory, path) = scratch();
        // A small file system, in a mount namespace that ends with the child.
        let on_small_disk = || {
            let mut command = Command::new("unshare");
            let script = r#"mount -t tmpfs -o size=2m none "$0" && exec "$@""#;
            command
                .args(["--map-root-user", "--mount", "sh", "-c", script])
                .arg(directory.path());
            command
        };
        if !on_small_disk()
            .arg("true")
            .output()
            .is_ok_and(|output| output.status.success())
        {
            let why = "skipped the full-disk test: `unshare` can't mount a tmpfs here";
            return writeln!(io::stderr(), "{why}").unwrap();
        }
        let mut command = on_small_disk();
        command.arg(env::current_exe().unwrap());
        return assert_passes(rerun(
            &mut command,
            "a_full_disk_is_reported_and_recovers",
            &path,
        ));
    };
    let store = open(&path).await.unwrap();
    let fence = own(&store).await;
    assert_eq!(put(&store, fence, 0, 100).await.unwrap(), Applied(1));
    let saved = load(&store).await;

    let ballast = path.with_extension("ballast");
    assert_eq!(
        fs::write(&ballast, vec![1; 4 << 20]).unwrap_err().kind(),
        io::ErrorKind::StorageFull
    );
    // The first fails as it commits, the second when it outgrows the page cache.
    for size in [200_000, 8 << 20] {
        assert_not_run(
            put(&store, fence, 1, size).await.unwrap_err(),
            ErrorKind::Storage,
            "disk is full",
        );
        assert_eq!(load(&store).await, saved);
    }
    fs::remove_file(ballast).unwrap();
    assert_eq!(put(&store, fence, 1, 200_000).await.unwrap(), Applied(2));
}
