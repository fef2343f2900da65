// SPDX-License-Identifier: GPL-2.0
// As alone.c, with the Mutex of std, or with an argument that of parking_lot.
use std::time::Instant;

const PAIRS: u32 = 10_000_000;

static STANDARD: std::sync::Mutex<u32> = std::sync::Mutex::new(0);
static PARKING: parking_lot::Mutex<u32> = parking_lot::const_mutex(0);

fn main() {
    let start: Instant = Instant::now();
    if std::env::args().len() > 1 {
        (0..PAIRS).for_each(|_| *PARKING.lock() += 1);
    } else {
        (0..PAIRS).for_each(|_| *STANDARD.lock().unwrap() += 1);
    }
    println!("{:.0}", f64::from(PAIRS) / start.elapsed().as_secs_f64());
}
