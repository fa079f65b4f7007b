// Panics five times through a destructor, and catches it each time.
use std::panic;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

static RELEASED: AtomicU32 = AtomicU32::new(0);
static CAUGHT: AtomicU32 = AtomicU32::new(0);

struct Guard;

impl Drop for Guard {
    fn drop(&mut self) {
        release();
    }
}

#[inline(never)]
fn release() {
    RELEASED.fetch_add(1, SeqCst);
}

#[inline(never)]
fn recover() {
    CAUGHT.fetch_add(1, SeqCst);
}

#[inline(never)]
fn checked(number: u32) {
    let _guard = Guard;
    assert!(number % 2 == 0, "{} is odd", number);
}

#[inline(never)]
fn attempt(number: u32) {
    if panic::catch_unwind(|| checked(number)).is_err() {
        recover();
    }
}

fn main() {
    panic::set_hook(Box::new(|_| println!("panicked")));
    (0..10).for_each(attempt);
    println!("caught {}, released {}", CAUGHT.load(SeqCst), RELEASED.load(SeqCst));
}
