//! Folders of Markdown, reStructuredText and HTML, mounted as manuals.

use serde_json::{Value, json};

use crate::support::git::commit_all;
use crate::support::{Client, Project, column, questions, windows};

const ISA: &str = "Read this first, koala.

Wombat ISA
==========

## 1. Copies

### 1.1. [Copy instructions: `wb.copy`](#copy-plain)

Copies a word. See `wb.copy.tile`, `wb.copy.tile` and `wb.copy.tile`. It takes `.local` or `.far`.

#### Example

```sh
# not a heading
```

### 1.2. Copy instructions: `wb.copy.tile` / `wb.copy.row`

Copies a tile.

#### Example

A numbat shows how.

####### 1.2.1.1. `ldmatrix` {#deep}

Loads a fragment.

## 2. Launch Bounds

They cap registers.

## Functions

__host__ wbError_t wbFuncSetLimit ( const void* func, int  value )

Sets a limit.

###### Returns

wbSuccess, or a dingo.

###### Returns

A wallaby, from a function whose signature was lost.

__host__ wbError_t wbFuncGetLimit ( const void* func )

Undoes wbFuncSetLimit, and reads what wbFuncSetLimit set.
";

const GUIDE: &str = ".. _guide:

=========
The guide
=========

.. currentmodule:: wombat.language

Loops over ``wl.range``
-----------------------

.. include:: ../secret.txt

An echidna loops::

    Not a title
    -----------

.. py:class:: Tile(rows)

   .. py:method:: fold(axis: int = 0)

      Folds the tile.
";

const SAVED: &str = r##"<!DOCTYPE html><html><head><title>dot &mdash; Wombat</title>
<script>if (a < b) { document.write("<h2>platypus</h2>") }</script><style>p { color: platypus }</style>
<body><div class="menu"><h3>Contents</h3><ul><li>platypus<li>more</ul></div>
<div role="main"><nav>platypus</nav><section id="linear-algebra"><span id="label"></span>
<h1>Linear <em>algebra</em><a class="headerlink" href="#linear-algebra">¶</a></h1>
<p>Call wl.dot, then wl.dot again.<p>It needs K &gt;= 16.
<dl class="py function"><dt class="sig sig-object py" id="wombat.language.dot">
<span>wombat.language.</span><span>dot</span>(<em>a</em>, <em>b</em>)<a class="headerlink" href="#wombat.language.dot">¶</a></dt>
<dd><p>Multiplies two <code>blocks</code>.</p><pre><span># first</span>
  c = a @ b</pre><table><tr><th>Type<th>Rate<tr><td><p>fp8</p><td>2</table></dd></dl>
</section><h1>Members</h1><a class="anchor" id="a3f"></a><div>template&lt;class T&gt;</div>
<table class="memname"><tr><td class="memname">void Tile&lt; T &gt;::sync_all<td>()</table></div><footer>platypus</footer><p>platypus"##;

fn with_manual() -> Project {
    let project = Project::new().mounting("m");
    project.write("m/isa/all of it.md", windows(ISA));
    project.write("m/guide.rst", windows(GUIDE));
    project.write("m/api/dot.HTML", SAVED);
    project.write("secret.txt", "platypus");
    project.write("m/.venv/notes.md", "# platypus");
    project
}

fn hits(client: &mut Client, query: &str) -> Value {
    client.json("query", json!({"query": query}))["hits"].take()
}

fn body(client: &mut Client, id: &str) -> String {
    let reply = client.json("get_page", json!({"id": id}));
    reply["body"].as_str().unwrap().to_owned()
}

