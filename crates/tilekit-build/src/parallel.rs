//! Runs compilers side by side, within cargo's limit on jobs.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, mpsc};
use std::thread;

use jobserver::{Acquired, Client};

enum Event {
    /// Leave to run one more job.
    Token(Acquired),
    /// A worker found nothing left to start.
    Drained,
}

/// The results in order, or the first failure in order. No job starts after one has failed.
pub fn map<J: Sync, T: Send, E: Send>(
    jobserver: Option<&Client>,
    jobs: &[J],
    run: impl Fn(&J) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let (next, results) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    let (sender, events) = mpsc::channel();
    let work = |token: Option<Acquired>| {
        let _farewell = Farewell(&sender, token);
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(job) = jobs.get(index) else { break };
            let result = run(job);
            if result.is_err() {
                next.store(jobs.len(), Ordering::Relaxed);
            }
            results.lock().expect("pushing does not panic").push((index, result));
        }
    };
    let tokens = sender.clone();
    let forward = move |token: std::io::Result<Acquired>| {
        token.ok().and_then(|token| tokens.send(Event::Token(token)).ok());
    };
    let helper = jobserver.and_then(|client| client.clone().into_helper_thread(forward).ok());
    thread::scope(|scope| {
        // The build script holds one job's token already.
        scope.spawn(|| work(None));
        helper.iter().for_each(|helper| (1..jobs.len()).for_each(|_| helper.request_token()));
        while let Ok(Event::Token(token)) = events.recv() {
            scope.spawn(|| work(Some(token)));
        }
        drop((helper, events));
    });
    let mut results = results.into_inner().expect("pushing does not panic");
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Reports a worker's end and returns its token, even if it panics.
struct Farewell<'a>(&'a mpsc::Sender<Event>, Option<Acquired>);

impl Drop for Farewell<'_> {
    fn drop(&mut self) {
        self.0.send(Event::Drained).ok();
        self.1.take();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn as_many_jobs_run_at_once_as_there_are_tokens() {
        let (running, peak, together) = (AtomicUsize::new(0), AtomicUsize::new(0), Barrier::new(3));
        let squares = map(Some(&Client::new(2).unwrap()), &[1, 2, 3, 4, 5, 6], |job| {
            peak.fetch_max(running.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
            together.wait();
            running.fetch_sub(1, Ordering::SeqCst);
            Ok::<_, ()>(job * job)
        });
        assert_eq!(squares, Ok(vec![1, 4, 9, 16, 25, 36]));
        assert_eq!(peak.into_inner(), 3);
    }

    #[test]
    fn a_failure_stops_later_jobs() {
        let started = AtomicUsize::new(0);
        let result = map(Some(&Client::new(0).unwrap()), &[Ok(1), Err("second"), Ok(3)], |job| {
            started.fetch_add(1, Ordering::SeqCst);
            *job
        });
        assert_eq!((result, started.into_inner()), (Err("second"), 2));
    }
}
