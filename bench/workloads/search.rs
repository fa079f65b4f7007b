// A search engine in Rust: writes documents, indexes their words, and ranks them for queries.
// rustc -O --edition 2021 search.rs        (1.63 or later)
// An argument scales the run: 0.1 shrinks the job, and 10 repeats it in the same memory.
use std::cmp::Reverse;
use std::collections::hash_map::DefaultHasher;
use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::fmt::Write;
use std::hash::BuildHasherDefault;

// The default hasher with fixed keys, so that each run makes the same calls.
type Map<K, V> = HashMap<K, V, BuildHasherDefault<DefaultHasher>>;
type Scores = BTreeMap<usize, u32>;

const FULL_SIZE: usize = 3000;
const SYLLABLES: [&str; 12] =
    ["ka", "Lo", "mi", "ne", "ru", "sta", "Tor", "vé", "wi", "ing", "po", "ch"];

struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1);
        (self.0 >> 33) as usize % limit
    }

    fn word(&mut self) -> String {
        (0..2 + self.below(3)).map(|_| SYLLABLES[self.below(SYLLABLES.len())]).collect()
    }

    fn document(&mut self) -> String {
        let mut text = String::new();
        for _ in 0..20 + self.below(60) {
            write!(text, "{}{} ", self.word(), ["", "", ",", "."][self.below(4)]).unwrap();
        }
        text
    }

    fn query(&mut self, depth: u32) -> Box<dyn Query> {
        if depth == 0 {
            return Box::new(Word(stem(&self.word())));
        }
        let parts = (0..2 + self.below(2)).map(|_| self.query(depth - 1)).collect();
        Box::new(Group { parts, needed: 1 + self.below(2) })
    }
}

fn stem(word: &str) -> String {
    let lower = word.to_lowercase();
    lower.strip_suffix("ing").unwrap_or(&lower).to_owned()
}

#[derive(Default)]
struct Index {
    postings: Map<String, Vec<(usize, u32)>>,
}

impl Index {
    fn add(&mut self, document: usize, text: &str) {
        let mut counts = Map::default();
        for word in text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()) {
            *counts.entry(stem(word)).or_insert(0) += 1;
        }
        for (word, count) in counts {
            self.postings.entry(word).or_default().push((document, count));
        }
    }
}

trait Query {
    fn scores(&self, index: &Index) -> Scores;
}

struct Word(String);

impl Query for Word {
    fn scores(&self, index: &Index) -> Scores {
        let found = index.postings.get(&self.0).map_or(&[][..], Vec::as_slice);
        found
            .iter()
            .map(|&(document, count)| (document, count * 9000 / found.len() as u32))
            .collect()
    }
}

struct Group {
    parts: Vec<Box<dyn Query>>,
    needed: usize,
}

impl Query for Group {
    fn scores(&self, index: &Index) -> Scores {
        let mut hits: BTreeMap<usize, Vec<u32>> = BTreeMap::new();
        for (document, score) in self.parts.iter().flat_map(|part| part.scores(index)) {
            hits.entry(document).or_default().push(score);
        }
        hits.retain(|_, scores| scores.len() >= self.needed);
        hits.into_iter().map(|(document, scores)| (document, scores.iter().sum())).collect()
    }
}

fn best(scores: Scores, most: usize) -> Vec<usize> {
    let mut heap = BinaryHeap::new();
    for (document, score) in scores {
        heap.push(Reverse((score, document)));
        if heap.len() > most {
            heap.pop();
        }
    }
    heap.into_sorted_vec().into_iter().map(|Reverse((_, document))| document).collect()
}

fn run(documents: usize) {
    let mut random = Random(1);
    let mut index = Index::default();
    for document in 0..documents {
        index.add(document, &random.document());
    }
    let found: usize =
        (0..documents / 10).flat_map(|_| best(random.query(2).scores(&index), 10)).sum();
    let mut words: Vec<_> = index.postings.iter().collect();
    words.sort_by_key(|&(word, found)| (Reverse(found.len()), word));
    println!("{} {} {}", words.len(), words[0].0, found);
}

fn main() {
    let scale = std::env::args().nth(1).map_or(1.0, |text| text.parse().expect("a scale"));
    let mut left = (FULL_SIZE as f64 * scale) as usize;
    while left > 0 {
        run(left.min(FULL_SIZE));
        left = left.saturating_sub(FULL_SIZE);
    }
}