#[test]
fn a_name_finds_its_section_first_and_is_cited_by_file_and_anchor() {
    let project = with_manual();
    let mut client = project.serve();
    let tile = "isa/all of it.md#12-copy-instructions-wbcopytile--wbcopyrow";
    for (query, place) in [
        ("wb.copy", "isa/all of it.md#copy-plain"),
        ("wb.copy.far", "isa/all of it.md#copy-plain"),
        ("wb.copy.tile", tile),
        ("what is the syntax of `wb.copy.row`?", tile),
        ("ldmatrix", "isa/all of it.md#deep"),
        ("wbFuncSetLimit", "isa/all of it.md#wbFuncSetLimit"),
        ("__launch_bounds__", "isa/all of it.md#2-launch-bounds"),
        ("dingo", "isa/all of it.md#wbFuncSetLimit"),
        ("wallaby", "isa/all of it.md#returns-1"),
        ("numbat", "isa/all of it.md#example-1"),
        ("koala", "isa/all of it.md#top"),
        ("echidna", "guide.rst#loops-over-wl-range"),
        ("Tile.fold", "guide.rst#wombat.language.Tile.fold"),
        ("sync_all", "api/dot.HTML#a3f"),
        ("wl.dot", "api/dot.HTML#wombat.language.dot"),
        ("wl.dot(x, y)", "api/dot.HTML#wombat.language.dot"),
    ] {
        let hit = hits(&mut client, query)[0].take();
        assert_eq!(hit["id"], format!("m:{place}"), "{query}");
        let citation = hit["citation"].as_str().unwrap();
        assert!(citation.contains(&format!("/m/{place}, version ")), "{hit}");
    }
    assert_eq!(hits(&mut client, "platypus"), json!([]));

    let labels = "name\twb.copy.row\tisa/ # Copy instructions: wb.copy.tile / wb.copy.row\n\
        name\twb.copy\tguide # Copy instructions: wb.copy\tisa/ # Functions\n";
    let scored = questions::ask(&mut client, &project.write("q.tsv", labels), Some("m"));
    assert_eq!((scored.questions, scored.first), (2, 1));
}

#[test]
fn get_page_reads_a_section_with_its_subsections_or_a_whole_file() {
    let project = with_manual();
    let mut client = project.serve();
    let section = body(&mut client, "m:isa/all of it.md#copy-plain");
    assert!(section.starts_with("### 1.1. ") && section.ends_with("# not a heading\n```\n\n"));
    assert_eq!(body(&mut client, "m:isa/all of it.md"), ISA);
    assert_eq!(body(&mut client, "guide.rst"), GUIDE);
    assert_eq!(
        body(&mut client, "m:isa/all of it.md#returns"),
        "###### Returns\n\nwbSuccess, or a dingo.\n\n"
    );
    let outline = client.json("get_page", json!({"id": "guide.rst"}))["outline"].take();
    assert_eq!(column(&outline, "level"), ["1", "2", "3", "4"]);
    let saved = body(&mut client, "m:api/dot.HTML#linear-algebra");
    assert_eq!(
        Vec::from_iter(
            saved
                .lines()
                .map(str::trim_end)
                .filter(|line| !line.is_empty())
        ),
        [
            "# Linear algebra",
            "Call wl.dot, then wl.dot again.",
            "It needs K >= 16.",
            "wombat.language.dot(a, b)",
            "Multiplies two `blocks`.",
            "```",
            "# first",
            "  c = a @ b",
            "```",
            "Type | Rate",
            "fp8 | 2",
        ]
    );
    client.refuses(
        "get_page",
        json!({"id": "guide.rst#nothing"}),
        "unknown section",
    );
}

#[test]
fn a_repository_is_copied_without_its_code_and_may_mix_kinds_of_page() {
    let project = Project::new();
    let front = "---\nid: tiles\nurl: https://docs.example/tiles\narchitectures: [sm90]\n---\n";
    project.write(
        "repo/docs/tiles.md",
        format!("{front}# Tiles\n\nA numbat.\n"),
    );
    project.write("repo/docs/rule.md", "---\n\nA koala: a: b\n\n---\n");
    project.write("repo/docs/empty.md", "");
    project.write("repo/index.json", "[1, 2]");
    project.write("repo/src/kernel.cu", "// echidna");
    let head = commit_all(&project.path("repo"), "Write");
    let folder = project.path("repo").display().to_string();
    let added = project.cli_json(&["corpus", "add", "m", &folder])["corpora"][0].take();
    assert_eq!(json!([added["pages"], added["skipped"]]), json!([2, []]));
    let copy = std::path::Path::new(added["path"].as_str().unwrap());
    assert!(copy.join("docs/tiles.md").exists() && !copy.join("src").exists());

    let mut client = project.serve();
    let request = json!({"query": "numbat", "architecture": "hopper", "type": "manual"});
    let citation = client.json("query", request)["hits"][0]["citation"].to_string();
    assert!(
        citation.contains("https://docs.example/tiles ("),
        "{citation}"
    );
    assert!(citation.contains(&format!("docs/tiles.md#tiles, commit {head}")));
    assert_eq!(body(&mut client, "tiles"), "# Tiles\n\nA numbat.\n");
    assert_eq!(hits(&mut client, "koala")[0]["id"], "m:docs/rule.md#top");
    project.cli_text(&["corpus", "remove", "m"]);
    assert!(!copy.exists());
}

