//! Trying an op out with no effect on its arguments.

use std::any::TypeId;
use std::sync::Arc;

use parking_lot::Mutex;

use super::recording::{Recording, Step};
use super::region::Place;
use super::{Redirects, Region, Slice, SliceMut, Stream};
use crate::error::Result;

/// Copies of an op's device memory, and a stream on which they stand in for it.
pub(crate) struct ScratchCopies<'a> {
    pub stream: Stream,
    plain: &'a Stream,
    originals: Vec<Region<'a>>,
}

impl<'a> ScratchCopies<'a> {
    /// The stream has admitted the regions. The copies hold nothing until [`reset`](Self::reset).
    pub fn new(plain: &'a Stream, mut originals: Vec<Region<'a>>) -> Result<Self> {
        originals.retain(|region| !region.is_empty());
        let mut redirects = Redirects::default();
        for region in &originals {
            // Its tag, if it has one, is that of `plain`, which is the one to read it.
            redirects.add(&Region { place: Place { tag: None, ..region.place }, ..*region });
        }
        redirects.allocate(plain)?;
        Ok(Self { stream: redirects.install(plain), plain, originals })
    }

    /// Makes the copies equal to the originals.
    pub fn reset(&self) -> Result<()> {
        self.originals.iter().try_for_each(|region| {
            self.plain.copy_packed(self.copy_of(region).region(), bytes_of(region).region())
        })
    }

    /// The copy of each output, gaps included, and the type of its elements.
    pub fn outputs(&mut self) -> impl Iterator<Item = (SliceMut<'_, u8>, TypeId)> {
        let outputs = self.originals.iter().filter(|region| region.writable);
        outputs.map(|region| (self.copy_of(region), (region.element_type)()))
    }

    fn copy_of(&self, region: &Region<'a>) -> SliceMut<'_, u8> {
        let bytes = bytes_of(region);
        let place = self.stream.redirects.as_ref().and_then(|table| table.find(&bytes.region()));
        SliceMut::exclusive(Slice::new(place.expect("each original has a copy"), bytes.len()))
    }
}

fn bytes_of<'a>(region: &Region<'a>) -> Slice<'a, u8> {
    let bytes = region.bytes();
    let below = region.place.address - bytes.start;
    Slice::new(region.place.offset::<u8>(-(below as isize)), bytes.len())
}

impl Stream {
    /// A digest of the images from which `submit` launches kernels. None of its work runs.
    pub(crate) fn digest_of_code(&self, submit: impl FnOnce(&Stream) -> Result<()>) -> Result<u64> {
        let recording =
            Arc::new(Mutex::new(Recording { is_never_issued: true, ..Recording::default() }));
        let mut recorder = self.alias();
        recorder.recording = Some(recording.clone());
        submit(&recorder)?;
        let digests =
            std::mem::take(&mut recording.lock().steps).into_iter().map(|step| match step {
                Step::Launch { kernel, .. } => kernel.module.digest,
                Step::Memory(_) | Step::Host(_) => 0,
            });
        // How often an op launches one kernel may change within a class of shapes.
        let distinct = std::collections::BTreeSet::from_iter(digests);
        Ok(distinct.into_iter().fold(0, u64::wrapping_add))
    }
}
