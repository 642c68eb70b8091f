//! Works on several providers at once, but reports their progress in order, as if they were handled
//! one after the other.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use crate::Progress;

const WORKERS: usize = 6;

pub(crate) type Reporter<'a> = &'a dyn Fn(Progress);

enum Message<R> {
    Step(Progress),
    Done(R),
}

/// Returns the results in the order of `items`. `report` is called on the calling thread.
pub(crate) fn map<T: Sync, R: Send>(
    items: &[T],
    report: &mut dyn FnMut(Progress),
    work: impl Fn(&T, Reporter) -> R + Sync,
) -> Vec<R> {
    let (next, (sender, received)) = (AtomicUsize::new(0), mpsc::channel());
    let serve = |sender: mpsc::Sender<_>| loop {
        let index = next.fetch_add(1, Ordering::Relaxed);
        let Some(item) = items.get(index) else { break };
        let result = work(item, &|step| _ = sender.send((index, Message::Step(step))));
        _ = sender.send((index, Message::Done(result)));
    };
    std::thread::scope(|scope| {
        for sender in std::iter::repeat_n(sender, WORKERS.min(items.len())) {
            scope.spawn(|| serve(sender));
        }
        let mut held: Vec<Vec<Message<R>>> = items.iter().map(|_| Vec::new()).collect();
        let mut results = Vec::new();
        for (index, message) in received {
            match message {
                Message::Step(step) if step.is_urgent() => report(step),
                message => held[index].push(message),
            }
            while let Some(due) = held.get_mut(results.len()).filter(|it| !it.is_empty()) {
                due.drain(..).for_each(|message| match message {
                    Message::Step(step) => report(step),
                    Message::Done(result) => results.push(result),
                });
            }
        }
        results
    })
}