#[test]
fn a_wiki_with_no_front_matter_is_a_manual_and_its_edits_are_followed() {
    let project = Project::new().mounting("m");
    let section = "## 2.1. Burrows\n\nA numbat digs.\n";
    project.write("m/wiki/chapter.md", format!("# Homes\n\n{section}"));
    project.write("m/wiki/part.md", section);
    let mut client = project.serve();
    let found = hits(&mut client, "numbat");
    assert_eq!(column(&found, "id"), ["m:wiki/chapter.md#21-burrows"]);
    assert_eq!(found[0]["also_in"], json!(["m:wiki/part.md#21-burrows"]));
    project.write("m/wiki/chapter.md", "# Nests\n\nA koala sleeps.\n");
    assert_eq!(
        column(&hits(&mut client, "numbat"), "id"),
        ["m:wiki/part.md#21-burrows"]
    );
    assert_eq!(
        hits(&mut client, "koala")[0]["id"],
        "m:wiki/chapter.md#nests"
    );
}

#[test]
fn a_file_that_cannot_be_read_is_reported_and_the_rest_are_searched() {
    let project = with_manual().limits("page_bytes = 100000");
    project.write("m/huge.md", "platypus ".repeat(20_000));
    project.write("m/headings.md", "# a\n".repeat(10_001));
    project.write("m/latin.html", b"<p>caf\xe9 platypus");
    project.write("m/deep.html", "<div>".repeat(2000) + "</p></h1>bilby");
    let secret = project.write("secret.md", "# platypus");
    std::os::unix::fs::symlink(secret, project.path("m/link.md")).unwrap();
    let skipped = project.cli_json(&["corpus", "list"])["corpora"][1]["skipped"].to_string();
    for why in [
        "page_bytes",
        "over 10000 headings",
        "not UTF-8",
        "m:link.md: ",
    ] {
        assert!(skipped.contains(why), "{skipped}");
    }
    let mut client = project.serve();
    assert_eq!(hits(&mut client, "platypus"), json!([]));
    assert_eq!(hits(&mut client, "bilby")[0]["id"], "m:deep.html#top");
}

#[test]
fn text_in_an_odd_place_is_found_and_its_id_opens_it() {
    let long = "word ".repeat(80);
    let open_tags = "<a name=x><h2>Old</h2>".repeat(300);
    let cases = [
        (
            "koala",
            "rule.md#intro",
            "---\n\n# Intro\n\nNote: a koala\n\n---\n".to_owned(),
        ),
        (
            "wombat",
            "front.md#top",
            "---\n\ntitle: A wombat\n---\nText, wombat.\n".to_owned(),
        ),
        (
            "numbat",
            "long.md#word",
            format!("{long}numbat\n---\n\nText.\n"),
        ),
        (
            "echidna",
            "note.rst#top",
            ".. _a:\n\n.. note::\n\n   An echidna.\n".to_owned(),
        ),
        (
            "possum",
            "role.rst#top",
            ":func:`f` is a possum.\n".to_owned(),
        ),
        (
            "dingo",
            "ends.html#one",
            format!("<h2>One</h3><p>{long}dingo"),
        ),
        (
            "bandicoot",
            "long.html#word",
            format!("<h2>{long}bandicoot</h2>"),
        ),
        (
            "wallaby",
            "single.html#a",
            "<div class=toctree-wrapper><h1>A</h1>wallaby".to_owned(),
        ),
        (
            "quokka",
            "tabs.html#top",
            "<div class=tabs><pre>quokka</pre></div>".to_owned(),
        ),
        (
            "potoroo",
            "old.html#last",
            format!("{open_tags}<h2 id=last>End</h2>potoroo"),
        ),
        ("bilby", "C#/é: b.md#größe", "# Größe\n\nbilby\n".to_owned()),
    ];
    let project = Project::new().mounting("m");
    for (_, place, content) in &cases {
        project.write(&format!("m/{}", place.rsplit_once('#').unwrap().0), content);
    }
    project.write(
        "m/label.rst",
        "..\n   platypus\n\n:orphan:\n\n.. toctree::\n\n   platypus\n",
    );
    project.write(
        "m/menu.html",
        "<ul class=tablist><li>platypus</ul><li class=toctree-l1>platypus",
    );
    project.write(
        "m/C#/api.md",
        "int my_f ( int a )\n\n###### Returns\n\nOne.\n",
    );
    project.write("m/two  gaps.md", "# Gaps\n");
    let mut client = project.serve();
    for (word, place, _) in cases {
        let found = client.json("query", json!({"query": word, "regex": true}));
        let id = column(&found["hits"], "id").concat();
        assert!(id.starts_with(&format!("m:{place}")), "{word}: {id}");
        assert!(body(&mut client, &id).contains(word), "{id}");
    }
    assert_eq!(hits(&mut client, "platypus"), json!([]));
    assert_eq!(body(&mut client, "m:front.md"), "Text, wombat.\n");
    assert_eq!(
        body(&mut client, "m:C#/api.md#returns"),
        "###### Returns\n\nOne.\n"
    );
    let id = client.json("get_page", json!({"id": "two  gaps.md"}))["id"].take();
    assert_eq!(body(&mut client, id.as_str().unwrap()), "# Gaps\n");
}

