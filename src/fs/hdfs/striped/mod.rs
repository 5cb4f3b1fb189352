//! Erasure-coded files.
//!
//! A group of blocks stands where a replicated file has one block. Cells of the file go to its data
//! blocks in turn, and each row of cells has its parity in the other blocks:
//!
//! ```text
//!   block 0   block 1   block 2 │ block 3   block 4
//!   cell 0    cell 1    cell 2  │ parity    parity
//!   cell 3    cel               │ parity    parity      what is missing counts as zeros
//! ```

mod code;
mod reader;
mod writer;

pub(super) use reader::GroupReader;
pub(super) use writer::Writer;

use self::code::{Code, Codec};
use crate::fs::{Error, ErrorKind, Path, Result};
use crate::rpc::proto::namenode::{Block, ErasureCoding, LocatedBlock};

const BUILT_IN_CELL_BYTES: u32 = 1 << 20;
/// Hadoop keeps the low four bits of a group's id for the index.
const MAX_BLOCKS: u32 = 16;
/// The id of the policy that gives a directory back to replication.
const REPLICATION_ID: u32 = 0;

#[derive(Clone, Copy)]
pub(super) struct Policy {
    code: Code,
    cell_len: u64,
}

impl Policy {
    /// `None` for replication; `Unsupported` for a codec that we do not have.
    pub fn of(path: &Path, coding: Option<&ErasureCoding>) -> Result<Option<Self>> {
        let Some(coding) = coding.filter(|coding| coding.id != REPLICATION_ID) else {
            return Ok(None);
        };
        let (codec, data, parity, cell_len) = match (&coding.schema, coding.id) {
            (Some(own), _) => (&*own.codec, own.data_units, own.parity_units, coding.cell_len),
            (None, 1) => ("rs", 6, 3, BUILT_IN_CELL_BYTES),
            (None, 2) => ("rs", 3, 2, BUILT_IN_CELL_BYTES),
            (None, 3) => ("rs-legacy", 6, 3, BUILT_IN_CELL_BYTES),
            (None, 4) => ("xor", 2, 1, BUILT_IN_CELL_BYTES),
            (None, 5) => ("rs", 10, 4, BUILT_IN_CELL_BYTES),
            (None, _) => ("unknown", 0, 0, 0),
        };
        let is_sound = data > 0 && data.saturating_add(parity) <= MAX_BLOCKS && cell_len > 0;
        let codec = match codec {
            "rs" if is_sound => Codec::ReedSolomon,
            "xor" if is_sound && parity == 1 => Codec::Xor,
            _ => {
                let cause = format!("the erasure code {codec}-{data}-{parity} is not supported");
                return Err(Error::new(ErrorKind::Unsupported, path, cause));
            }
        };
        let code = Code { codec, data: data as usize, parity: parity as usize };
        Ok(Some(Self { code, cell_len: cell_len.into() }))
    }

    fn row_len(self) -> u64 {
        self.cell_len * self.code.data as u64
    }

    /// Which block holds the byte at `position` of a group, and where in it.
    fn place(self, position: u64) -> (usize, u64) {
        let index = position % self.row_len() / self.cell_len;
        (index as usize, position / self.row_len() * self.cell_len + position % self.cell_len)
    }

    /// The length of a block in a group of `group_len` bytes. Parity is as long as the first.
    fn block_len(self, index: usize, group_len: u64) -> u64 {
        let before = if index < self.code.data { index as u64 * self.cell_len } else { 0 };
        let in_last_row = (group_len % self.row_len()).saturating_sub(before).min(self.cell_len);
        group_len / self.row_len() * self.cell_len + in_last_row
    }

    /// Each copy of one block of `group`, as a replicated block on one node.
    fn copies(self, group: &LocatedBlock, index: usize) -> impl Iterator<Item = LocatedBlock> {
        let holders = group.indexes().iter().zip(&group.nodes).enumerate();
        let holders = holders.filter(move |(_, (held, _))| usize::from(**held) == index);
        holders.map(move |(at, (_, node))| LocatedBlock {
            block: Block {
                id: group.block.id + index as u64,
                len: self.block_len(index, group.block.len),
                ..group.block.clone()
            },
            nodes: vec![node.clone()],
            token: group.tokens.get(at).cloned().unwrap_or_default(),
            storage_types: group.storage_types.get(at).copied().into_iter().collect(),
            storage_ids: group.storage_ids.get(at).cloned().into_iter().collect(),
            ..Default::default()
        })
    }
}
