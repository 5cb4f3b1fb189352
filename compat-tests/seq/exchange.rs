//! Records pass unchanged between Hadoop, stampede and DuckDB.

use std::fs;

use stampede::format::sequence::Compression;
use stampede::format::{Codec, RecordTypes, WritableType, map_writable, vint};

use super::{Data, duckdb, read_with_hadoop};
use crate::harness::{Case, RunExt};

/// Hadoop has zstd only in its native library.
const JAVA_CODECS: [Codec; 5] = [Codec::Zlib, Codec::Gzip, Codec::Bzip2, Codec::Snappy, Codec::Lz4];

fn tagged() -> WritableType {
    WritableType::Other("Sequence$Tagged".into())
}

/// The awkward values of each class.
fn extremes() -> Vec<(WritableType, Vec<Vec<u8>>)> {
    use WritableType::*;
    let unhex = |all: &[&str]| all.iter().map(|text| hex::decode(text).unwrap()).collect();
    let vints = |all: &[i64]| {
        let encode = |&number| {
            let mut bytes = Vec::new();
            vint::write(number, &mut bytes);
            bytes
        };
        all.iter().map(encode).collect()
    };
    let texts: [&[u8]; 9] = [
        b"\xff\xed\xa0\x80 bad",
        b"",
        b"plain",
        "\u{feff}é😀\u{2028}".as_bytes(),
        b"\0\t\r\n\"\\",
        b"{\"base64\":\"AA==\"}",
        b"null",
        b"12",
        b"NaN",
    ];
    let floats = [f32::NAN, 0.0, -0.0, 1.1, 1e7, f32::MAX, 1e-45, f32::INFINITY, f32::NEG_INFINITY];
    let doubles = [f64::NAN, -0.0, 0.0, 0.1, 3.0, f64::MIN, 5e-324, f64::NEG_INFINITY];
    vec![
        (Text, texts.map(Vec::from).into()),
        (Bytes, texts.map(Vec::from).into()),
        (Null, vec![vec![]; 2]),
        (Boolean, unhex(&["00", "01"])),
        (Byte, unhex(&["80", "7f", "00"])),
        (Short, unhex(&["8000", "7fff"])),
        (Int, unhex(&["80000000", "7fffffff", "ffffffff"])),
        (Long, [i64::MIN, i64::MAX, (1 << 53) + 1].map(|it| it.to_be_bytes().into()).into()),
        (VInt, vints(&[i32::MIN.into(), -113, 127, i32::MAX.into()])),
        (VLong, vints(&[i64::MIN, 128, i64::MAX])),
        (Float, floats.map(|it| it.to_be_bytes().into()).into()),
        (Double, doubles.map(|it| it.to_be_bytes().into()).into()),
        (Md5Hash, unhex(&["00112233445566778899aabbccddeeff"])),
        (Utf8, unhex(&["", "61c3a9", "c080", "eda0bdedb880"])),
        (TypedBytes, unhex(&["030000002a", "07000000026869"])),
        (Other(map_writable::CLASS.into()), unhex(&["0000000000", "00000000018c016b850000002a"])),
        (tagged(), unhex(&["ffffffff0000", "0000000100026869"])),
    ]
}

#[test]
fn hadoop_and_stampede_read_each_others_files_in_every_compression() {
    let mut data = Data::numbered(60, 8000);
    // Several chunks of Snappy and LZ4, and several blocks.
    data.records[20].1 =
        data.records.iter().flat_map(|it| it.1.clone()).cycle().take(1_100_000).collect();
    let case = Case::local().file("ours.seq", data.file(Compression::None));
    let compressed =
        JAVA_CODECS.map(|codec| [Compression::Record(codec), Compression::Block(codec)]);
    for compression in [&[Compression::None], compressed.as_flattened()].concat() {
        let (kind, codec) = (compression.name(), compression.codec());
        let name = format!("{kind}-{}", codec.map_or("none", Codec::name));
        data.write_with_hadoop(&case, &name, compression);
        assert!(Data::read(&case, &[&name]) == data, "{name}");
        assert_eq!(case.stampede(["seq", "count", &name]).ok().text(), "60\n");

        let (_, codec_name) = name.split_once('-').unwrap();
        let options =
            format!("--compression {kind} --codec {codec_name} --metadata b=1 --metadata a=2");
        case.stampede(format!("seq convert ours.seq {name}.seq {options}")).ok();
        let read = read_with_hadoop(&case, &format!("{name}.seq"));
        assert!(read.text() == data.hex(), "{name}");
        let header = format!("{kind} {} [a, b]", codec.map_or("-", Codec::class_name));
        assert!(read.stderr.contains(&header), "{}", read.stderr);
    }
}

