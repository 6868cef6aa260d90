//! The system's allocator, with one change. Polars keeps 8 MiB of page-aligned zeroes, which std
//! would write out, at every Parquet file's first use. Plain zeroed memory is free until it is touched.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr;

const PAGE: usize = 4096;

#[global_allocator]
static ALLOCATOR: LazyZeroes = LazyZeroes;

struct LazyZeroes;

/// Room for `layout` at its own alignment, and for a word before it.
fn padded(layout: Layout) -> Option<Layout> {
    Layout::from_size_align(layout.size() + layout.align(), align_of::<usize>()).ok()
}

// SAFETY: a block's alignment never changes, so each is freed in the way that it was allocated. A
// page-aligned one lies 1 word to 1 alignment into a padded block, and the word before it says how far.
unsafe impl GlobalAlloc for LazyZeroes {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe {
            if layout.align() < PAGE { System.alloc(layout) } else { self.alloc_zeroed(layout) }
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if layout.align() < PAGE {
            return unsafe { System.alloc_zeroed(layout) };
        }
        let start = padded(layout).map(|padded| unsafe { System.alloc_zeroed(padded) });
        let Some(start) = start.filter(|start| !start.is_null()) else { return ptr::null_mut() };
        let offset = layout.align() - start.addr() % layout.align();
        unsafe {
            start.add(offset).cast::<usize>().sub(1).write(offset);
            start.add(offset)
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if layout.align() < PAGE {
            unsafe { System.dealloc(block, layout) }
        } else if let Some(padded) = padded(layout) {
            unsafe { System.dealloc(block.sub(block.cast::<usize>().sub(1).read()), padded) }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if layout.align() < PAGE {
            return unsafe { System.realloc(block, layout, size) };
        }
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                ptr::copy_nonoverlapping(block, moved, layout.size().min(size));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}
