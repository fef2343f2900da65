// SPDX-License-Identifier: GPL-2.0
// parked_rust WAITERS ROUNDS: the scenes of parked.cc, for the locks of parking_lot.
use parking_lot::{const_mutex, const_rwlock, Condvar, Mutex, Once, RwLock};
use std::io::Write;
use std::sync::atomic::{AtomicI32, AtomicUsize, Ordering::SeqCst};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{env, fs};

const FIRST_MS: u64 = 200;
const NEXT_MS: u64 = 40;

// These lie side by side, a byte each.
static LOCK_BYTES: [Mutex<()>; 2] = [const_mutex(()), const_mutex(())];
static LOCK_TIMED: Mutex<u64> = const_mutex(0);
static LOCK_NOTIFIED: Mutex<()> = const_mutex(());
static LOCK_READ: RwLock<()> = const_rwlock(());
static LOCK_WRITE: RwLock<()> = const_rwlock(());
static LOCK_ONCE: Once = Once::new();
static NOTICE: Condvar = Condvar::new();
static NR_READY: AtomicUsize = AtomicUsize::new(0);

extern "C" {
    fn gettid() -> i32;
}

fn sleep_ms(ms: u64) {
    thread::sleep(Duration::from_millis(ms));
}

fn number_arg(index: usize) -> usize {
    env::args().nth(index).map_or(1, |arg| arg.parse().unwrap())
}

// See measure() in workload.h.
fn measure(kind: &str, name: &str, since: Instant) {
    let ns = since.elapsed().as_nanos();
    if let Ok(path) = env::var("MEASURED") {
        let line = format!("{{\"kind\": \"{}\", \"name\": \"{}\", \"ns\": {}}}\n", kind, name, ns);
        let mut file = fs::OpenOptions::new().append(true).open(path).unwrap();
        file.write_all(line.as_bytes()).unwrap();
    }
}

// Returns once the new thread sleeps on a futex.
fn add_waiter(name: &str, run: fn(Instant)) -> JoinHandle<()> {
    let tid = Arc::new(AtomicI32::new(0));
    let own_tid = tid.clone();
    let start = move || {
        own_tid.store(unsafe { gettid() }, SeqCst);
        run(Instant::now())
    };
    let waiter = thread::Builder::new().name(name.into()).spawn(start).unwrap();
    while !fs::read(format!("/proc/{}/syscall", tid.load(SeqCst)))
        .map_or(false, |call| call.starts_with(b"202 "))
    {
        thread::sleep(Duration::from_micros(200));
    }
    waiter
}

// These two are called with the lock held.
#[inline(never)]
fn keep_first(wait: fn(Instant)) -> Vec<JoinHandle<()>> {
    let mut waiters: Vec<_> = (0..number_arg(1)).map(|_| add_waiter("next", wait)).collect();
    if env::var("GATED").is_ok() {
        NR_READY.fetch_add(1, SeqCst);
        while fs::metadata("go").is_err() {
            sleep_ms(5);
        }
        waiters.push(add_waiter("late", wait));
    }
    sleep_ms(FIRST_MS);
    waiters
}

#[inline(never)]
fn keep_next(name: &str, waited_since: Option<Instant>) {
    let since = Instant::now();
    if let Some(start) = waited_since {
        measure("wait", name, start);
    }
    sleep_ms(NEXT_MS);
    measure("hold", name, since);
}

macro_rules! waiter {
    ($function:ident, $name:expr, $guard:expr) => {
        #[inline(never)]
        fn $function(since: Instant) {
            let _guard = $guard;
            keep_next($name, Some(since));
            // No call above is the last, which could be made as a jump.
            thread::yield_now();
        }
    };
}

waiter!(wait_even, "even", LOCK_BYTES[0].lock());
waiter!(wait_odd, "odd", LOCK_BYTES[1].lock());
waiter!(wait_timed, "timed", LOCK_TIMED.try_lock_for(Duration::from_secs(3600)).unwrap());
waiter!(wait_notified, "notified", LOCK_NOTIFIED.lock());
waiter!(wait_read, "read", LOCK_READ.read());
waiter!(wait_write, "write", LOCK_WRITE.write());
waiter!(wait_once, "once", LOCK_ONCE.call_once(|| ()));

#[inline(never)]
fn idle_until_notified(_: Instant) {
    let mut guard = LOCK_NOTIFIED.lock();
    NOTICE.wait(&mut guard);
    keep_next("notified", None);
}

#[inline(never)]
fn idle_for_ever(_: Instant) {
    Condvar::new().wait(&mut Mutex::new(()).lock());
    unreachable!();
}

fn hold<Guard>(_guard: Guard, wait: fn(Instant)) -> Vec<JoinHandle<()>> {
    keep_first(wait)
}

fn hold_notified() -> Vec<JoinHandle<()>> {
    let notified = add_waiter("next", idle_until_notified);
    let guard = LOCK_NOTIFIED.lock();
    NOTICE.notify_one();
    let mut waiters = hold(guard, wait_notified);
    waiters.push(notified);
    waiters
}

fn hold_once() -> Vec<JoinHandle<()>> {
    let mut waiters = Vec::new();
    LOCK_ONCE.call_once(|| waiters = keep_first(wait_once));
    waiters
}

fn main() {
    let scenes: [fn() -> Vec<JoinHandle<()>>; 7] = [
        || hold(LOCK_BYTES[0].lock(), wait_even),
        || hold(LOCK_BYTES[1].lock(), wait_odd),
        || hold(LOCK_TIMED.lock(), wait_timed),
        || hold(LOCK_READ.write(), wait_read),
        || hold(LOCK_WRITE.read(), wait_write),
        hold_notified,
        hold_once,
    ];
    add_waiter("pool", idle_for_ever);
    let firsts = scenes.map(|round| {
        let play = move || {
            for _ in 0..number_arg(2) {
                round().into_iter().for_each(|waiter| waiter.join().unwrap());
            }
        };
        thread::Builder::new().name("first".into()).spawn(play).unwrap()
    });
    if env::var("GATED").is_ok() {
        while NR_READY.load(SeqCst) < scenes.len() {
            sleep_ms(1);
        }
        fs::write("ready", "").unwrap();
    }
    for first in firsts {
        first.join().unwrap();
    }
}
