// SPDX-License-Identifier: GPL-2.0
// Five waits of 100 ms for a std::sync::Mutex, beside a thread that idles at a channel.
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

static TOTAL: Mutex<u64> = Mutex::new(0);

#[inline(never)]
fn add_one() {
    *TOTAL.lock().unwrap() += 1;
}

fn main() {
    let (_sender, receiver) = std::sync::mpsc::channel::<()>();
    thread::spawn(move || receiver.recv());
    for _ in 0..5 {
        let guard = TOTAL.lock().unwrap();
        let waiter = thread::spawn(add_one);
        thread::sleep(Duration::from_millis(102));
        drop(guard);
        waiter.join().unwrap();
    }
}
