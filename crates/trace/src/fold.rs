//! Folds recursion, so that a thousand frames of one cycle read as the cycle.

use std::{collections::HashMap, hash::Hash};

use crashlane_schema::{Cycle, Frame, Stack};

// These two bound the work done at each frame, which keeps folding linear.
const LONGEST_CYCLE: usize = 400;
const CANDIDATES: usize = 16;

/// A stack of these frames, innermost first, with its recursion folded.
pub fn folded(frames: Vec<Frame>) -> Stack {
    let (kept, cycles) = fold(&frames);
    let frames = if cycles.is_empty() { frames } else { kept.into_iter().cloned().collect() };
    Stack { frames, cycles, ..Stack::default() }
}

/// The frames with each cycle standing once, and where those cycles are.
pub(crate) fn fold<T: Eq + Hash>(frames: &[T]) -> (Vec<&T>, Vec<Cycle>) {
    let mut ids = vec![0; frames.len()];
    let mut next_equal = vec![None; frames.len()];
    let mut seen = HashMap::new();
    for (at, frame) in frames.iter().enumerate().rev() {
        next_equal[at] = seen.insert(frame, at);
        ids[at] = next_equal[at].map_or(at, |next| ids[next]);
    }

    let (mut kept, mut cycles) = (Vec::new(), Vec::new());
    let mut at = 0;
    while at < frames.len() {
        let (mut len, mut times) = (1, 1);
        let repeats = std::iter::successors(next_equal[at], |&next| next_equal[next]);
        let periods = repeats.map(|next| next - at).take_while(|&period| period <= LONGEST_CYCLE);
        for period in periods.take(CANDIDATES) {
            let pairs = ids[at..].iter().zip(&ids[at + period..]);
            let turns = 1 + pairs.take_while(|(a, b)| a == b).count() / period;
            if turns > 1 && period * turns > len * times {
                (len, times) = (period, turns);
            }
        }
        if times > 1 {
            cycles.push(Cycle { start: kept.len(), len, times });
        }
        kept.extend(&frames[at..at + len]);
        at += len * times;
    }
    (kept, cycles)
}
