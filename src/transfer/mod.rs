//! Copies into, out of and between buffers and views.

mod strided_copy;

use crate::backend::ArgName;
use crate::error::{Error, Result};
use crate::runtime::DeviceCopy;
use crate::runtime::{Buffer, Pending, Slice, Stream, View, ViewMut};

/// The destination comes first, as in an assignment. Host data is in row-major order, and the
/// device's side may be a buffer, a slice or a view with any strides.
impl Stream {
    /// A new buffer with a copy of `source`. It waits as [`write`](Self::write) does.
    pub fn upload<T: DeviceCopy>(&self, source: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.scratch(source.len())?;
        self.write(&mut buffer, source).map_err(|error| error.in_op("upload"))?;
        Ok(buffer)
    }

    /// Waits for the stream, and gives a copy of `source`.
    pub fn download<'a, T: DeviceCopy>(&self, source: impl Into<View<'a, T>>) -> Result<Vec<T>> {
        self.with_packed(source.into(), |packed| self.download_packed(packed))
            .map_err(|error| error.in_op("download"))
    }

    /// [`download`](Self::download) as a future. It gives the elements as they are at this point of
    /// the stream, which takes a copy of them on the device until the future ends.
    pub fn download_async<'a, T: DeviceCopy + Send>(
        &self,
        source: impl Into<View<'a, T>>,
    ) -> Pending<Vec<T>> {
        let snapshot =
            self.refuse_in_capture("download_async").and_then(|()| self.pack(source.into()));
        self.download_owned(snapshot.map_err(|error| error.in_op("download_async")))
    }

    /// Copies host data into memory that exists, after the stream's earlier work, and waits for the
    /// copy. [`write_pinned`](Self::write_pinned) does not wait.
    pub fn write<'a, T: DeviceCopy>(
        &self,
        destination: impl Into<ViewMut<'a, T>>,
        source: &[T],
    ) -> Result<()> {
        let write = |mut destination: ViewMut<'_, T>| {
            Error::check_same_len(("source", source.len()), ("destination", destination.len()))?;
            match destination.reborrow().into_slice() {
                // SAFETY: `source` is borrowed, and is as long as the region.
                Some(packed) => unsafe {
                    self.copy_with_host(packed.region(), source.as_ptr().expose_provenance())
                },
                None => self.copy(destination, &self.upload(source)?),
            }
        };
        write(destination.into()).map_err(|error| error.in_op("write"))
    }

    /// Waits for the stream, and copies `source` into host memory that exists.
    pub fn read<'a, T: DeviceCopy>(
        &self,
        destination: &mut [T],
        source: impl Into<View<'a, T>>,
    ) -> Result<()> {
        let source = source.into();
        let read =
            Error::check_same_len(("source", source.len()), ("destination", destination.len()));
        let host = destination.as_mut_ptr().expose_provenance();
        read.and_then(|()| {
            // SAFETY: `destination` is borrowed exclusively, and is as long as the region.
            self.with_packed(source, |it| unsafe { self.copy_with_host(it.region(), host) })
        })
        .map_err(|error| error.in_op("read"))
    }

    /// Queues a copy on the device. The shapes must match, except that a buffer or slice stands for
    /// a row-major array of the other side's shape.
    pub fn copy<'a, 'b, T: DeviceCopy>(
        &self,
        destination: impl Into<ViewMut<'a, T>>,
        source: impl Into<View<'b, T>>,
    ) -> Result<()> {
        self.copy_views(destination.into(), source.into()).map_err(|error| error.in_op("copy"))
    }

    fn copy_views<T: DeviceCopy>(
        &self,
        mut to: ViewMut<'_, T>,
        mut from: View<'_, T>,
    ) -> Result<()> {
        let is_line = |view: View<'_, T>| view.rank() == 1 && view.to_slice().is_some();
        if from.len() == to.len() && is_line(from) {
            from = from.reshape(to.shape())?;
        } else if from.len() == to.len() && is_line(to.as_view()) {
            to = to.reshape(from.shape())?;
        }
        if from.shape() != to.shape() {
            let (from, to) = (from.layout, to.as_view().layout);
            let problem = format!("is {from} and `destination` is {to}; the shapes must match");
            return Err(Error::invalid_argument("source", problem));
        }
        if let (Some(to), Some(from)) = (to.reborrow().into_slice(), from.to_slice()) {
            return self.copy_packed(to.region(), from.region());
        }
        self.admit(ArgName::named("destination"), to.region())?;
        self.admit(ArgName::named("source"), from.region())?;
        strided_copy::copy(self, to, from)
    }

    /// A row-major copy on the device.
    fn pack<T: DeviceCopy>(&self, source: View<'_, T>) -> Result<Buffer<T>> {
        let mut packed = self.scratch(source.len())?;
        self.copy(&mut packed, source)?;
        Ok(packed)
    }

    fn with_packed<T: DeviceCopy, R>(
        &self,
        source: View<'_, T>,
        read: impl FnOnce(Slice<'_, T>) -> Result<R>,
    ) -> Result<R> {
        match source.to_slice() {
            Some(packed) => read(packed),
            None => read(self.pack(source)?.as_slice()),
        }
    }
}
