//! A strategy and its test as trait objects, so that proptest's runner is compiled once for all properties.

use std::fmt::{self, Debug};

use proptest::strategy::{NewTree, Strategy, ValueTree};
use proptest::test_runner::{Reason, TestRunner};

use super::{Case, Outcome};

/// A drawn value with its test. It prints as the value.
pub(super) trait AnyTrial: Debug {
    fn run(self: Box<Self>, case: &mut Case<'_>) -> Outcome;
}

type Tree<'a> = Box<dyn ValueTree<Value = Box<dyn AnyTrial + 'a>> + 'a>;

pub(super) trait AnyTrials {
    fn tree(&self, runner: &mut TestRunner) -> Result<Tree<'_>, Reason>;
}

impl Debug for dyn AnyTrials + '_ {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Trials")
    }
}

impl<'a> Strategy for &'a dyn AnyTrials {
    type Tree = Tree<'a>;
    type Value = Box<dyn AnyTrial + 'a>;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        (*self).tree(runner)
    }
}

pub(super) struct Trials<S, F> {
    pub strategy: S,
    pub test: F,
}

impl<S: Strategy, F: Fn(&mut Case<'_>, S::Value) -> Outcome> AnyTrials for Trials<S, F> {
    fn tree(&self, runner: &mut TestRunner) -> Result<Tree<'_>, Reason> {
        Ok(Box::new(WithTest::<_, S::Value>(self.strategy.new_tree(runner)?, &self.test)))
    }
}

/// A tree of `V`s, or one of them.
struct WithTest<'a, T, V>(T, &'a dyn Fn(&mut Case<'_>, V) -> Outcome);

impl<'a, T: ValueTree> ValueTree for WithTest<'a, T, T::Value> {
    type Value = Box<dyn AnyTrial + 'a>;

    fn current(&self) -> Self::Value {
        Box::new(WithTest(self.0.current(), self.1))
    }

    fn simplify(&mut self) -> bool {
        self.0.simplify()
    }

    fn complicate(&mut self) -> bool {
        self.0.complicate()
    }
}

impl<V: Debug> AnyTrial for WithTest<'_, V, V> {
    fn run(self: Box<Self>, case: &mut Case<'_>) -> Outcome {
        self.1(case, self.0)
    }
}

impl<T: Debug, V> Debug for WithTest<'_, T, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