#[test]
fn the_zstd_command_and_stampede_read_each_others_values() {
    let data = Data::text(&[("k", "a value, a value, a value")]);
    let ours = data.file(Compression::Record(Codec::Zstd));
    let frame = ours.windows(4).rposition(|magic| magic == b"\x28\xb5\x2f\xfd").unwrap();
    let case = Case::local().file("ours.zst", &ours[frame..]);
    let value = case.command("zstd", "-dc ours.zst").run().ok().stdout;
    assert_eq!(value, b"\x19a value, a value, a value");

    let case = case.file("value", value);
    let theirs = case.command("zstd", "-19 -c value").run().ok().stdout;
    let mut file = [&ours[..frame], &theirs].concat();
    file[frame - 10..frame - 6].copy_from_slice(&(2 + theirs.len() as u32).to_be_bytes());
    assert_eq!(Data::read(&case.file("theirs.seq", file), &["theirs.seq"]), data);
}

#[test]
fn every_class_prints_as_in_hadoop_and_survives_json_lines_and_parquet() {
    for (class, payloads) in extremes() {
        let records = payloads.iter().cloned().zip(payloads.iter().rev().cloned()).collect();
        let data = Data { types: RecordTypes::new(class.clone(), class.clone()), records };
        let case = Case::local();
        data.write_with_hadoop(&case, "in.seq", Compression::Block(Codec::Zlib));
        if class != tagged() {
            let expected = case.hadoop("fs -text {dir}/in.seq").ok().stdout;
            assert_eq!(case.stampede("seq cat in.seq").ok().stdout, expected, "{class}");
        }
        for (middle, options) in [
            ("a.jsonl", ""),
            ("b.jsonl.gz", "--bytes text"),
            ("c.jsonl", "--bytes hex"),
            ("d.parquet", ""),
            ("e.parquet", "--bytes text --codec zstd"),
        ] {
            case.stampede(format!("seq convert in.seq {middle} {options}")).ok();
            case.stampede(format!("seq convert {middle} {middle}.seq")).ok();
            let read = read_with_hadoop(&case, &format!("{middle}.seq"));
            assert_eq!(read.text(), data.hex(), "{class} through {middle}");
            assert!(read.stderr.contains(&format!("{class} {class} ")), "{}", read.stderr);
            assert!(read.stderr.contains("[origin]"), "{}", read.stderr);
        }
    }
}

#[test]
fn unusual_nans_keep_their_bits() {
    let records = [(0xffc0_0001u32, 0x7ff8_0000_0000_0001u64), (0x7fc0_0000, 0xfff8 << 48)];
    let data = Data {
        types: RecordTypes::new(WritableType::Float, WritableType::Double),
        records: records.map(|it| (it.0.to_be_bytes().into(), it.1.to_be_bytes().into())).into(),
    };
    let case = Case::local().file("in.seq", data.file(Compression::None));
    for middle in ["a.jsonl", "a.parquet"] {
        case.stampede(format!("seq convert in.seq {middle}")).ok();
        case.stampede(format!("seq convert {middle} {middle}.seq")).ok();
        assert_eq!(Data::read(&case, &[&format!("{middle}.seq")]), data);
    }
}

#[test]
fn many_threads_keep_the_order_in_every_format() {
    let data = Data::numbered(30_000, 600);
    let case = Case::local().file("in.seq", data.file(Compression::Block(Codec::Lz4)));
    for (middle, options) in [
        ("a.seq", ""),
        ("a.jsonl.snappy", ""),
        ("a.parquet", ""),
        ("a.csv", "--key-class long"),
        ("a.tsv.zst", "--key-class long"),
    ] {
        case.stampede(format!("seq convert in.seq {middle} --threads 5")).ok();
        case.stampede(format!(
            "seq convert {middle} {middle}.seq --codec none --threads 5 {options}"
        ))
        .ok();
        assert!(Data::read(&case, &[&format!("{middle}.seq")]) == data, "{middle}");
    }
    let lines = case.hadoop("fs -text {dir}/a.jsonl.snappy").ok().stdout;
    assert!(lines == case.stampede("seq cat --to jsonl in.seq").ok().stdout);
}

#[test]
fn cat_shows_types_and_spellings() {
    let types = RecordTypes::new(WritableType::Int, WritableType::Bytes);
    let records = vec![(vec![0, 0, 0, 7], b"a,b".into()), (vec![0xff; 4], vec![0xff])];
    let case = Case::local().file("in", Data { types, records }.file(Compression::None));
    for (options, expected) in [
        ("", "7\t61 2c 62\n-1\tff\n"),
        ("--bytes text --limit 1", "7\ta,b\n"),
        ("--limit 0", ""),
        ("--to jsonl", "{\"key\":7,\"value\":\"YSxi\"}\n{\"key\":-1,\"value\":\"/w==\"}\n"),
        (
            "--to jsonl --bytes text",
            "{\"key\":7,\"value\":\"a,b\"}\n{\"key\":-1,\"value\":{\"base64\":\"/w==\"}}\n",
        ),
        ("--to csv --bytes text -n 1", "key,value\n7,\"a,b\"\n"),
        ("--to tsv --bytes hex --no-header", "7\t612c62\n-1\tff\n"),
    ] {
        assert_eq!(case.stampede(format!("seq cat in {options}")).ok().text(), expected);
    }
}

