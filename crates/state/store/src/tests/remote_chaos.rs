//! Random records against a backend that fails at random, with a crash at every call.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;

use super::fake_backend::{Call, CallOutcome, Checkout, Contents};
use super::generate::Generator;
use super::toy_cipher::ToyCipher;
use super::*;
use crate::format::StateHeader;
use crate::journal::file::ParsedFile;
use crate::threads::locked;

/// Scripts random failures and short outages, some of which outlast every retry.
fn random_faults(seed: u64) -> impl FnMut() -> CallOutcome + Send {
    let (mut random, mut outage) = (Rng::with_seed(seed), 0_u32);
    move || {
        outage = outage.saturating_sub(1);
        match random.u8(..40) {
            _ if outage > 0 => return CallOutcome::Dropped,
            0..4 => return CallOutcome::Dropped,
            4 | 5 => return CallOutcome::Denied,
            6..12 => outage = if random.u8(..4) == 0 { random.u32(..14) } else { 0 },
            _ => return CallOutcome::Answered,
        }
        CallOutcome::AnswerLost
    }
}

async fn checkout(seed: u64) -> Checkout {
    let contents = Contents { keeps_journals: seed % 5 < 3, ..Contents::default() };
    let checkout = Checkout::of(contents, ToyCipher::with(&[1][..seed as usize % 2]));
    if !seed.is_multiple_of(3) {
        checkout.apply(&["earlier"]).await.close().unwrap();
    }
    checkout
}

/// Returns the state after each record that reached the journal, and calls `reported` at each.
async fn run(checkout: &Checkout, seed: u64, reported: impl Fn()) -> Vec<State> {
    let (mut states, mut generator) = (vec![checkout.snapshot()], Generator::new(seed));
    let options = StoreOptions { snapshot_lag: Duration::ZERO, ..checkout.options(Access::Apply) };
    let Ok((store, _)) = Store::open(&options).await else { return states };
    for number in 0..8 {
        let record = if number % 3 == 0 { begin("next") } else { generator.record() };
        let records = || records_in_file(checkout);
        let before = records();
        let is_accepted = store.append(record.clone()).await.is_ok();
        // A record may be in the journal, and still be refused for want of a snapshot.
        if is_accepted || records() > before {
            let mut state = states[states.len() - 1].clone();
            state.apply(record);
            states.push(state);
            reported();
        }
    }
    if store.close().is_ok() {
        assert_eq!(Some(&checkout.snapshot()), states.last(), "seed {seed}");
    }
    states
}

fn records_in_file(checkout: &Checkout) -> usize {
    let (location, path) = (checkout.location(), checkout.location().journal());
    let file = ParsedFile::parse(&fs::read(&path).unwrap_or_default(), &path, &location.cipher);
    file.unwrap().contents.records.len()
}

/// Checks that a reader without the lock sees the same state that the next run then saves.
async fn recover(checkout: &Checkout) -> State {
    let seen = checkout.location().read().unwrap();
    let (_, saved) = checkout.open(Access::Plan).await.unwrap();
    assert_eq!((&saved.state, &saved.snapshot_id), (&seen.state, &seen.snapshot_id));
    assert!(!summaries(&saved).contains(&FOREIGN) && !checkout.location().journal().exists());
    assert_eq!((checkout.snapshot(), checkout.lock_id()), (seen.state, None));
    assert_eq!(checkout.pieces(), [""; 0]);
    saved.state
}

#[tokio::test]
async fn no_fault_loses_a_result_or_a_lock_or_gives_one_serial_two_contents() {
    let mut failed = 0;
    for seed in 0..60 {
        let (checkout, mut random_faults) = (checkout(seed).await, random_faults(seed));
        checkout.backend.script(move |_, _| random_faults());
        let states = run(&checkout, seed, || {}).await;
        failed += usize::from(checkout.location().journal().exists());
        checkout.backend.stop_failing();
        assert_eq!(Some(&recover(&checkout).await), states.last(), "seed {seed}");
        let history = checkout.backend.contents().history.clone();
        let serials: Vec<_> =
            history.iter().map(|it| StateHeader::of(it).unwrap().serial).collect();
        assert!(serials.is_sorted_by(|a, b| a < b), "seed {seed}: {serials:?}");
    }
    assert!(failed > 0, "no run failed");
}

