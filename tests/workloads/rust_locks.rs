// SPDX-License-Identifier: GPL-2.0
// Known waits for the locks of Rust's std, beside threads that only idle. Each waits twice for 50 ms
// while the thread "holder" has the lock. With LINGER set, the first wait never ends.
//
// With the argument "relay", a reader waits while the lock passes from one writer to another.
use std::io::Write;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::sync::{mpsc, Arc, Barrier, Condvar, Mutex, Once, RwLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{env, fs, io};

static TOTAL: Mutex<u64> = Mutex::new(0);
static TABLE: RwLock<u64> = RwLock::new(0);
static SETUPS: [Once; 2] = [Once::new(), Once::new()];
static ROUND: AtomicI32 = AtomicI32::new(0);
static WAITER_TID: AtomicI32 = AtomicI32::new(0);

const PR_SET_NAME: i32 = 15;
const IN_FUTEX: &[u8] = b"202 ";

extern "C" {
    fn gettid() -> i32;
    fn prctl(option: i32, ...) -> i32;
}

// See measure() in workload.h.
fn measure(name: &str, start: Instant) {
    let ns = start.elapsed().as_nanos();
    if let Ok(path) = env::var("MEASURED") {
        let line = format!("{{\"kind\": \"wait\", \"name\": \"{}\", \"ns\": {}}}\n", name, ns);
        let mut file = fs::OpenOptions::new().append(true).open(path).unwrap();
        file.write_all(line.as_bytes()).unwrap();
    }
}

macro_rules! job {
    ($name:ident, $code:expr) => {
        #[inline(never)]
        fn $name() {
            let start = Instant::now();
            $code;
            measure(stringify!($name), start);
        }
    };
}

job!(add_one, *TOTAL.lock().unwrap() += 1);
job!(read_table, drop(TABLE.read()));
job!(write_table, drop(TABLE.write()));
job!(await_setup, SETUPS[ROUND.load(SeqCst) as usize].call_once(|| unreachable!()));
job!(print_line, print!("")); // with no output, since a write could stall

// Returns once the new thread sleeps in its job.
fn start(name: &str, job: fn()) -> JoinHandle<()> {
    WAITER_TID.store(0, SeqCst);
    let builder = thread::Builder::new().name(name.into());
    let thread = builder.spawn(move || {
        WAITER_TID.store(unsafe { gettid() }, SeqCst);
        job()
    });
    let call = || fs::read(format!("/proc/{}/syscall", WAITER_TID.load(SeqCst)));
    while !call().map_or(false, |call| call.starts_with(IN_FUTEX)) {
        thread::sleep(Duration::from_millis(1));
    }
    thread.unwrap()
}

#[inline(never)]
fn dawdle() {
    if let Ok(path) = env::var("LINGER") {
        fs::write(path, "").unwrap();
        thread::sleep(Duration::from_secs(3600));
    }
    thread::sleep(Duration::from_millis(50));
    ROUND.load(SeqCst);
}

fn blocked_in(job: fn()) -> JoinHandle<()> {
    let waiter = start("waiter", job);
    dawdle();
    waiter
}

#[inline(never)]
fn hold_against<Guard>(guard: Guard, job: fn()) {
    let waiter = blocked_in(job);
    drop(guard);
    waiter.join().unwrap();
}

#[inline(never)]
fn write_slowly() {
    let _guard = TABLE.write();
    dawdle();
}

fn relay() {
    let guard = TABLE.write();
    let second = start("second", write_slowly);
    hold_against(guard, read_table);
    second.join().unwrap();
}

fn start_idlers() {
    start("idler", || {
        let (_sender, receiver) = mpsc::channel::<()>();
        receiver.recv().unwrap()
    });
    start("idler", || loop {
        thread::park()
    });
    start("idler", || drop(Condvar::new().wait_while(Mutex::new(()).lock().unwrap(), |_| true)));
    start("idler", || drop(Arc::new(Barrier::new(2)).wait()));
}

fn main() {
    unsafe { prctl(PR_SET_NAME, "holder\0".as_ptr()) };
    start_idlers();
    if env::args().any(|arg| arg == "relay") {
        return relay();
    }
    for round in 0..2 {
        let mut waiter = None;
        ROUND.store(round, SeqCst);
        hold_against(TOTAL.lock(), add_one);
        hold_against(TABLE.write(), read_table);
        hold_against(TABLE.read(), write_table);
        hold_against(io::stdout().lock(), print_line);
        SETUPS[round as usize].call_once(|| waiter = Some(blocked_in(await_setup)));
        waiter.unwrap().join().unwrap();
    }
}