#[test]
fn info_describes_hadoops_header() {
    let case = Case::local();
    Data::numbered(3, 10).write_with_hadoop(&case, "in.seq", Compression::Block(Codec::Snappy));
    let info = case.stampede("seq info --json in.seq").ok().stdout;
    let expected = serde_json::json!({
        "path": "in.seq",
        "bytes": fs::metadata(case.path("in.seq")).unwrap().len(),
        "header_bytes": 141,
        "version": 6,
        "key_class": "org.apache.hadoop.io.LongWritable",
        "value_class": "org.apache.hadoop.io.Text",
        "compression": "BLOCK",
        "codec": "snappy",
        "codec_class": "org.apache.hadoop.io.compress.SnappyCodec",
        "metadata": {"origin": "café"},
    });
    assert_eq!(serde_json::from_slice::<serde_json::Value>(&info).unwrap(), expected);
    assert!(case.stampede("seq info in.seq").ok().text().contains("  compression  BLOCK\n"));
}

#[test]
fn duckdb_reads_our_parquet_with_its_types() {
    let case = Case::local();
    for (index, (class, payloads)) in extremes().into_iter().enumerate() {
        // The first key is not UTF-8, and no value is that key.
        let records = payloads.iter().cloned().zip(payloads.iter().cycle().skip(1).cloned());
        let records = records.take(2).collect();
        let data = Data { types: RecordTypes::new(class.clone(), class), records };
        fs::write(case.path("in.seq"), data.file(Compression::None)).unwrap();
        let codec = ["snappy", "gzip", "lz4", "zstd", "none"][index % 5];
        case.stampede(format!("seq convert in.seq {index}.parquet --codec {codec}")).ok();
    }
    let select = |index| {
        format!(
            "(SELECT concat_ws(' ', typeof(key), typeof(value), key) FROM '{index}.parquet' LIMIT 1)"
        )
    };
    let expected = [
        r"BLOB VARCHAR \\xFF\\xED\\xA0\\x80 bad",
        r"BLOB BLOB \\xFF\\xED\\xA0\\x80 bad",
        "INTEGER INTEGER",
        "BOOLEAN BOOLEAN false",
        "TINYINT TINYINT -128",
        "SMALLINT SMALLINT -32768",
        "INTEGER INTEGER -2147483648",
        "BIGINT BIGINT -9223372036854775808",
        "INTEGER INTEGER -2147483648",
        "BIGINT BIGINT -9223372036854775808",
        "FLOAT FLOAT nan",
        "DOUBLE DOUBLE nan",
    ];
    let sql = format!(
        "SELECT unnest([{}])",
        (0..expected.len()).map(select).collect::<Vec<_>>().join(",")
    );
    assert_eq!(duckdb(&case, &sql), expected.map(|row| format!("('{row}',)\n")).concat());
}

#[test]
fn duckdb_reads_many_row_groups_and_our_text_formats() {
    let mut data = Data::numbered(7000, 10_000);
    data.records[1].1 = b"a \"quoted\",\nline".into();
    let letters: usize = data.records.iter().map(|(_, value)| value.len()).sum();
    let case = Case::local().file("in.seq", data.file(Compression::None));
    for name in ["a.parquet", "a.jsonl", "a.csv"] {
        case.stampede(["seq", "convert", "in.seq", name]).ok();
        let sql = format!("SELECT count(*), sum(key), sum(length(value)) FROM '{name}'");
        assert_eq!(duckdb(&case, &sql), format!("(7000, 24496500, {letters})\n"), "{name}");
    }
    // The filter makes DuckDB trust our statistics.
    let sql = "SELECT (SELECT num_row_groups FROM parquet_file_metadata('a.parquet')), count(*) \
               FROM 'a.parquet' WHERE key >= 6990";
    assert_eq!(duckdb(&case, sql), "(2, 10)\n");
}

#[test]
fn reads_duckdbs_parquet_and_refuses_what_no_writable_holds() {
    let case = Case::local();
    duckdb(
        &case,
        "COPY (SELECT [i] AS list, i::UINTEGER + 4000000000::UINTEGER AS id, 'n' || i % 3 AS name, \
         nullif(i, 2500) AS gap, DATE '2020-01-01' AS day FROM range(5000) t(i)) \
         TO 'in.parquet' (ROW_GROUP_SIZE 2048)",
    );
    let convert = |options| case.stampede(format!("seq convert in.parquet out.seq {options}"));
    convert("")
        .fails(1, r#"choose among "list", "id", "name", "gap", "day" with --key and --value"#);
    convert("--value list").fails(1, r#"column "list": it is nested"#);
    convert("--value day").fails(1, r#"column "day": no Writable stands for"#);
    convert("--value gap").fails(1, "row 2501: a org.apache.hadoop.io.LongWritable cannot be null");
    convert("--value id --value-class int").fails(1, "row 1: 4000000000 is not a valid");
    convert("--key id --value name").ok();
    let expected: String =
        (0..5000u64).map(|i| format!("{}\tn{}\n", 4_000_000_000 + i, i % 3)).collect();
    assert!(case.hadoop("fs -text {dir}/out.seq").ok().text() == expected);
}
