//! Whatever regular expression we accept must match as in Java.

use fastrand::Rng;

use super::with_input;

const ATOMS: &str = r"a a b b B é 😀 1 - . \. \d \D \w \W \s \S \x61 \u00e9 ] } [ab] [^a] [a-c] [A-b] []a] [^]] [\w-] [\d-a] [+--] [^\s\d] [a^] [&a] ^ $ \b";
const QUANTIFIERS: &str = "* + + ? *? +? ?? {2} {0} {1,} {1,2} {1,2}? {,2} {2,1} *+";

fn pick<'a>(rng: &mut Rng, words: &'a str) -> &'a str {
    rng.choice(words.split(' ').collect::<Vec<_>>()).unwrap()
}

fn pattern(rng: &mut Rng, depth: u32) -> String {
    let mut text = String::new();
    for _ in 0..rng.usize(1..4) {
        match depth > 0 && rng.u8(..3) == 0 {
            true => text.extend([pick(rng, "( ( (?:"), &pattern(rng, depth - 1), ")"]),
            false => text += pick(rng, ATOMS),
        }
        if rng.u8(..3) == 0 {
            text += pick(rng, QUANTIFIERS);
        }
    }
    if rng.u8(..4) == 0 {
        format!("{text}|{}", pattern(rng, depth.saturating_sub(1)))
    } else {
        text
    }
}

#[test]
fn random_patterns_match_as_in_java_or_are_refused() {
    let mut rng = Rng::with_seed(1);
    let characters: Vec<_> = "aaabbbAB1-,. \t]}^éÉ😀\u{85}\u{2028}\n".chars().collect();
    let text: String = (0..3000).map(|_| characters[rng.usize(..characters.len())]).collect();
    let mut random = |_| {
        let (start, end) = (pick(&mut rng, "   (?i)"), pick(&mut rng, "    $"));
        let body = pattern(&mut rng, 2);
        (u8::from(body.contains('(') && rng.bool()), format!("{start}{body}{end}"))
    };
    let patterns: Vec<_> = (0..400).map(&mut random).collect();
    let list: String =
        patterns.iter().map(|(group, pattern)| format!("{group} {pattern}\n")).collect();
    let case = with_input(text).file("patterns", list);
    case.java("compat-tests/streaming/Matches.java", "{dir}/patterns {dir}/in/a {dir}/expected")
        .ok();

    let mut compared = 0;
    for (number, (group, pattern)) in patterns.iter().enumerate() {
        let run = case.stampede(format!(
            "streaming -D 'mapreduce.mapper.regex={pattern}' -D mapreduce.mapper.regexmapper..group={group} \
             -input in -output out{number} -mapper org.apache.hadoop.mapred.lib.RegexMapper -reducer NONE"
        ));
        let expected = std::fs::read_to_string(case.path(&format!("expected/{number}"))).ok();
        if !run.stderr.contains("the regular expression") {
            let part = || String::from_utf8(case.read(&format!("out{number}/part-00000"))).unwrap();
            assert!((run.code == 0).then(part) == expected, "group {group} of {pattern}: {run}");
            compared += usize::from(expected.is_some_and(|matches| !matches.is_empty()));
        }
    }
    assert!(compared > 80, "only {compared} patterns were accepted and matched");
}
