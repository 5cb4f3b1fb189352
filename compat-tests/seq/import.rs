//! CSV, TSV and JSON Lines as people save them.

use stampede::format::sequence::Compression;
use stampede::format::{RecordTypes, WritableType};

use super::{Data, listing};
use crate::harness::{Case, Run};

fn import(name: &str, content: &[u8], options: &str) -> (Case<'static>, Run) {
    let case = Case::local().file(name, content);
    let run = case.stampede(format!("seq convert {name} out.seq {options}"));
    (case, run)
}

fn imported(name: &str, content: &[u8], options: &str) -> Data {
    let (case, run) = import(name, content, options);
    run.ok();
    Data::read(&case, &["out.seq"])
}

#[test]
fn saved_variants_give_the_records_of_the_clean_file() {
    let clean = "key,value\né,\"two\nlines\"\n007,\"a,\"\"b\"\";c\"\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let json = "{\"key\":\"\\u00e9\",\"value\":\"two\\nlines\"}\r\n\r\n { \"value\": \"a,\\\"b\\\";c\", \"key\": \"007\" }";
    let variants: [(&str, &[u8], &str); 11] = [
        ("a.csv", clean.as_bytes(), ""),
        ("a.csv", &utf16, ""),
        (
            "a.CSV",
            "\u{feff}\"Key\",\" Value\"\r\né,\"two\nlines\"\r\n\r\n007,\"a,\"\"b\"\";c\""
                .as_bytes(),
            "",
        ),
        (
            "a.csv",
            "\n;\nkey;value;\né;\"two\nlines\";\n;;\n  \n007;\"a,\"\"b\"\";c\";\n".as_bytes(),
            "",
        ),
        ("a.csv", "sep=|\r\nvalue|key\r\"two\nlines\"|é\ra,\"b\";c|007\r".as_bytes(), ""),
        (
            "a.csv",
            b"id,x,note\n\xe9,1,\"two\nlines\"\n007,2,\"a,\"\"b\"\";c\"\n",
            "--encoding windows-1252 --key id --value note",
        ),
        (
            "a.csv",
            "A title; 2026\nid,note\né,\"two\nlines\"\n007,\"a,\"\"b\"\";c\"\n".as_bytes(),
            "--header --skip-lines 1",
        ),
        ("a.tsv", "é\t\"two\nlines\"\n007\ta,\"b\";c\n".as_bytes(), "--no-header"),
        ("a.jsonl", json.as_bytes(), ""),
        ("a.ndjson", &[b"\xef\xbb\xbf", json.as_bytes()].concat(), ""),
        ("a", json.as_bytes(), "--from jsonl"),
    ];
    for (name, content, options) in variants {
        let expected = Data::text(&[("é", "two\nlines"), ("007", "a,\"b\";c")]);
        assert_eq!(imported(name, content, options), expected, "{}", content.escape_ascii());
    }
}

#[test]
fn what_is_ambiguous_or_wrong_is_named_and_leaves_nothing() {
    let cases: [(&str, &[u8], &str, &str); 17] = [
        ("a.jsonl", b"{\"a\":9007199254740993}\n{\"a\":1.5}", "", "would be rounded"),
        ("a.csv", b"apple,1\npear,2\n", "", "use --header or --no-header"),
        ("a.csv", b"a;1,5\n", "--no-header", "both ';' and ','; choose with --delimiter"),
        ("a.csv", b"key,value,more\na,b,c\n", "", "with --key and --value"),
        (
            "a.csv",
            b"key,value\r\n\r\na,b,c\r\n",
            "",
            "line 3: the first row has 2 columns and this one has 3",
        ),
        (
            "a.csv",
            b"key,value\na,b\nc\n",
            "",
            "line 3: the first row has 2 columns and this one has 1",
        ),
        ("a.csv", b"key,value\na,\"b\nc,d\n", "", "line 2: a quote is never closed"),
        ("a.csv", b"key,value\na,\"b\"\"", "", "line 2: a quote is never closed"),
        ("a.tsv", b"key\tvalue\na\t\"b\" c\n", "", "use --no-quoting"),
        ("a.csv", b"key,value\na,caf\xe9\n", "", "line 2: the text is not UTF-8"),
        (
            "a.csv",
            b"key,value\na,\"1,234\"\n",
            "--value-class int",
            "line 2: \"1,234\" is not a valid",
        ),
        ("a.csv", b"key,value\na,1e39\n", "--value-class float", "\"1e39\" is not a valid"),
        ("a.csv", b"PK\x03\x04\x14\0", "", "it is a zip file"),
        ("a.json", b"[\n{\"key\":1}\n]", "", "one object on each line"),
        (
            "a.jsonl",
            b"{\"key\":1,\"value\":2}\n\n{\"key\":1}\n",
            "",
            "line 3: there is no field \"value\"",
        ),
        (
            "a.jsonl",
            b"{\"value\":2}\n{\"value\":2,\"x\":3}\n",
            "",
            "line 2: the field \"x\" would be lost",
        ),
        ("a.jsonl", b"{\"value\":2}\n{\"value\":null}\n", "", "cannot be null"),
    ];
    for (name, content, options, message) in cases {
        let (case, run) = import(name, content, options);
        run.fails(1, message).fails(1, name);
        assert_eq!(listing(&case, "."), [name]);
    }
}

#[test]
fn json_values_suggest_their_classes() {
    use WritableType::{Boolean, Double, Long, Null, Text};
    for (lines, options, key, value, text) in [
        (
            r#"{"key":"7","value":12.0}"#,
            "--key-class long --value-class long",
            Long,
            Long,
            "7\t12\n",
        ),
        (r#"{"id":1,"ok":true}"#, "", Long, Boolean, "1\ttrue\n"),
        ("{\"value\":1}\n{\"value\":2.5}", "", Null, Double, "(null)\t1.0\n(null)\t2.5\n"),
        (
            r#"{"a":18446744073709551616,"b":0,"c":{"d":[1]}}"#,
            "--key a --value c",
            Text,
            Text,
            "18446744073709551616\t{\"d\":[1]}\n",
        ),
    ] {
        let (case, run) = import("a.jsonl", lines.as_bytes(), options);
        run.ok();
        assert_eq!(Data::read(&case, &["out.seq"]).types, RecordTypes::new(key, value));
        assert_eq!(case.stampede("seq cat out.seq").ok().text(), text);
    }
}

#[test]
fn formulas_stay_text_in_a_spreadsheet_and_come_back_unchanged() {
    let data = Data::text(&[("=1+1", "'=x"), ("-5", "@a"), ("", ""), ("'a", "b;=c")]);
    let case = Case::local().file("in.seq", data.file(Compression::None));
    let run = case.stampede("seq convert in.seq a.csv").ok();
    assert!(run.stderr.contains("(3 in all); --verbatim"), "{}", run.stderr);
    let csv = case.read("a.csv");
    assert_eq!(csv, b"key,value\n'=1+1,''=x\n-5,'@a\n\"\",\"\"\n'a,\"b;=c\"\n");
    assert_eq!(imported("a.csv", &csv, ""), data);
    let verbatim = case.stampede("seq cat in.seq --to csv --verbatim -n 1").ok();
    assert_eq!(verbatim.text(), "key,value\n=1+1,'=x\n");
}

#[test]
fn any_text_survives_csv_and_tsv() {
    let mut rng = fastrand::Rng::with_seed(7);
    let mut text =
        || (0..rng.usize(..5)).map(|_| *rng.choice(b"a1 ,;\t\r\n\"'=-\xff").unwrap()).collect();
    let data =
        Data { types: RecordTypes::TEXT, records: (0..40_000).map(|_| (text(), text())).collect() };
    let case = Case::local().file("in.seq", data.file(Compression::None));
    for name in ["a.csv", "a.tsv"] {
        case.stampede(["seq", "convert", "in.seq", name]).ok();
        assert!(imported(name, &case.read(name), "--encoding raw") == data, "{name}");
    }
}
