use std::fs;

use super::*;

fn set(list: &str) -> CpuSet {
    list.parse().unwrap()
}

fn message<T: fmt::Debug>(result: Result<T>) -> String {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config);
    error.to_string()
}

#[test]
fn lists_are_sorted_merged_and_shown_as_ranges() {
    assert!(set("0-3,8").iter().eq([0, 1, 2, 3, 8]));
    assert_eq!(set("8, 2-3,0-2,10,11").to_string(), "0-3,8,10-11");
    assert_eq!(set("2,5").nth_wrapping(3), set("5"));
}

#[test]
fn a_bad_list_says_what_is_wrong() {
    for (list, why) in [
        ("", "a number is missing"),
        ("1,,2", "a number is missing"),
        ("-1", "a number is missing"),
        ("3-1", "3-1 runs backwards"),
        ("1-2-3", "`2-3` is not a number"),
        ("all", "`all` is not a number"),
        ("0-8192", "CPU 8192 does not exist"),
        ("99999999999999999999", "99999 does not exist"),
    ] {
        let message = message(list.parse::<CpuSet>());
        assert!(message.ends_with(why), "{message}");
    }
}

#[test]
fn a_machine_of_several_nodes_names_what_is_missing_or_forbidden() {
    let folder = tempfile::tempdir().unwrap();
    for (file, text) in [
        ("cpu/present", "0-7\n"),
        ("node/online", "0-2\n"),
        ("node/node0/cpulist", "0-3\n"),
        ("node/node1/cpulist", "4-7\n"),
        ("node/node2/cpulist", "\n"),
    ] {
        let path = folder.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let (machine, allowed) = (Topology(folder.path()), set("1-2"));
    let node = |node| machine.cpus_of_node(node, &allowed);
    assert_eq!(node(0).unwrap(), allowed);
    assert!(message(node(1)).starts_with("NUMA node 1 is not allowed; it has CPUs 4-7"));
    assert_eq!(message(node(2)), "NUMA node 2 has no CPUs");
    assert_eq!(
        message(node(3)),
        "NUMA node 3 does not exist; this machine has nodes 0-2"
    );
    let check = |list| machine.check(&set(list), &allowed);
    check("2").unwrap();
    assert_eq!(
        message(check("2-3")),
        "CPU 3 is not allowed; this process may run on CPUs 1-2"
    );
    assert_eq!(
        message(check("8")),
        "CPU 8 does not exist; this machine has CPUs 0-7"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_thread_is_pinned_wholly_or_not_at_all() {
    let all = CpuSet::allowed().unwrap();
    let first = all.nth_wrapping(0);
    first.pin_current_thread().unwrap();
    let inherited = std::thread::spawn(CpuSet::allowed).join().unwrap();
    assert_eq!(inherited.unwrap(), first);

    for list in ["8191".to_owned(), format!("{all},8191")] {
        let message = message(set(&list).pin_current_thread());
        assert!(message.starts_with("CPU 8191 "), "{message}");
        assert_eq!(CpuSet::allowed().unwrap(), first);
    }
    all.pin_current_thread().unwrap();
    assert_eq!(CpuSet::allowed().unwrap(), all);
}
