//! How irregular the trip counts of a loop are, to a branch predictor.

const CONTEXTS: usize = 1 << 12;

#[derive(Clone, Copy, Default)]
struct TripPredictor {
    context: u64,
    trips: u32,
    confidence: u8,
}

/// Whether each of the trips fails to follow from the three before it. Where those are new, the
/// guess is the last one again.
pub fn mispredictions(trips: impl Iterator<Item = u32>) -> impl Iterator<Item = bool> {
    let mut guesses = vec![TripPredictor::default(); CONTEXTS];
    let (mut context, mut last) = (0_u64, 0);
    trips.map(move |trips| {
        let guess = &mut guesses[(context.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 52) as usize];
        if guess.context != context {
            *guess = TripPredictor {
                context,
                trips: last,
                confidence: 0,
            };
        }
        let is_mispredicted = guess.trips != trips;
        if !is_mispredicted {
            guess.confidence = (guess.confidence + 1).min(3);
        } else {
            match guess.confidence.checked_sub(1) {
                Some(less) => guess.confidence = less,
                None => guess.trips = trips,
            }
        }
        context = (context << 16 | u64::from(trips as u16)) & 0xffff_ffff_ffff;
        last = trips;
        is_mispredicted
    })
}