#[tokio::test]
async fn a_crash_at_any_call_keeps_every_reported_result() {
    for seed in 0..6 {
        let (checkout, mut random_faults) = (checkout(seed).await, random_faults(seed));
        let (count, crashes) = (Arc::new(AtomicUsize::new(0)), Arc::new(Mutex::new(Vec::new())));
        let (reported, noted, journal) =
            (count.clone(), crashes.clone(), checkout.location().journal());
        checkout.backend.script(move |_, contents| {
            let reported = reported.load(Ordering::SeqCst);
            locked(&noted).push((reported, contents.clone(), fs::read(&journal).ok()));
            random_faults()
        });
        let states = run(&checkout, seed, || _ = count.fetch_add(1, Ordering::SeqCst)).await;
        let crashes = std::mem::take(&mut *locked(&crashes));
        for (reported, contents, journal) in crashes {
            let next_run = Checkout::of(contents, checkout.cipher.clone());
            if let Some(journal) = journal {
                crate::files::make_folder_of(&next_run.location().journal()).unwrap();
                fs::write(next_run.location().journal(), journal).unwrap();
            }
            if let Some(id) = next_run.lock_id() {
                assert!(next_run.open(Access::Plan).await.is_err());
                next_run.location().force_unlock(&id).unwrap();
            }
            assert!(states[reported..].contains(&recover(&next_run).await), "seed {seed}");
        }
    }
}

#[tokio::test]
async fn a_runner_that_vanishes_at_any_call_loses_no_reported_create() {
    const NAMES: [&str; 4] = ["n1", "n2", "n3", "n4"];
    for seed in 0..10 {
        let (checkout, mut random_faults) = (checkout(seed).await, random_faults(seed));
        let (count, crashes) = (Arc::new(AtomicUsize::new(0)), Arc::new(Mutex::new(Vec::new())));
        let (acknowledged, noted) = (count.clone(), crashes.clone());
        let snapshot_lag = if seed % 4 < 2 { Duration::ZERO } else { NEVER };
        let options = StoreOptions { snapshot_lag, ..checkout.options(Access::Apply) };
        let (store, _) = Store::open(&options).await.unwrap();
        let is_faulty = seed >= 5;
        checkout.backend.script(move |_, contents| {
            locked(&noted).push((acknowledged.load(Ordering::SeqCst), contents.clone()));
            if is_faulty { random_faults() } else { CallOutcome::Answered }
        });
        for record in NAMES.iter().flat_map(|it| [begin(it), created(it, "")]) {
            if store.append(record).await.is_err() {
                break;
            }
            count.fetch_add(1, Ordering::SeqCst);
        }
        _ = store.close();
        let crashes = std::mem::take(&mut *locked(&crashes));
        for (records, contents) in crashes {
            let names_orphans = contents.keeps_journals && !is_faulty;
            let next_run =
                Checkout::of(Contents { lock: None, ..contents }, checkout.cipher.clone());
            let (_, loaded) = next_run.open(Access::Plan).await.unwrap();
            let state = next_run.snapshot();
            assert!(
                NAMES[..records / 2].iter().all(|it| names(&state).contains(it)),
                "seed {seed}"
            );
            if names_orphans {
                assert!(summaries(&loaded).iter().all(|it| *it == RECOVERED), "seed {seed}");
                let is_known =
                    |it: &&str| names(&state).contains(it) || state.call(&address(it)).is_some();
                assert!(NAMES[..records.div_ceil(2)].iter().all(is_known), "seed {seed}");
            }
        }
    }
}

#[tokio::test]
async fn no_put_follows_a_lost_lock_or_a_rival_at_any_moment() {
    let rival = Checkout::holding(&["theirs"]).await.backend.contents().state.clone();
    let mut struck = 0;
    for seed in 0..48 {
        let (checkout, mut random_faults) = (checkout(seed).await, random_faults(seed));
        let (is_rival, rival, mut gets) = (seed % 4 < 2, rival.clone(), 0);
        let puts = Arc::new(Mutex::new(None));
        let puts_before = puts.clone();
        checkout.backend.script(move |call, contents| {
            // The first get opens the state. No check can see what happens just before a put.
            gets += u64::from(call == Call::Get);
            if call == Call::Get && gets == 2 + seed / 4 % 6 {
                *locked(&puts_before) = Some(contents.history.len());
                if is_rival { contents.state = rival.clone() } else { contents.lock = None }
            }
            if gets <= 1 { CallOutcome::Answered } else { random_faults() }
        });
        run_regardless(&checkout, seed).await;
        if let Some(puts) = *locked(&puts) {
            assert_eq!(checkout.backend.contents().history.len(), puts, "seed {seed}");
            struck += 1;
        }
    }
    assert!(struck >= 8);
}

async fn run_regardless(checkout: &Checkout, seed: u64) {
    let options = StoreOptions { snapshot_lag: Duration::ZERO, ..checkout.options(Access::Apply) };
    let (store, _) = Store::open(&options).await.unwrap();
    for number in 0..4 {
        _ = store.append(begin("a")).await;
        _ = store.append(created("a", &format!("{seed}-{number}"))).await;
    }
}
