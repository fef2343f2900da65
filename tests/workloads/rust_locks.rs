// SPDX-License-Identifier: GPL-2.0
// Five waits of 100 ms for a std::sync::Mutex, beside a thread that idles at a channel.
use std::io::Write;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

static TOTAL: Mutex<u64> = Mutex::new(0);
static WAITER_TID: AtomicI32 = AtomicI32::new(0);

extern "C" {
    fn gettid() -> i32;
}

#[inline(never)]
fn add_one() {
    *TOTAL.lock().unwrap() += 1;
}

// See measure() in workload.h.
fn measured_wait() {
    let start = Instant::now();
    WAITER_TID.store(unsafe { gettid() }, SeqCst);
    add_one();
    let ns = start.elapsed().as_nanos();
    if let Ok(path) = env::var("MEASURED") {
        let line = format!("{{\"kind\": \"wait\", \"name\": \"add_one\", \"ns\": {}}}\n", ns);
        let mut file = fs::OpenOptions::new().append(true).open(path).unwrap();
        file.write_all(line.as_bytes()).unwrap();
    }
}

fn waiter_sleeps() -> bool {
    let tid = WAITER_TID.load(SeqCst);
    tid != 0 && fs::read(format!("/proc/{}/syscall", tid)).unwrap()[0].is_ascii_digit()
}

fn main() {
    let (_sender, receiver) = std::sync::mpsc::channel::<()>();
    thread::spawn(move || receiver.recv());
    for _ in 0..5 {
        let guard = TOTAL.lock().unwrap();
        WAITER_TID.store(0, SeqCst);
        let waiter = thread::spawn(measured_wait);
        while !waiter_sleeps() {
            thread::sleep(Duration::from_millis(1));
        }
        thread::sleep(Duration::from_millis(100));
        drop(guard);
        waiter.join().unwrap();
    }
}
