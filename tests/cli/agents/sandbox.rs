use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use trialgate::agents::{Sandbox, copy_tree, inside, remove_inside, write_inside};

use crate::support::{Project, files};

fn output(sandbox: &Sandbox, line: &str) -> String {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(sandbox.shell(line).run(b"")).unwrap().stdout
}

#[test]
fn commands_run_in_work_with_their_own_home_and_bin_first() {
    let sandbox = Sandbox::new(false).unwrap();
    let places = [sandbox.work().canonicalize().unwrap(), sandbox.home(), sandbox.bin()];
    let expected = places.map(|place| format!("{}\n", place.display())).concat();
    assert_eq!(output(&sandbox, r#"pwd -P; echo "$HOME"; echo "${PATH%%:*}""#), expected);
}

#[test]
fn a_sandbox_is_deleted_unless_it_is_kept() {
    for keep in [false, true] {
        let sandbox = Sandbox::new(keep).unwrap();
        output(&sandbox, "mkdir locked; touch locked/file");
        output(&sandbox, if keep { "true" } else { "chmod 555 locked" });
        let root = sandbox.root().to_owned();
        drop(sandbox);
        assert_eq!(fs::remove_dir_all(root).is_ok(), keep);
    }
}

#[test]
fn stowed_files_are_off_the_disk_and_come_back_as_they_were() {
    let sandbox = Sandbox::new(false).unwrap();
    output(&sandbox, "cd ../hidden; mkdir a; echo 42 > a/answer; chmod 700 a/answer; ln -s a b");
    let stowed = sandbox.stow_hidden().unwrap();
    assert!(files(sandbox.root()).is_empty());
    output(&sandbox, "mkdir ../hidden; echo forged > ../hidden/extra");
    sandbox.restore_hidden(stowed).unwrap();
    assert_eq!(
        output(&sandbox, "cd ../hidden; ls; test -x b/answer && cat b/answer"),
        "a\nb\n42\n"
    );
}

/// `in/` has links to `out/`, to its file, to nothing, and to its own `sub/`.
fn linked() -> Project {
    let project = Project::new();
    project.write("out/file", "theirs").write("in/sub/file", "ours");
    for (link, target) in
        [("folder", "../out"), ("file", "../out/file"), ("nowhere", "../out/new"), ("own", "sub")]
    {
        symlink(target, project.path("in").join(link)).unwrap();
    }
    project
}

#[test]
fn no_path_reads_writes_or_removes_outside_its_folder() {
    let project = linked();
    let (folder, before) = (project.path("in"), files(&project.path("out")));
    let absolute = project.path("out/file").display().to_string();
    for path in ["..", "../out/file", "sub/../../out/file", &absolute, "folder/file", "folder/a/b"]
    {
        assert!(inside(&folder, path).is_err(), "{path}");
        assert!(write_inside(&folder, path, b"x").is_err(), "{path}");
        assert!(remove_inside(&folder, path).is_err(), "{path}");
    }
    for path in ["", "."] {
        assert!(remove_inside(&folder, path).is_err() && folder.exists());
    }
    for link in ["file", "nowhere", "folder"] {
        assert!(inside(&folder, link).is_err(), "{link}");
        assert_eq!(fs::read(write_inside(&folder, link, b"x").unwrap()).unwrap(), b"x");
    }
    assert_eq!(fs::read(inside(&folder, "./own/file").unwrap()).unwrap(), b"ours");
    assert_eq!(files(&project.path("out")), before);
}

#[test]
fn a_copy_keeps_modes_and_links_and_never_writes_through_one() {
    let project = linked();
    project.write("from/folder/file", "new").write("from/file", "new");
    fs::set_permissions(project.path("from/file"), fs::Permissions::from_mode(0o755)).unwrap();
    symlink("file", project.path("from/link")).unwrap();
    copy_tree(&project.path("from"), &project.path("in")).unwrap();
    let read = ["out/file", "in/folder/file", "in/file", "in/sub/file"].map(|it| project.read(it));
    assert_eq!(read, ["theirs", "new", "new", "ours"]);
    assert_eq!(fs::read_link(project.path("in/link")).unwrap().to_str(), Some("file"));
    assert_eq!(project.path("in/file").metadata().unwrap().permissions().mode() & 0o777, 0o755);
    assert!(copy_tree(&project.path("from"), &project.path("from/inner")).is_err());
}