#[test]
fn a_web_page_keeps_its_exponents_columns_and_gaps() {
    let project = Project::new().mounting("m");
    let page = "<h1>Grid<br>limits</h1><p>x<sub>1</sub> &lt; 2<sup>31</sup></p>always\
        <table><tr><td><td>A<td>B<tr><td><p>x</p><td><td>2</table>";
    project.write("m/a.html", page);
    assert_eq!(
        body(&mut project.serve(), "a.html").trim_end(),
        "# Grid limits\n\nx_1 < 2^31\n\nalways\n\n| A | B\nx | | 2"
    );
}

#[test]
fn a_link_does_not_reach_the_hidden_files_of_a_manual_outside_the_workspace() {
    let outside = Project::new();
    let folder = outside.path("m");
    outside.write("m/a.md", "# A numbat\n");
    let secret = outside.write("m/.git/config", "platypus");
    std::os::unix::fs::symlink(secret, folder.join("link.md")).unwrap();
    let project = Project::new().flag("corpus", format!("m={}", folder.display()));
    let mut client = project.serve();
    assert_eq!(hits(&mut client, "numbat")[0]["id"], "m:a.md#a-numbat");
    assert_eq!(hits(&mut client, "platypus"), json!([]));
    client.refuses("get_page", json!({"id": "link.md"}), "out of reach");
}

#[test]
fn a_folder_is_a_knowledge_base_by_its_pages_or_its_map() {
    let project = Project::new()
        .mounting("docs")
        .mounting("flow")
        .mounting("map");
    project.write("docs/wiki/.gitkeep", "");
    project.write("docs/guide.md", "# Guide\n\nA numbat.\n");
    project.write(
        "flow/wiki/a.md",
        "---\n{title: A, id: flowing}\n---\nA koala.\n",
    );
    project.write("map/wiki/README.md", "Pages go here.\n");
    let map = json!({"frameworks": [{"id": "burrow", "url": "code"}]});
    project.write("map/index.json", map.to_string());
    let mut client = project.serve();
    assert_eq!(hits(&mut client, "numbat")[0]["id"], "docs:guide.md#guide");
    assert_eq!(hits(&mut client, "koala")[0]["id"], "flowing");
    let listed = client.json("list_upstream", json!({})).to_string();
    assert!(listed.contains("burrow"), "{listed}");
}

#[test]
fn a_manual_leaves_the_first_places_of_an_ordinary_question_to_the_pages() {
    let project = Project::new().mounting("m");
    let section =
        |at| format!("## {at}. Shared memory bank conflicts\n\nShared memory bank conflicts.\n\n");
    let other = |at| format!("## Topic {at}\n\n{}\n\n", "Something else. ".repeat(20));
    let sections = (0..12).map(section).chain((0..200).map(other));
    project.write("m/guide.md", sections.collect::<String>());
    project.write("m/api.md", "# wombat.softmax\n\nThe softmax of a tile.\n");
    let mut client = project.serve();
    assert_eq!(hits(&mut client, "softmax")[0]["corpus"], "warpsmith");
    let found = hits(&mut client, "shared memory bank conflicts");
    assert_eq!(found[0]["id"], "skill-bank-conflict");
    let of_manual = column(&found, "corpus")
        .iter()
        .filter(|own| *own == "m")
        .count();
    assert!((1..=5).contains(&of_manual), "{of_manual}");
}

#[test]
fn what_a_browser_saves_beside_a_page_is_left_out_and_a_single_file_is_refused() {
    let project = Project::new().mounting("m");
    let page = project.write("m/PTX 9.1.html", "<h1>Copies</h1><p>A numbat.</p>");
    project.write(
        "m/PTX 9.1_files/banner.html",
        "<h1>Cookies</h1><p>A koala.</p>",
    );
    project.write("m/object_files/elf.html", "<h1>ELF</h1><p>An echidna.</p>");
    let mut client = project.serve();
    let found =
        ["numbat", "koala", "echidna"].map(|word| column(&hits(&mut client, word), "id").len());
    assert_eq!(found, [1, 0, 1]);
    let added = project.cli(&["corpus", "add", "one", page.to_str().unwrap()]);
    assert_eq!(added.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&added.stderr).contains("is a file"));
}
