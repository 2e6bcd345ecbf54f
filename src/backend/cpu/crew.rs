//! The threads that help a launch's own thread.
//!
//! They are a rayon pool of their own that waits for work here. Rayon's queues would allocate at
//! each launch, and a launch from a user's pool would run that pool's other jobs while it waited.

use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, Once, PoisonError};

type Work<'a> = &'a (dyn Fn() + Sync);

struct Job {
    id: u64,
    work: Work<'static>,
    /// Helpers that may still join.
    vacancies: usize,
    helpers: usize,
}

struct Board {
    jobs: Vec<Job>,
    posted: u64,
}

static BOARD: Mutex<Board> = Mutex::new(Board { jobs: Vec::new(), posted: 0 });
static POSTED: Condvar = Condvar::new();
static FINISHED: Condvar = Condvar::new();

/// The threads that work on one launch, the caller's included.
pub fn size() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// Runs `work` here and on up to `helpers` other threads. When any call returns, nothing may be
/// left for a new one to start.
pub fn share(helpers: usize, work: Work<'_>) {
    let vacancies = helpers.min(size() - 1);
    if vacancies == 0 {
        return work();
    }
    static HIRED: Once = Once::new();
    HIRED.call_once(hire);
    let posting = {
        let mut board = board();
        board.posted += 1;
        let id = board.posted;
        // SAFETY: dropping the posting waits for every helper, and then removes the reference.
        let work = unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) };
        board.jobs.push(Job { id, work, vacancies, helpers: 0 });
        Posting(id)
    };
    POSTED.notify_all();
    work();
    drop(posting);
}

struct Posting(u64);

impl Drop for Posting {
    fn drop(&mut self) {
        let is_busy = |board: &mut Board| {
            board.jobs.iter_mut().any(|job| {
                job.id == self.0 && {
                    job.vacancies = 0;
                    job.helpers != 0
                }
            })
        };
        let mut board =
            FINISHED.wait_while(board(), is_busy).unwrap_or_else(PoisonError::into_inner);
        board.jobs.retain(|job| job.id != self.0);
    }
}

fn board() -> MutexGuard<'static, Board> {
    BOARD.lock().unwrap_or_else(PoisonError::into_inner)
}

fn hire() {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(size() - 1)
        .thread_name(|index| format!("tilekit-cpu-{index}"));
    match pool.build() {
        Ok(pool) => pool.spawn_broadcast(|_| help()),
        Err(error) => log::warn!("kernels on the CPU will use one core: {error}"),
    }
}

fn help() {
    let mut guard = board();
    loop {
        let Some(job) = guard.jobs.iter_mut().find(|job| job.vacancies != 0) else {
            guard = POSTED.wait(guard).unwrap_or_else(PoisonError::into_inner);
            continue;
        };
        job.vacancies -= 1;
        job.helpers += 1;
        let (id, work) = (job.id, job.work);
        drop(guard);
        work();
        guard = board();
        for job in guard.jobs.iter_mut().filter(|job| job.id == id) {
            job.vacancies = 0;
            job.helpers -= 1;
            if job.helpers == 0 {
                FINISHED.notify_all();
            }
        }
    }
}
