//! `toString` and `hashCode` of random values of each standard Writable.

use fastrand::Rng;
use stampede::format::{WritableType, map_writable, vint};

use crate::harness::Case;

fn random_payload(class: &WritableType, rng: &mut Rng) -> Vec<u8> {
    let mut payload = Vec::new();
    // Java before 19 prints more digits than it needs for some numbers, but not for these.
    let decimal = rng.i32(-99_999..99_999) as f64 / 10f64.powi(rng.i32(-2..12));
    match class {
        WritableType::Text | WritableType::Bytes => {
            let awkward = b"a\0\x7f\x80\x90\xa0\xbf\xc0\xc2\xe0\xe2\xed\xef\xf0\xf4\xf5\xff";
            payload.extend((0..rng.usize(..7)).map(|_| rng.choice(awkward).unwrap()));
        }
        WritableType::Utf8 => {
            let characters: [&[u8]; 4] =
                [b"a", b"\xc0\x80", "€".as_bytes(), b"\xed\xa0\xbd\xed\xb8\x80"];
            (0..rng.usize(..4)).for_each(|_| payload.extend(rng.choice(characters).unwrap()));
        }
        WritableType::VInt => vint::write((rng.i32(..) >> rng.u32(..32)).into(), &mut payload),
        WritableType::VLong => vint::write(rng.i64(..) >> rng.u32(..64), &mut payload),
        WritableType::Boolean => payload.push(rng.u8(..2)),
        WritableType::Float => payload.extend((decimal as f32).to_be_bytes()),
        WritableType::Double => payload.extend(decimal.to_be_bytes()),
        _ => payload.extend((0..class.fixed_len().unwrap()).map(|_| rng.u8(..))),
    }
    payload
}

#[test]
fn text_and_hash_are_hadoops() {
    let mut rng = Rng::with_seed(1);
    let (mut questions, mut answers) = (Vec::new(), Vec::new());
    // The Streaming tests cover typed bytes.
    for class in WritableType::STANDARD.iter().filter(|&class| *class != WritableType::TypedBytes) {
        for _ in 0..if *class == WritableType::Text { 20_000 } else { 1000 } {
            let (payload, mut serialized, mut text) =
                (random_payload(class, &mut rng), vec![], vec![]);
            class.serialize(&payload, &mut serialized);
            class.write_text(&payload, &mut text).unwrap();
            questions.push(format!("{class} {}", hex::encode(serialized)));
            answers.push(format!("{} {}", class.hash(&payload), hex::encode(text)));
        }
    }
    let case = Case::local().file("values", questions.join("\n"));
    let hadoop = case.java("compat-tests/formats/Writables.java", "{dir}/values").ok().text();
    assert_eq!(hadoop.lines().count(), answers.len());
    for ((question, ours), theirs) in questions.iter().zip(&answers).zip(hadoop.lines()) {
        assert_eq!(ours, theirs, "{question}");
    }
}

#[test]
fn a_map_writable_prints_in_hadoops_order() {
    let double = WritableType::Double.class_name();
    let maps = [0u32, 1, 12, 13, 24, 25, 100].map(|len| {
        // One extra class, then `Text` keys whose values are of that class or are empty maps.
        let mut map =
            [&[1, 1, 0, double.len() as u8], double.as_bytes(), &len.to_be_bytes()].concat();
        for n in 0..len {
            map.push(0x8c);
            WritableType::Text.serialize(format!("key {}", n * 7919).as_bytes(), &mut map);
            match n % 3 {
                0 => map.extend([0x87, 0, 0, 0, 0, 0]),
                _ => map.extend([&[1], &(n as f64).to_be_bytes()[..]].concat()),
            }
        }
        map
    });
    let lines = maps.each_ref().map(|map| format!("{} {}", map_writable::CLASS, hex::encode(map)));
    let case = Case::local().file("values", lines.join("\n"));
    let hadoop = case.java("compat-tests/formats/Writables.java", "{dir}/values").ok().text();
    let theirs = hadoop.lines().map(|line| hex::decode(line.split_once(' ').unwrap().1).unwrap());
    let ours = maps.map(|map| {
        let mut text = Vec::new();
        map_writable::write_text(&map, &mut text).map(|()| text).unwrap()
    });
    assert_eq!(ours[..], theirs.collect::<Vec<_>>());
}
