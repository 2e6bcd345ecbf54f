//! A strategy that shrinks by trying a list of simpler values.
//!
//! proptest's own numbers shrink by bisection, which assumes that all values above some bound fail.
//! A kernel's faults come and go with the remainder by a warp or a tile.

use std::fmt::{self, Debug};
use std::rc::Rc;

use fastrand::Rng;
use proptest::prelude::Rng as _;
use proptest::strategy::{NewTree, Strategy, ValueTree};
use proptest::test_runner::TestRunner;

type Simpler<T> = Rc<dyn Fn(&T) -> Vec<T>>;

#[derive(Clone)]
pub(super) struct Drawn<T> {
    draw: Rc<dyn Fn(&mut Rng) -> T>,
    simpler: Simpler<T>,
}

impl<T> Drawn<T> {
    /// `simpler` lists values that are strictly simpler, the simplest first.
    pub fn new(
        draw: impl Fn(&mut Rng) -> T + 'static,
        simpler: impl Fn(&T) -> Vec<T> + 'static,
    ) -> Self {
        Self { draw: Rc::new(draw), simpler: Rc::new(simpler) }
    }
}

impl<T> Debug for Drawn<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Drawn").finish_non_exhaustive()
    }
}

impl<T: Clone + Debug> Strategy for Drawn<T> {
    type Tree = Search<T>;
    type Value = T;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let failing = (self.draw)(&mut Rng::with_seed(runner.rng().next_u64()));
        let simpler = self.simpler.clone();
        Ok(Search { failing, trying: None, untried: None, simpler })
    }
}

#[derive(Clone)]
pub(super) struct Search<T> {
    failing: T,
    trying: Option<T>,
    /// What is simpler than `failing`, once it is asked for.
    untried: Option<std::vec::IntoIter<T>>,
    simpler: Simpler<T>,
}

impl<T: Clone + Debug> ValueTree for Search<T> {
    type Value = T;

    fn current(&self) -> T {
        self.trying.as_ref().unwrap_or(&self.failing).clone()
    }

    fn simplify(&mut self) -> bool {
        if let Some(failing) = self.trying.take() {
            (self.failing, self.untried) = (failing, None);
        }
        let simpler = || (self.simpler)(&self.failing).into_iter();
        self.trying = self.untried.get_or_insert_with(simpler).next();
        self.trying.is_some()
    }

    fn complicate(&mut self) -> bool {
        let was_trying = self.trying.is_some();
        if was_trying {
            self.trying = self.untried.as_mut().and_then(Iterator::next);
        }
        was_trying
    }
}
