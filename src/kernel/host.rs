//! Work on the plain CPU device that is no kernel.

use std::sync::Arc;

use super::OpArgs;
use crate::backend::ArgName;
use crate::error::{Error, Result};
use crate::runtime::{Stream, Submission};

impl Stream {
    /// On the plain CPU device, calls `run(addresses, task)` for each of `tasks` tasks, on all cores:
    /// now, or in each replay of a graph. It gets the address of element zero of each slice and view
    /// in `args`, in their order.
    ///
    /// # Safety
    /// The tasks touch only the elements of those arguments, write no input, and have no data race.
    pub unsafe fn launch_on_host(
        &self,
        args: impl OpArgs,
        tasks: usize,
        run: impl Fn(&[usize], usize) + Send + Sync + 'static,
    ) -> Result<()> {
        if !self.device().info().is_plain_cpu() {
            let reason = format!("host work needs the device `cpu`, and this is {}", self.device());
            return Err(Error::unsupported(reason));
        }
        let (mut submission, mut addresses) = (Submission::new(self), Vec::new());
        args.visit(ArgName::named("args"), &mut |name, region| {
            submission.add(name, region).map(|address| addresses.push(address))
        })?;
        // SAFETY: the caller's promise, and all the memory was added.
        unsafe { submission.run_on_host((Arc::new(move |task| run(&addresses, task)), tasks)) }
    }
}
