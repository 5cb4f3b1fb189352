//! Memory that is counted before it is used, and given back to the system when it is dropped.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use memmap2::MmapMut;

use super::Error;

/// A number of bytes that its clones share.
#[derive(Clone, Debug)]
pub struct Budget {
    free: Arc<AtomicUsize>,
}

/// Bytes taken from a [`Budget`] until this is dropped.
#[derive(Debug)]
pub struct Reservation {
    budget: Budget,
    bytes: usize,
}

impl Budget {
    pub fn new(bytes: usize) -> Budget {
        Budget { free: Arc::new(AtomicUsize::new(bytes)) }
    }

    pub fn try_reserve(&self, bytes: usize) -> Option<Reservation> {
        self.free.fetch_update(Relaxed, Relaxed, |free| free.checked_sub(bytes)).ok()?;
        Some(Reservation { budget: self.clone(), bytes })
    }

    #[cfg(test)]
    pub(super) fn free(&self) -> usize {
        self.free.load(Relaxed)
    }
}

impl Reservation {
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Moves up to `bytes` into a reservation of their own.
    pub(super) fn split_off(&mut self, bytes: usize) -> Reservation {
        let bytes = bytes.min(self.bytes);
        self.bytes -= bytes;
        Reservation { budget: self.budget.clone(), bytes }
    }

    pub(super) fn shrink_to(&mut self, bytes: usize) {
        let returned = self.bytes.saturating_sub(bytes);
        self.bytes -= returned;
        self.budget.free.fetch_add(returned, Relaxed);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

pub(super) const HUGE_PAGE: usize = 2 << 20;

/// Zeroed pages that become resident as they are touched. Unlike the allocator's, they can be
/// huge, which random access needs, and they stop counting as resident the moment they are dropped.
#[derive(Debug)]
pub(super) struct Region(MmapMut);

impl Region {
    pub fn new(bytes: usize) -> Result<Region, Error> {
        let pages = MmapMut::map_anon(bytes).map_err(|source| Error::Memory { bytes, source })?;
        // Only advice: a kernel without huge pages refuses it and serves small ones.
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::HugePage);
        // Before glibc 2.29 a script starts by a fork, which would copy these pages' tables.
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::DontFork);
        Ok(Region(pages))
    }
}

impl Deref for Region {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl DerefMut for Region {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

/// Starts loading the cache line at `offset`, which may be out of bounds. Without it, spilling and
/// hash aggregation wait out one miss per record.
#[inline]
pub(super) fn prefetch(bytes: &[u8], offset: usize) {
    let address = bytes.as_ptr().wrapping_add(offset);
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code)]
    // SAFETY: SSE is part of x86-64, and a prefetch neither faults nor reads, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
