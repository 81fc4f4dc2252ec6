//! Archives and projects that cannot be taken.

use super::*;

#[test]
fn a_bad_archive_is_refused_by_name_and_nothing_of_it_is_imported() {
    let (backend, server) = (Backend::echo(), Server::start());
    let good = project("shop", &backend.url, json!({}));
    let beside = |path: &str, content: &[u8]| zipped("", &[file("shop/api.yaml", &good[0].1), file(path, content)]);
    let whole = beside(
        "shop/Docs/a.md",
        &(0..5000_u32).flat_map(|it| (it * 7919).to_string().into_bytes()).collect::<Vec<_>>(),
    );
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 0x55;
    let mut linked = zip::ZipWriter::new(Cursor::new(Vec::new()));
    linked.add_symlink("shop/api.yaml", "../../outside.yaml", zip::write::SimpleFileOptions::default()).unwrap();
    // Each part is within the limit, and the parts together are not.
    let part = zipped("", &[file("zeros", vec![0; 16 << 20])]);
    let bomb: Files =
        (0..9).map(|index| file(&format!("{index}.zip"), &part)).chain([file("shop/api.yaml", &good[0].1)]).collect();
    let nested = (0..5).fold(zipped("", &good), |inner, _| zipped("", &[file("again.zip", inner)]));
    for (archive, why) in [
        (whole[..whole.len() - 30].to_vec(), "the archive is damaged"),
        (b"not a zip".to_vec(), "the archive is damaged"),
        (flipped, "the entry `shop/Docs/a.md`: it is damaged"),
        (beside("shop/../../escaped", b"x"), "`shop/../../escaped`: it escapes its folder"),
        (beside("..\\escaped", b"x"), "escaped`: it escapes its folder"),
        (beside("/escaped", b"x"), "`/escaped`: it escapes its folder"),
        (beside("shop/./api.yaml", b"x"), "an earlier entry has the same path"),
        (linked.finish().unwrap().into_inner(), "`shop/api.yaml`: it is a link"),
        (zipped("", &bomb), "the entry `zeros`: it unpacks past the limit of 128 MiB"),
        (nested, "archives nest more than 3 deep"),
        (beside("shop/Definitions/swagger.yaml", b"paths:\n  a: [\n"), "Definitions/swagger.yaml:"),
        (zipped("", &[data("api.yaml", "api", json!({"name": "shop", "version": "1"}))]), "context: is missing"),
        (zipped("", &project("shop", "ftp://host", json!({}))), "endpointConfig.production_endpoints"),
    ] {
        server.setup.write("bad.zip", archive);
        server.run("wso2 import bad.zip").fails_with(&["bad.zip", why]);
    }
    server.run("wso2 import missing").fails_with(&["missing", "cannot read it"]);
    server.put("linked", &good);
    server.setup.write("outside.txt", "not the project's");
    std::os::unix::fs::symlink("../outside.txt", server.setup.path("linked/notes.txt")).unwrap();
    server.run("wso2 import linked").fails_with(&["notes.txt", "escapes its folder"]);
    assert!(server.api_names().is_empty() && !server.setup.path("escaped").exists());
}

#[test]
fn an_item_that_is_refused_leaves_nothing_behind_and_the_others_go_on() {
    let backend = Backend::echo();
    let server = Server::with(&api("taken", &backend, ""));
    let bound = json!({"context": "/taken", "scopes": [{"scope": {"name": "left", "bindings": ["a"]}}]});
    server.put("all/a", &project("a", &backend.url, json!({})));
    server.put("all/b", &project("b", &backend.url, bound));
    server.put("all/c", &project("c", &backend.url, json!({})));
    server.setup.write("all/d.zip", "damaged");
    let ran = server.run("wso2 import all");
    assert_has(
        &ran.out,
        &[
            "refused     API b 1 (all/b)",
            "is taken by taken 1",
            "4 in all: 2 imported, 0 unpublished, 0 incomplete, 2 refused, 0 skipped.",
        ],
    );
    ran.fails_with(&["all/b", "all/d.zip"]);
    assert_eq!(
        (server.api_names(), server.json("list Scope")),
        (vec!["taken".into(), "a".into(), "c".into()], json!([]))
    );
}

#[test]
fn files_read_as_people_save_them_and_a_dry_run_needs_no_server() {
    let setup = Setup::embedded();
    let clean =
        String::from_utf8(project("shop", "http://127.0.0.1:1", json!({"description": "Café"})).remove(0).1).unwrap();
    let manifests = |files: &[(String, Vec<u8>)]| {
        setup.write("a.zip", zipped("", files));
        let mut command = setup.program(env!("CARGO_BIN_EXE_drawgate"));
        let ran = Ran::of(command.args(["wso2", "import", "a.zip", "--dry-run", "--url", "http://127.0.0.1:1"]), b"");
        assert_has(&ran.err, &["for a new server", "1 in all: 1 imported"]);
        ran.ok()
    };
    let expected = manifests(&[file("shop/api.yaml", &clean)]);
    assert_has(&expected, &["kind: Api", "Café"]);
    let wide: Vec<_> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let litter = [file("__MACOSX/shop/._api.yaml", "\0"), file("shop/.DS_Store", "\0"), file("shop/api.yaml", &clean)];
    for files in [
        &[file("shop\\api.yml", format!("\u{feff}{}", clean.replace('\n', "\r\n")))][..],
        &[file("./api.yaml", wide)],
        &litter,
    ] {
        assert_eq!(manifests(files), expected);
    }
}
